//! Whatever answers tasks: our code, somebody's function, or a program.

mod abilities;
mod functions;
mod our_graph;
mod ours;
#[cfg(feature = "full")]
pub(crate) mod program;
mod reply;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

pub use abilities::{Abilities, Offer, Reads};
use anyhow::{Result, bail, ensure};
pub use functions::{Dequantizer, Multiplier, Quantizer};
use gguf_exact::TensorType;
pub use our_graph::OurGraph;
pub use ours::{Ours, write_our_dump};
#[cfg(feature = "full")]
pub use program::{Adapter, Hello, Worker, WorkerReference, answer_in};
pub use reply::{Data, Lapse, Opened, Reply, Values};

use crate::Dump;

/// An implementation under test. A reader of files needs only [`name`](Self::name) and [`dump`](Self::dump).
///
/// It is asked only for what its [`abilities`](Self::abilities) offer. A panic counts as a crash. An error ends the
/// whole run, and is for a subject that cannot work at all.
pub trait Subject: Send + Sync {
    /// What reports call it.
    fn name(&self) -> String;

    /// What it does. By default, it reads whole files.
    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { read: Some(Reads::Whole), ..Abilities::default() })
    }

    /// Reads a file, with the values of each tensor that it supports. A refusal is [`Dump::rejected`].
    fn dump(&self, _file: &Path) -> Result<Dump> {
        bail!("{} reads no files", self.name())
    }

    /// The same, for a subject that has a log, keeps its values on disk, or can leave them out.
    fn read(&self, file: &Path, _wanted: Wanted) -> Result<Reply<Opened>> {
        Ok(Reply::of(self.dump(file)?.into()))
    }

    /// Turns rows of blocks into values.
    fn dequantize(&self, _rows: Rows) -> Result<Reply<Values>> {
        bail!("{} does not dequantize", self.name())
    }

    /// Turns rows of `columns` values into blocks. `importance` has a number for each column.
    fn quantize(
        &self,
        _ty: TensorType,
        _columns: usize,
        _values: &[f32],
        _importance: Option<&[f32]>,
    ) -> Result<Reply<Data>> {
        bail!("{} does not quantize", self.name())
    }

    /// From M rows of weights and N rows of inputs, gives N rows of M sums.
    fn matmul(&self, _weights: Rows, _inputs: &[f32]) -> Result<Reply<Values>> {
        bail!("{} does not multiply", self.name())
    }

    /// Computes the graph that a file describes, which by default is its way of reading one; see [`OurGraph`].
    fn graph(&self, file: &Path) -> Result<Reply<Opened>> {
        self.read(file, Wanted::All)
    }
}

/// What to read of a file. Only a subject that offers [`Reads::Chosen`] is asked for less than all.
#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    /// The header and every tensor's values.
    All,
    /// The header.
    Header,
    /// The values of the tensors at these places in the subject's own list.
    Values(&'a [usize]),
}

/// Whole rows of little-endian blocks.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// Their type.
    pub ty: TensorType,
    /// Values in a row.
    pub columns: usize,
    /// The blocks.
    pub bytes: &'a [u8],
}

impl Rows<'_> {
    /// How many rows there are.
    pub fn count(&self) -> usize {
        self.bytes.len() / self.ty.row_bytes(self.columns)
    }
}

/// Setting this makes every run in progress end its programs, remove its files and fail. It is for a Ctrl-C
/// handler: programs are in process groups of their own, which the terminal does not signal.
pub fn interruption() -> Arc<AtomicBool> {
    static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
    FLAG.clone()
}

pub(crate) fn check_interrupt() -> Result<()> {
    ensure!(!interruption().load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// Puts a question to a subject, whose panic then costs only this answer.
pub(crate) fn ask<T>(question: impl FnOnce() -> Result<Reply<T>>) -> Result<Reply<T>> {
    check_interrupt()?;
    catch_unwind(AssertUnwindSafe(question)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Ok(Lapse::Crashed(format!("it panicked: {}", message.unwrap_or("with no message"))).into())
    })
}
