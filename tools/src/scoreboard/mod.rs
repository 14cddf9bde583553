//! `cargo xtask scoreboard`: other people's implementations, installed, run and tabulated.

mod page;
mod peer;
mod summary;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use ggufcheck_conformance::{Known, Report};
use indicatif::ProgressBar;
use itertools::Itertools;

use self::peer::{PEERS, Peer};
use self::summary::Summary;
use crate::generated::{Files, Mode};

#[derive(clap::Args)]
pub struct Args {
    /// Run only these. The page takes the others' grades from their folders
    #[arg(value_parser = PossibleValuesParser::new(PEERS.map(|peer| peer.folder)))]
    peers: Vec<String>,
    /// Run none, and only make the page
    #[arg(long, conflicts_with_all = ["peers", "bless"])]
    page_only: bool,
    /// Write what each peer does to its list of known failures, instead of failing if it departs from it
    #[arg(long, conflicts_with = "check")]
    bless: bool,
    #[command(flatten)]
    mode: Mode,
}

pub fn run(args: &Args) -> Result<()> {
    let is_chosen = |peer: &&Peer| args.peers.is_empty() || args.peers.iter().any(|name| name == peer.folder);
    let mut departed = Vec::new();
    for peer in PEERS.iter().filter(is_chosen).filter(|_| !args.page_only) {
        let report = test(peer, args.bless)?;
        if report.passed() {
            let summary = serde_json::to_string_pretty(&Summary::of(&report))? + "\n";
            args.mode.apply("scoreboard", &Files::from([(peer.file(Summary::FILE), summary.into())]), &[])?;
        } else {
            departed.push(peer.folder);
        }
    }
    let names = departed.iter().format(", ");
    ensure!(departed.is_empty(), "not as known: {names}. Confirm that with the peer itself, then add --bless");
    args.mode.apply("scoreboard", &page::files()?, &[])
}

fn test(peer: &Peer, bless: bool) -> Result<Report> {
    let suite = peer.install().with_context(|| format!("cannot install {}", peer.package))?;
    let bar = ProgressBar::new(0);
    let mut report = suite.run("", |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;
    bar.finish_and_clear();
    for finding in report.findings() {
        println!("  [{}] {} ({})", finding.grade, finding.title, finding.cause);
    }
    let path = peer.path("known.txt");
    let known = if bless { Known::read_or_new(&path)? } else { Known::read(&path)? };
    report.expect(&known);
    report.surprises().into_iter().flatten().for_each(|surprise| println!("  {surprise}"));
    if bless {
        let blessed = known.bless(&report)?;
        report.expect(&blessed);
    }
    println!("  {}", report.conclusion());
    Ok(report)
}
