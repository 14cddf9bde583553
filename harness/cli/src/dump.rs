//! `ggufcheck dump`.

use std::path::PathBuf;

use anyhow::Result;

use crate::Finding;

/// Be an adapter: write our reading of one file as dump.json, 0.bin, 1.bin and so on
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file
    file: PathBuf,
    /// A new or empty folder
    outdir: PathBuf,
}

/// An adapter exits 0 whatever its verdict.
pub fn run(args: &Args) -> Result<Finding> {
    ggufcheck_conformance::write_our_dump(&args.file, &args.outdir).map(|()| Finding::AllIsWell)
}
