//! `ggufcheck vectors`.

use std::path::PathBuf;

use anyhow::Result;
use ggufcheck_conformance::vectors::{self, Written};

use crate::{Finding, output};

/// Write the corpus, its raw inputs and their right answers as plain files
#[derive(clap::Args)]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
    /// Write only the cases whose names hold this, such as q4_k or reject/
    filter: Option<String>,
    /// Write a set of under 2 MB, to commit
    #[arg(long)]
    small: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Finding> {
    let written = vectors::write(&args.dir, args.filter.as_deref().unwrap_or_default(), args.small)?;
    output::print(args.json, &written, |out| {
        let Written { files, tensors, left_out } = &written;
        left_out.iter().try_for_each(|case| writeln!(out, "Left out {case}."))?;
        let readme = args.dir.join("README.md");
        writeln!(out, "Wrote {files} cases with {tensors} right answers; see {}.", readme.display())
    })?;
    Ok(Finding::AllIsWell)
}
