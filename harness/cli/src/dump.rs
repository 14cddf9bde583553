//! `ggufcheck dump`.

use std::path::PathBuf;

use anyhow::Result;
use ggufcheck_conformance::write_our_dump;

use crate::Finding;
use crate::models::{check_inputs, guarded};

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
    guarded(|| {
        write_our_dump(&args.file, &args.outdir)?;
        check_inputs().map(|()| Finding::AllIsWell)
    })
}
