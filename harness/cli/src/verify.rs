//! `ggufcheck verify`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use ggufcheck_conformance::verify::Verifier;
use ggufcheck_conformance::{Adapter, Subject, interruption};

use crate::models::{conclude, watched};
use crate::reports::Formats;
use crate::{Finding, signals};

/// Compare every number of your own model with what ggml and gguf-py make of it
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, or any shard of a split model
    file: PathBuf,
    /// Check this command, which is run as `CMD FILE OUTDIR`, and not our implementation
    #[arg(long, value_name = "CMD")]
    adapter: Option<String>,
    /// How long the adapter may take over one file
    #[arg(long, value_name = "SECONDS", default_value_t = 600, requires = "adapter")]
    timeout: u64,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(args: &Args) -> Result<Finding> {
    conclude(args.formats.json, verify(args))
}

fn verify(args: &Args) -> Result<Finding> {
    let model = ggufcheck_analysis::open(&args.file)?;
    model.shards().iter().filter_map(|shard| shard.path()).try_for_each(|path| args.formats.keep_off(path))?;
    let adapter = args.adapter.as_ref().map(|line| Adapter::parse(line, Duration::from_secs(args.timeout)));
    let (adapter, verifier) = (adapter.transpose()?, Verifier::new()?);
    signals::catch(interruption())?;
    let subject = adapter.as_ref().map(|adapter| adapter as &dyn Subject);
    let report = watched(|progress| verifier.verify(&model, subject, |done| _ = progress(done)))?;
    let finding = args.formats.write(&report)?;
    ensure!(!report.is_incomplete(), "not all of {} could be checked", args.file.display());
    Ok(finding)
}
