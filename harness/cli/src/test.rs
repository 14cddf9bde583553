//! `ggufcheck test`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use ggufcheck_conformance::{Known, Suite, interruption};

use crate::reports::Formats;
use crate::subject::Choice;
use crate::{Finding, output, signals};

/// Run the built-in corpus on our implementation, or on yours
#[derive(clap::Args)]
pub struct Args {
    /// Run only the trials whose names hold this, such as q4_k or reject/
    filter: Option<String>,
    #[command(flatten)]
    choice: Choice,
    /// Expect the failures and unsupported cases that this file lists, and no others
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Write what this run finds to the file of known failures, and print what changes
    #[arg(long, requires = "known")]
    bless: bool,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(args: &Args) -> Result<Finding> {
    args.known.iter().try_for_each(|known| args.formats.keep_off(known))?;
    args.formats.check()?;
    let read = |path| if args.bless { Known::read_or_new(path) } else { Known::read(path) };
    let known = args.known.as_deref().map(read).transpose()?;
    let suite =
        args.choice.subject(Duration::from_secs(30))?.map_or_else(Suite::ours, |subject| Suite::of_all(vec![subject]));
    let suite = suite.require(args.choice.required()).with_policy(args.choice.policy());
    signals::catch(interruption())?;
    let bar = output::progress(1);
    let report = suite.run(args.filter.as_deref().unwrap_or_default(), |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;
    drop((bar, suite));
    let mut report = report.with_rerun(format!("ggufcheck test {{}}{}", args.choice.as_typed()?));
    let known = known.map(|known| if args.bless { known.bless(&report) } else { Ok(known) }).transpose();
    known.iter().flatten().for_each(|known| report.expect(known));
    // Even if the list could not be written: the report may say why.
    let finding = args.formats.write(&report)?;
    known.map(|_| finding)
}
