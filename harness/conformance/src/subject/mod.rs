//! Everything that reads a GGUF file is a subject.

mod adapter;
mod ours;
pub(crate) mod process;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub use adapter::Adapter;
use anyhow::Result;
pub use ours::{Dequantizer, Ours, write_our_dump};
pub(crate) use ours::{each_piece, values};
pub use process::interruption;

use crate::Dump;

/// An implementation under test.
pub trait Subject: Send + Sync {
    /// What reports call it.
    fn name(&self) -> String;

    /// Reads a file. A refusal is [`Dump::rejected`], and a panic counts as a crash. An error ends the whole run,
    /// and is for a subject that cannot work at all.
    fn dump(&self, file: &Path) -> Result<Dump>;

    /// Fails if the subject does nothing of its own. Under `cargo test`, no single trial can show that.
    fn check(&self) -> Result<()> {
        Ok(())
    }
}

pub(crate) fn dump_or_crash(subject: &dyn Subject, file: &Path) -> Result<Dump> {
    catch_unwind(AssertUnwindSafe(|| subject.dump(file))).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Ok(Dump::crashed(format!("it panicked: {}", message.unwrap_or("with no message"))))
    })
}
