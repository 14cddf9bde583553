//! The `ggufcheck` command: arguments and printing. The logic is in the crates below it.

mod diff;
mod dump;
mod export;
mod inspect;
mod models;
mod output;
mod reports;
mod signals;
mod subject;
mod test;
mod validate;
mod vectors;
mod verify;

use std::ffi::OsString;
use std::io::Write;

use clap::Parser;

/// Proves that a GGUF reader and dequantizer gives the same bits as ggml, and checks GGUF models.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 all is well; 1 a mismatch, a difference or a bad file was found; \
                  2 the command could not do its job."
)]
enum Command {
    Test(test::Args),
    Dump(dump::Args),
    Vectors(vectors::Args),
    Verify(verify::Args),
    Inspect(inspect::Args),
    Validate(validate::Args),
    Diff(diff::Args),
    Export(export::Args),
}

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

/// Runs a command line, whose first word is the program, and gives the exit status.
///
/// It takes over the process: it handles signals, and exits by itself after `--help` or a mistake in the arguments.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let result: anyhow::Result<Finding> = match Command::parse_from(arguments) {
        Command::Test(args) => test::run(&args),
        Command::Dump(args) => dump::run(&args),
        Command::Vectors(args) => vectors::run(&args),
        Command::Verify(args) => verify::run(&args),
        Command::Inspect(args) => inspect::run(&args),
        Command::Validate(args) => validate::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Export(args) => export::run(&args),
    };
    // Only the end of a Rust program does this by itself.
    _ = std::io::stdout().flush();
    signals::pass_on();
    match result {
        Ok(Finding::AllIsWell) => 0,
        Ok(Finding::Fault) => 1,
        Err(error) => {
            anstream::eprintln!("error: {error:#}");
            2
        }
    }
}
