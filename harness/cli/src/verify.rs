//! `ggufcheck verify`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use gguf_exact::Escaped;
use ggufcheck_conformance::verify::Verifier;
use ggufcheck_conformance::{Verdict, interruption};

use crate::models::{self, conclude, guarded, watched};
use crate::reports::Formats;
use crate::subject::Choice;
use crate::{Finding, signals};

/// Compare every number of your own model with what the references make of it
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, or any shard of a split model
    file: PathBuf,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    formats: Formats,
}

pub fn run(args: &Args) -> Result<Finding> {
    conclude(args.formats.json, guarded(|| verify(args)))
}

fn verify(args: &Args) -> Result<Finding> {
    let model = models::open(&args.file)?;
    model.shards().iter().filter_map(|shard| shard.path()).try_for_each(|path| args.formats.keep_off(path))?;
    args.formats.check()?;
    let subject = args.choice.subject(Duration::from_secs(600))?;
    let verifier = Verifier::new()?.with_policy(args.choice.policy(), args.choice.required());
    signals::catch(interruption())?;
    let report = watched(|progress| verifier.verify(&model, subject.as_deref(), |done| _ = progress(done)))?;
    models::check_inputs()?;
    let finding = args.formats.write(&report)?;
    ensure!(report.verdict() != Verdict::Incomplete, "not all of {} could be checked", Escaped::path(&args.file));
    Ok(finding)
}
