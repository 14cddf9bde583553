//! `cargo xtask sweep`: far more values than a corpus can hold, compared with the pinned ggml in this process.

mod dequantize;
mod quantize;
pub mod weights;

use anyhow::{Result, ensure};
use gguf_exact::TensorType;

use crate::generated::write_section;

#[derive(clap::Args)]
pub struct Args {
    /// Sweep only these types, and leave the docs alone
    #[arg(value_name = "TYPE", value_parser = crate::tensor_type)]
    types: Vec<TensorType>,
    /// Try only a part
    #[arg(long)]
    quick: bool,
    /// Sweep only one direction
    #[arg(long, value_name = "TASK")]
    only: Option<Task>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Task {
    Dequantize,
    Quantize,
}

/// What a sweep found, if it had anything to compare.
struct Found {
    conclusion: String,
    table: String,
}

pub fn run(args: &Args) -> Result<()> {
    let types = if args.types.is_empty() { TensorType::ALL } else { &args.types };
    let mut compared = false;
    for task in args.only.map_or(vec![Task::Dequantize, Task::Quantize], |only| vec![only]) {
        let (section, found) = match task {
            Task::Dequantize => ("sweep", dequantize::run(types, args.quick)?),
            Task::Quantize => ("quantize-sweep", quantize::run(types, args.quick)?),
        };
        let Some(Found { conclusion, table }) = found else { continue };
        println!("{conclusion}");
        if !args.quick && args.types.is_empty() {
            write_section("docs/exactness.md", section, &format!("{conclusion}\n\n{table}"))?;
        }
        compared = true;
    }
    ensure!(compared, "nothing was compared");
    Ok(())
}
