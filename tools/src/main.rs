//! The project's own tasks, a file for each.

mod codebooks;
mod generated;
mod probe;
mod record;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use generated::Mode;
use xshell::Shell;

/// The project's own tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Write the corpus, record both references' dumps of it, and update the snapshots and generated docs
    Record(Mode),
    /// Extract the codebooks from the pinned ggml
    Codebooks(Mode),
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

fn main() -> ExitCode {
    let result = match Task::parse() {
        Task::Record(mode) => record::run(mode),
        Task::Codebooks(mode) => codebooks::run(mode),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
