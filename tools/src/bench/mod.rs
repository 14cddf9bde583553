//! `cargo xtask bench`: us beside the peers, in one run.

mod chart;
mod contenders;
mod files;
mod forks;
mod kernels;
mod quantize;
mod timing;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use gguf_exact::{SimdLevel, TensorType};

use crate::generated::write_section;

const PAGE: &str = "docs/performance.md";

#[derive(clap::Args)]
pub struct Args {
    /// What to measure; all of it by default
    parts: Vec<Part>,
    /// Measure only this type, and leave the docs alone
    #[arg(long = "type", value_name = "NAME", value_parser = crate::tensor_type)]
    types: Vec<TensorType>,
    /// A model in Q4_K_M, for the workflows
    #[arg(long, value_name = "FILE", requires = "original")]
    model: Option<PathBuf>,
    /// The same model in F16, which also gives the weights to quantize
    #[arg(long, value_name = "FILE")]
    original: Option<PathBuf>,
    /// llama.cpp's program, for the workflows
    #[arg(long, value_name = "PROGRAM", default_value = "llama-quantize")]
    llama_quantize: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// One thread, on one row and on 65,536 values
    Cache,
    /// The same with everybody held to each lower SIMD level
    Levels,
    /// 32 million values, into memory that is there and into new memory
    Memory,
    /// The types that ggml does not have, beside their own references
    Forks,
    /// One thread, with and without importance
    Quantize,
    /// Opening a header, comparing dumps, and the whole suite
    Files,
    /// The command line and the Python module on a real model
    Workflows,
}

pub fn run(args: &Args) -> Result<()> {
    let machine = machine()?;
    println!("{machine}");
    let types = if args.types.is_empty() { TensorType::ALL } else { &args.types };
    let (types, of_forks): (Vec<_>, Vec<_>) = types.iter().partition(|ty| ty.fork().is_none());
    let types = &types[..];
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts } {
        let text = match part {
            Part::Cache | Part::Levels | Part::Memory if types.is_empty() => {
                println!("skipped: ggml has none of these types; `cargo xtask bench forks` times them");
                continue;
            }
            Part::Forks if of_forks.is_empty() => continue,
            Part::Forks => forks::run(&of_forks)?,
            Part::Cache => kernels::in_cache(types, args.types.is_empty())?,
            Part::Levels => kernels::at_lower_levels(types)?,
            Part::Memory => kernels::to_memory(types)?,
            Part::Quantize => quantize::run(types, args.original.as_deref())?,
            Part::Files => files::run()?,
            Part::Workflows => match args.model.as_ref().zip(args.original.as_ref()) {
                Some((model, original)) => files::workflows(model, original, &args.llama_quantize)?,
                None => {
                    println!("workflows: skipped, because they need --model and --original");
                    continue;
                }
            },
        };
        println!("{text}");
        if args.types.is_empty() {
            let name = part.to_possible_value().context("each part has a name")?;
            write_section(PAGE, name.get_name(), &format!("{}\n\n{machine}", text.trim()))?;
        }
    }
    Ok(())
}

fn machine() -> Result<String> {
    let cpus = sysinfo::System::new_with_specifics(sysinfo::RefreshKind::nothing().with_cpu(Default::default()));
    let (brand, cores) = (cpus.cpus().first().context("there is no CPU")?.brand().trim(), cpus.cpus().len());
    Ok(format!("Measured on {cores} cores of {brand}, whose best SIMD level is {}.", SimdLevel::best().name()))
}
