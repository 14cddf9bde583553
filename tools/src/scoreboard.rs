//! `cargo xtask scoreboard`: other people's implementations, installed, run and tabulated.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use gguf_exact::TensorType;
use ggufcheck_conformance::known::Known;
use ggufcheck_conformance::report::Report;
use ggufcheck_conformance::{Adapter, Outcome, Status, Suite};
use ggufcheck_corpus::{Case, Source, Tier};
use ggufcheck_reference::{cache, gguf_py};
use indicatif::ProgressBar;
use itertools::Itertools;
use xshell::{Shell, cmd};

use crate::docs::table;
use crate::generated::Mode;

const FOLDER: &str = "harness/adapters/peers";
const PAGE: &str = "docs/scoreboard.md";
/// tinygrad compiles kernels for each shape of tensor.
const TIMEOUT: Duration = Duration::from_secs(300);

const PEERS: [Peer; 5] = [
    Peer { folder: "anamnesis", package: "anamnesis", language: Language::Rust },
    Peer { folder: "candle", package: "candle-core", language: Language::Rust },
    Peer { folder: "mlx", package: "mlx", language: Language::Python },
    Peer { folder: "tinygrad", package: "tinygrad", language: Language::Python },
    Peer { folder: "huggingface-gguf", package: "@huggingface/gguf", language: Language::JavaScript },
];

#[derive(clap::Args)]
pub struct Args {
    /// Write what each peer does to its list of known failures, instead of failing if it departs from it
    #[arg(long, conflicts_with = "check")]
    bless: bool,
    #[command(flatten)]
    mode: Mode,
}

struct Peer {
    folder: &'static str,
    package: &'static str,
    language: Language,
}

enum Language {
    Rust,
    Python,
    JavaScript,
}

pub fn run(args: &Args) -> Result<()> {
    let reports: Vec<_> = PEERS.iter().map(|peer| peer.test(args.bless)).try_collect()?;
    let departed = reports.iter().filter(|report| !report.passed()).map(|report| &report.subject).join(", ");
    ensure!(departed.is_empty(), "not as known: {departed}. Confirm that with the peer itself, then add --bless");
    args.mode.apply("scoreboard", &[(PAGE.into(), page(&reports)?.into())].into(), &[])
}

impl Peer {
    fn path(&self, file: &str) -> PathBuf {
        crate::root().join(FOLDER).join(self.folder).join(file)
    }

    fn read(&self, file: &str) -> Result<String> {
        Ok(Shell::new()?.read_file(self.path(file))?)
    }

    /// The package and the version that its folder pins.
    fn name(&self) -> Result<String> {
        let pins = self.read(match self.language {
            Language::Rust => "Cargo.toml",
            Language::Python => "requirements.txt",
            Language::JavaScript => "package.json",
        })?;
        let version = |line: &str| {
            let words = line.split([' ', '"', '=', ':', ',', '{']).filter(|word| !word.is_empty());
            let mut rest = words.skip_while(|word| *word != self.package);
            rest.find(|word| word.starts_with(|first: char| first.is_ascii_digit())).map(str::to_owned)
        };
        let version = pins.lines().find_map(version).with_context(|| format!("{} is not pinned", self.package))?;
        Ok(format!("{} {version}", self.package))
    }

    /// Installs into the cache, and gives the adapter's command.
    fn install(&self) -> Result<Vec<OsString>> {
        let shell = Shell::new()?;
        let entry = |key: &str, make: &dyn Fn() -> Result<()>| {
            cache::entry(self.folder, key, |folder: &Path| {
                shell.change_dir(folder);
                make()
            })
        };
        Ok(match self.language {
            Language::Rust => {
                let (manifest, target) = (self.path("Cargo.toml"), cache::root()?.join("peers-target"));
                cmd!(shell, "cargo build --locked --manifest-path {manifest} --target-dir {target}").quiet().run()?;
                vec![target.join(format!("debug/{}-adapter", self.folder)).into()]
            }
            Language::Python => {
                let ((python, version), requirements) = (gguf_py::python(&shell)?, self.path("requirements.txt"));
                let venv = entry(&(version + &self.read("requirements.txt")?), &|| {
                    cmd!(shell, "{python} -m venv --without-pip .").run()?;
                    Ok(cmd!(shell, "{python} -m pip --python bin/python install --quiet -r {requirements}").run()?)
                })?;
                vec![venv.join("bin/python").into(), self.path(&format!("{}_adapter.py", self.folder)).into()]
            }
            Language::JavaScript => {
                // Node.js looks for packages beside the script, so that is copied too.
                let files = ["package.json", "package-lock.json", "adapter.mjs"];
                let folder = entry(&files.iter().map(|file| self.read(file)).collect::<Result<String>>()?, &|| {
                    files.iter().try_for_each(|file| shell.copy_file(self.path(file), file))?;
                    Ok(cmd!(shell, "npm ci --ignore-scripts --no-audit --no-fund").run()?)
                })?;
                vec!["node".into(), folder.join("adapter.mjs").into()]
            }
        })
    }

    fn test(&self, bless: bool) -> Result<Report> {
        let name = self.name()?;
        let command = self.install().with_context(|| format!("cannot install {name}"))?;
        println!("{name}: --adapter '{}'", command.iter().map(|word| word.display()).format(" "));
        let bar = ProgressBar::new(0);
        let mut report = Suite::of(Adapter::new(name, command, TIMEOUT)).run("", |done, all| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        })?;
        bar.finish_and_clear();
        let path = self.path("known.txt");
        let known = if bless { Known::read_or_new(&path)?.bless(&report)? } else { Known::read(&path)? };
        report.expect(&known);
        report.surprises().into_iter().flatten().for_each(|surprise| println!("  {surprise}"));
        println!("  {}", report.conclusion());
        Ok(report)
    }
}

fn page(reports: &[Report]) -> Result<String> {
    // The page must not depend on whether a model could be downloaded.
    let mut cases = ggufcheck_corpus::cases();
    cases.retain(|case| !matches!(case.source, Source::Public(_)));
    let row = |title: String, belongs: &dyn Fn(&Case) -> bool, cell: fn(&[&Outcome]) -> String| {
        let names = cases.iter().filter(|case| belongs(case)).map(|case| &case.name).collect_vec();
        let of_row = |outcome: &&Outcome| names.contains(&&outcome.case);
        let cells = reports.iter().map(|report| cell(&report.outcomes.iter().filter(of_row).collect_vec()));
        [title].into_iter().chain(cells).collect_vec()
    };
    let types = TensorType::ALL
        .iter()
        .filter(|ty| ty.fork().is_none())
        .map(|&ty| row(ty.to_string(), &|case| case.ty == Some(ty), type_cell));
    let tiers = [Tier::MustAccept, Tier::MustReject, Tier::Disputed]
        .map(|tier| row(tier.to_string(), &|case| case.ty.is_none() && case.tier == tier, tier_cell));
    let heading = [""].into_iter().chain(reports.iter().map(|report| &*report.subject));
    let references = reports[0].references.iter().map(|(name, identity)| format!("{name} {}", identity.version));
    let notes = PEERS.iter().zip(reports).map(|(peer, report)| {
        let (name, folder, notes) = (&report.subject, peer.folder, peer.read("notes.md")?);
        Ok(format!("## {name}\n\n{notes}\n[Every trial that does not pass](../{FOLDER}/{folder}/known.txt)\n"))
    });
    Ok(format!(
        include_str!("scoreboard.md"),
        references = references.format(" and "),
        types = table(heading.clone(), types).trim_end(),
        tiers = table(heading, tiers).trim_end(),
        notes = notes.collect::<Result<Vec<_>>>()?.join("\n").trim_end(),
    ))
}

fn type_cell(outcomes: &[&Outcome]) -> String {
    outcomes.iter().filter_map(|outcome| outcome.grade).max().map_or("-".into(), |grade| grade.to_string())
}

fn tier_cell(outcomes: &[&Outcome]) -> String {
    let files = outcomes.chunk_by(|one, other| one.case == other.case).counts_by(|trials| match trials[0].status {
        _ if trials.iter().any(|outcome| outcome.status.is_bad()) => "wrong",
        Status::Pass => "right",
        Status::Declined(_) => "declined",
        _ => "unsupported",
    });
    let words = ["right", "declined", "unsupported", "wrong"].into_iter();
    words.filter_map(|word| Some(format!("{} {word}", files.get(word)?))).join(", ")
}
