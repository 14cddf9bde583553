//! `ggufcheck export`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use ggufcheck_analysis::export::{Dtype, Options, export};
use ggufcheck_analysis::{Error, plural};
use indicatif::HumanBytes;
use strum::VariantNames;

use crate::models::{Stored, conclude, guarded, open, watched_until};
use crate::{Finding, output, signals};

/// Write a model's values as .safetensors, or one tensor's as .npy
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, or any shard of a split model
    file: PathBuf,
    /// The file to write; its ending chooses the format
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Write only this tensor; may be repeated
    #[arg(long, value_name = "NAME")]
    tensor: Vec<OsString>,
    #[command(flatten)]
    stored: Stored,
    /// What floats are written as; integer and F64 tensors keep their type
    #[arg(long, default_value_t)]
    #[arg(value_parser = PossibleValuesParser::new(Dtype::VARIANTS).try_map(|name| name.parse::<Dtype>()))]
    dtype: Dtype,
    /// Replace OUT if it exists
    #[arg(short, long)]
    force: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Finding> {
    conclude(args.json, guarded(|| write(args)))
}

fn write(args: &Args) -> Result<Finding> {
    let model = open(&args.file)?;
    let tensors: Vec<_> = args.tensor.iter().map(|name| name.as_encoded_bytes()).collect();
    let options = Options { tensors: &tensors, view: args.stored.view(), dtype: args.dtype, replace: args.force };
    let stop = signals::catch(Arc::default())?;
    let exported = match watched_until(&stop, |progress| export(&model, &args.output, options, progress)) {
        Err(error @ Error::Exists(_)) => bail!("{error}; --force replaces it"),
        result => result?,
    };
    if exported.overflowed > 0 {
        let values = plural(exported.overflowed, "value");
        anstream::eprintln!("warning: {values} too large for {} became infinite", exported.dtype);
    }
    output::print(args.json, &exported, |out| {
        let (tensors, size) = (plural(exported.n_tensors, "tensor"), HumanBytes(exported.n_bytes));
        let scaled = match exported.n_scaled {
            0 => String::new(),
            count => format!(" ({count} with a separate scale applied)"),
        };
        writeln!(out, "Wrote {}: {tensors}{scaled}, floats as {}, {size}.", exported.path, exported.dtype)
    })?;
    Ok(Finding::AllIsWell)
}
