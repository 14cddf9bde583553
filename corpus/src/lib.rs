//! The corpus: every file that implementations are tested on, and why it exists.
//!
//! The files come from code, with the same bytes on every machine. `corpus/files` holds the small ones for
//! people to look at, and a test keeps them the same as the code makes them.

mod containers;
pub mod graphs;
mod models;
pub mod products;
mod random;
mod raw;
pub mod rounding;
pub mod values;
pub mod weights;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use gguf_exact::{TensorType, WarningKind};
pub use models::PublicModel;
pub use random::Random;
pub use raw::RawWriter;

/// One file.
pub struct Case {
    /// Such as `values/q4_k` or `reject/duplicate-key`.
    pub name: String,
    /// Why it exists, in one line.
    pub why: String,
    /// What it asks of an implementation.
    pub task: Task,
    /// Whether real models have its peculiarity.
    pub realistic: bool,
    /// How the names start of its tensors that real models do not hold, if it has such.
    pub made_up: Option<&'static str>,
    /// Whether its weights come with their importance.
    pub weighted: bool,
    /// What to say of a reference that refuses it, if one may.
    pub if_refused: Option<&'static str>,
    /// What an implementation must do with it.
    pub tier: Tier,
    /// What our own reader does with it.
    pub opening: Opening,
    /// The type that the case is about, which an implementation need not support.
    pub ty: Option<TensorType>,
    /// A plain case with the same metadata and tensors, which says what is right where no reference can.
    pub twin: Option<&'static str>,
    /// Its `general.alignment`, if that is the one key in which it differs from its twin.
    pub own_alignment: Option<u32>,
    /// If it is a shard, the cases of the whole set, in order.
    pub shards: &'static [&'static str],
    /// Whether the fault is in the tensor data, so that a reader of headers alone cannot see it.
    pub fault_is_in_data: bool,
    /// Where its bytes come from.
    pub source: Source,
}

/// What a case asks of an implementation.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Task {
    /// From a GGUF file, a verdict, the header and any values.
    Read,
    /// From blocks, floats.
    Dequantize,
    /// From floats and perhaps their importance, blocks.
    Quantize,
    /// From blocks and floats, their product.
    Matmul,
    /// From a graph, each node's layout and values. The case's tier is then about the graph; the file is sound.
    Graph,
}

impl Task {
    /// Whether its tensors speak for their types.
    pub fn is_by_type(self) -> bool {
        !matches!(self, Self::Read | Self::Graph)
    }
}

/// What an implementation must do with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Tier {
    /// Read it, and give the references' results.
    MustAccept,
    /// Refuse it.
    MustReject,
    /// The spec, ggml and gguf-py disagree. Either verdict will do, but what is read must be right.
    Disputed,
}

/// What our own reader does with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// Opens it, with just these warnings.
    Opens(&'static [WarningKind]),
    /// Refuses it, with the [`gguf_exact::Cause`] of this name.
    Refuses(&'static str),
}

/// Makes a file when it is needed.
pub type Make = Box<dyn Fn() -> Vec<u8> + Send + Sync>;

/// Where a case's bytes come from.
pub enum Source {
    /// Kept in `corpus/files`, with its values recorded in full.
    Small(Make),
    /// Made at run time, with its values recorded as digests.
    Big(Make),
    /// Made at run time: gigabytes long, but nearly all holes.
    Sparse(RawWriter),
    /// Downloaded, and recorded as digests.
    Public(&'static PublicModel),
    /// A user's own file.
    Given,
}

/// Every case.
pub fn cases() -> Vec<Case> {
    let mut cases = values::cases();
    cases.extend(containers::cases());
    cases.extend(models::cases());
    cases.extend(weights::cases());
    cases.extend(graphs::cases());
    cases.extend(products::cases());
    cases
}

impl Case {
    /// A must-accept case with nothing else to say about it.
    pub fn new(name: impl Into<String>, why: impl Into<String>, source: Source) -> Self {
        Self {
            name: name.into(),
            why: why.into(),
            task: Task::Read,
            realistic: true,
            made_up: None,
            weighted: false,
            if_refused: None,
            tier: Tier::MustAccept,
            opening: Opening::Opens(&[]),
            ty: None,
            twin: None,
            own_alignment: None,
            shards: &[],
            fault_is_in_data: false,
            source,
        }
    }

    /// Its path below a corpus folder.
    pub fn file_name(&self) -> String {
        format!("{}.gguf", self.name)
    }

    /// Whether `corpus/files` holds it, and its values are recorded in full.
    pub fn is_small(&self) -> bool {
        matches!(self.source, Source::Small(_))
    }

    /// Writes a generated case below `folder`.
    pub fn write_below(&self, folder: &Path) -> io::Result<PathBuf> {
        let path = folder.join(self.file_name());
        fs::create_dir_all(path.parent().expect("it was joined to a folder"))?;
        match &self.source {
            Source::Small(make) | Source::Big(make) => fs::write(&path, make())?,
            Source::Sparse(writer) => writer.write_sparse(&path)?,
            Source::Public(_) | Source::Given => return Err(io::Error::other("a real model is not generated")),
        }
        Ok(path)
    }
}
