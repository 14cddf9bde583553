//! `ggufcheck test`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use ggufcheck_conformance::known::Known;
use ggufcheck_conformance::{Adapter, Suite, interruption};

use crate::reports::Formats;
use crate::{Finding, output, signals};

const TIMEOUT: f64 = 30.0;

/// Run the built-in corpus on our implementation, or on yours
#[derive(clap::Args)]
pub struct Args {
    /// Run only the trials whose names hold this, such as q4_k or reject/
    filter: Option<String>,
    /// Test this command, which is run as `CMD FILE OUTDIR` for each file
    #[arg(long, value_name = "CMD")]
    adapter: Option<String>,
    /// How long the adapter may take over one file
    #[arg(long, value_name = "SECONDS", default_value_t = TIMEOUT, value_parser = seconds, requires = "adapter")]
    timeout: f64,
    /// Expect the failures and unsupported cases that this file lists, and no others
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Write what this run finds to the file of known failures
    #[arg(long, requires = "known")]
    bless: bool,
    #[command(flatten)]
    formats: Formats,
}

fn seconds(text: &str) -> Result<f64> {
    let seconds = text.parse()?;
    ensure!(!Duration::try_from_secs_f64(seconds)?.is_zero(), "it must be more than 0");
    Ok(seconds)
}

pub fn run(args: &Args) -> Result<Finding> {
    args.known.iter().try_for_each(|known| args.formats.keep_off(known))?;
    let read = |path| if args.bless { Known::read_or_new(path) } else { Known::read(path) };
    let known = args.known.as_deref().map(read).transpose()?;
    let timeout = if args.timeout == TIMEOUT { String::new() } else { format!(" --timeout {}", args.timeout) };
    let (suite, rerun) = match &args.adapter {
        Some(line) => (
            Suite::of(Adapter::parse(line, Duration::from_secs_f64(args.timeout))?),
            format!("ggufcheck test {{}} --adapter {}{timeout}", shlex::try_quote(line)?),
        ),
        None => (Suite::ours(), "ggufcheck test {}".into()),
    };
    signals::catch(interruption())?;
    let bar = output::progress(1);
    let mut report = suite.run(args.filter.as_deref().unwrap_or_default(), |done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;
    drop(bar);
    report.rerun = Some(rerun);
    let known = known.map(|known| if args.bless { known.bless(&report) } else { Ok(known) }).transpose();
    known.iter().flatten().for_each(|known| report.expect(known));
    // Even if the list could not be written: the report may say why.
    let finding = args.formats.write(&report)?;
    known.map(|_| finding)
}
