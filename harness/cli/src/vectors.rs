//! `ggufcheck vectors`.

use std::path::PathBuf;

use anyhow::Result;
use ggufcheck_conformance::vectors::{self, Written};

use crate::{Finding, output};

/// Write the corpus, its raw blocks and their expected values as plain files
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Finding> {
    let written = vectors::write(&args.dir)?;
    output::print(args.json, &written, |out| {
        let Written { files, tensors, left_out } = &written;
        left_out.iter().try_for_each(|case| writeln!(out, "Left out {case}."))?;
        let manifest = args.dir.join("manifest.json");
        writeln!(out, "Wrote {files} files and the values of {tensors} tensors; {} lists them.", manifest.display())
    })?;
    Ok(Finding::AllIsWell)
}
