//! The tasks. Each module holds one task's request, its right answer and its diagnosis.

mod dequantize;
mod graph;
mod matmul;
mod quantize;
mod read;

#[cfg(feature = "full")]
use std::path::Path;

use anyhow::Result;
pub use dequantize::Dequantize;
use ggufcheck_corpus::{Case, Task};
use read::Read;

use crate::judge::Judge;
use crate::subject::{Abilities, Offer, Subject};
use crate::{Finding, Outcome};
#[cfg(feature = "full")]
use crate::{
    Reference,
    compare::Dtype,
    dump::TensorDump,
    subject::{Opened, Reply},
};

/// How a task is set and marked.
pub trait Examiner: Sync {
    /// Whether a subject takes this case in this way, and under which word. Support is decided for each word.
    fn offer(&self, abilities: &Abilities, case: &Case) -> (&'static str, Offer);

    /// Puts the case to a subject, and its answers to the judge.
    fn examine(&self, judge: &mut Judge, subject: &dyn Subject, abilities: &Abilities) -> Result<()>;

    /// Groups wrong answers by cause. Crashes and other lacks of an answer are not among them.
    fn findings(&self, failures: &[&Outcome]) -> Vec<Finding>;

    /// Whether a case has a trial for its file, beside those of its tensors.
    fn tries_file(&self) -> bool {
        false
    }

    /// A reference as a subject that takes this task.
    #[cfg(feature = "full")]
    fn reference(&self, reference: Reference) -> Result<Box<dyn Subject>> {
        Ok(match reference {
            Reference::Worker(worker) => Box::new(crate::subject::WorkerReference::new(worker)?),
            _ => Box::new(crate::Adapter::new(reference, reference.build()?.command, REFERENCE_TIMEOUT)),
        })
    }

    /// All of a reference's answers to a case, as a dump with a tensor for each trial.
    #[cfg(feature = "full")]
    fn answers(&self, _case: &Case, file: &Path, reference: &dyn Subject) -> Result<Reply<Opened>> {
        reference.read(file, crate::subject::Wanted::All)
    }

    /// The case's requests with their right answers, for `ggufcheck vectors`. If `small`, as few as catch as much.
    #[cfg(feature = "full")]
    fn vectors(&self, _judge: &mut Judge, _small: bool) -> Result<Vec<Vector>> {
        Ok(Vec::new())
    }

    /// An answer in the form that its digest is made of.
    #[cfg(feature = "full")]
    fn canonical(&self, tensor: &TensorDump, answer: &[u8]) -> Vec<u8> {
        Dtype::of(tensor.known_type()).canonical(answer)
    }
}

/// A request and its right answer.
#[cfg(feature = "full")]
pub struct Vector {
    /// The end of its trial's name.
    pub name: String,
    /// The tensor that it is about.
    pub tensor: TensorDump,
    /// The inputs of a worker's request in its order and then the answer, each with the word for it.
    pub parts: Vec<(&'static str, Option<Vec<u8>>)>,
}

/// A task's own examiner.
pub fn of(task: Task) -> &'static dyn Examiner {
    ways(task)[0]
}

/// Every way in which a task's cases can be put to a subject. Values come from bare blocks, or from reading a file.
pub fn ways(task: Task) -> &'static [&'static dyn Examiner] {
    match task {
        Task::Read => &[&Read],
        Task::Dequantize => &[&Dequantize, &Read],
        Task::Graph => &[&graph::Graph],
        Task::Quantize => &[&quantize::Quantize],
        Task::Matmul => &[&matmul::Matmul],
    }
}

/// A reference needs a second or two at most, except when a count sends gguf-py round a loop for ever.
#[cfg(feature = "full")]
const REFERENCE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(15);
