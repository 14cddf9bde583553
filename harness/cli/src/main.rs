//! The `ggufcheck` command: arguments and printing. The logic is in the crates below it.

mod output;

use std::process::ExitCode;

use clap::Parser;

/// Proves that a GGUF reader and dequantizer gives the same bits as ggml, and checks GGUF models.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 all is well; 1 a mismatch, a difference or a bad file was found; \
                  2 the command could not do its job."
)]
enum Command {}

/// What a command that did its job found.
enum Finding {
    AllIsWell,
    Fault,
}

impl Finding {
    fn of(all_is_well: bool) -> Self {
        if all_is_well { Self::AllIsWell } else { Self::Fault }
    }
}

fn main() -> ExitCode {
    let result: anyhow::Result<Finding> = match Command::parse() {};
    match result {
        Ok(Finding::AllIsWell) => ExitCode::SUCCESS,
        Ok(Finding::Fault) => ExitCode::from(1),
        Err(error) => {
            anstream::eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}
