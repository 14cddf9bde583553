//! `ggufcheck validate`.

use std::path::PathBuf;

use anyhow::Result;
use ggufcheck_analysis::plural;
use ggufcheck_analysis::validate::{Ggml, validate};

use crate::models::{HEADING, watched, write_problems};
use crate::{Finding, output};

/// Check that a model is sound, and that ggml will load it
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, or any shard of a split model
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Finding> {
    let report = watched(|progress| validate(&args.file, progress))?;
    output::print(args.json, &report, |out| {
        write_problems(out, &report.problems)?;
        let verdict = if report.sound { "Sound" } else { "Not sound" };
        let ggml = match report.ggml {
            Ggml::Accepts => "ggml's reader will accept it",
            Ggml::Unknown => "ggml's reader may refuse it or misread it",
            Ggml::Refuses => "ggml will not load it",
        };
        write!(out, "{HEADING}{verdict}{HEADING:#}: {ggml}.")?;
        if report.tensors > 0 {
            write!(out, " Data checked in {} of {}.", report.tensors_checked, plural(report.tensors, "tensor"))?;
        }
        writeln!(out)
    })?;
    Ok(Finding::of(report.sound))
}
