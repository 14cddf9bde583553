//! The project's own tasks, a file for each.

mod bench;
mod codebooks;
mod docs;
mod generated;
mod llama_cpp;
mod new_format;
mod probe;
mod record;
mod scoreboard;
mod sweep;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use generated::Mode;
use gguf_exact::TensorType;
use xshell::Shell;

/// The project's own tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the corpus, record the references' dumps of it, and update the snapshots and generated docs
    Record(record::Args),
    /// Extract the codebooks from the pinned ggml
    Codebooks {
        /// Tables of ggml-common.h to add to those that the formats use
        names: Vec<String>,
        #[command(flatten)]
        mode: Mode,
    },
    /// Extract the names and key types that the pinned llama.cpp knows
    LlamaCpp(Mode),
    /// Start the file of a format, and register it
    NewFormat(new_format::Args),
    /// Compare with the references: decoding every scale and code, and quantizing seeded weights
    Sweep(sweep::Args),
    /// Time us beside the peers, and update docs/performance.md
    Bench(bench::Args),
    /// Install and run other implementations, and generate docs/scoreboard.md
    Scoreboard(scoreboard::Args),
}

/// The top of the repository.
fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("tools is a folder of the repository")
}

/// A shell at the top of the repository.
fn shell() -> Result<Shell> {
    let shell = Shell::new()?;
    shell.change_dir(root());
    Ok(shell)
}

fn tensor_type(name: &str) -> Result<TensorType> {
    TensorType::from_name(name).context("there is no such type")
}

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Record(args) => record::run(&args),
        Task::Codebooks { names, mode } => codebooks::run(names, mode),
        Task::LlamaCpp(mode) => llama_cpp::run(mode),
        Task::NewFormat(args) => new_format::run(&args),
        Task::Sweep(args) => sweep::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Scoreboard(args) => scoreboard::run(&args),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
