//! The references' recorded dumps.
//!
//! ```text
//! reference/dumps/REFERENCE/reference.json   which source made the dumps, and the types that it has
//! reference/dumps/REFERENCE/CASE.json        a dump, with a digest for each tensor's values
//! reference/dumps/values/SHA256.gz           values, once for all tensors and references that have them
//! ```

#[cfg(feature = "full")]
mod changes;
mod identity;
mod snapshot;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, ensure};
#[cfg(feature = "full")]
pub use changes::changes;
use flate2::read::GzDecoder;
use gguf_exact::TensorType;
use ggufcheck_corpus::{Case, Task};
use ggufcheck_reference::{LOCAL_PREFIX, PinnedWorker, Reference, cache, recorded, sha256};
#[cfg(feature = "full")]
pub use identity::identify;
pub use identity::{Identity, TypeInfo};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use snapshot::{has_snapshot, snapshot};

use crate::dump::{Contents, TensorDump, Text};

/// The version of this layout. A release must go on reading every earlier one.
const FORMAT: u32 = 1;
const RECORD_AGAIN: &str = "run `cargo xtask record`";

/// The files of `reference/dumps`, by their path in it.
pub type Recording = BTreeMap<String, Vec<u8>>;

/// One reference's dump of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The [`fingerprint`] of the file that was read.
    pub file_sha256: String,
    /// What the reference made of it.
    pub dump: Recorded,
}

/// A reference's answer, with digests for values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Recorded {
    /// It read the file.
    #[serde(rename = "ok")]
    Accepted(Contents<Digested>),
    /// It refused the file.
    Rejected {
        /// In its own words.
        reason: Text,
    },
    /// It gave no verdict.
    Crashed {
        /// How it ended.
        reason: String,
    },
    /// It took too long.
    TimedOut,
}

/// A tensor of a recorded dump.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digested {
    /// Without its values.
    #[serde(flatten)]
    pub tensor: TensorDump,
    /// Their digest, if the reference gave them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

impl Deref for Digested {
    type Target = TensorDump;

    fn deref(&self) -> &TensorDump {
        &self.tensor
    }
}

impl Recorded {
    /// What was read, if the file was accepted.
    pub fn contents(&self) -> Option<&Contents<Digested>> {
        if let Self::Accepted(contents) = self { Some(contents) } else { None }
    }

    /// The verdict as a verb.
    pub fn verdict(&self) -> &'static str {
        match self {
            Self::Accepted(_) => "accepts",
            Self::Rejected { .. } => "rejects",
            Self::Crashed { .. } => "crashes",
            Self::TimedOut => "hangs",
        }
    }
}

/// Gives a file of a set of dumps, by its path in the set.
type Files = dyn Fn(&str) -> Option<Cow<'static, [u8]>> + Send + Sync;

/// A set of recorded dumps.
pub struct Records(Box<Files>);

impl Records {
    /// Those that travel inside this binary.
    pub fn built_in() -> Self {
        Self::new(|path| recorded(path).map(Cow::Borrowed))
    }

    /// Those in a folder.
    pub fn in_folder(folder: &Path) -> Self {
        let folder = folder.to_owned();
        Self::new(move |path| fs::read(folder.join(path)).ok().map(Cow::Owned))
    }

    /// Those that have just been made.
    pub fn of(recording: Recording) -> Self {
        Self::new(move |path| recording.get(path).cloned().map(Cow::Owned))
    }

    /// Those that a function gives, by their path in the set.
    pub fn new(files: impl Fn(&str) -> Option<Cow<'static, [u8]>> + Send + Sync + 'static) -> Self {
        Self(Box::new(files))
    }

    /// What made a reference's dumps.
    pub fn identity(&self, reference: Reference) -> Result<Identity> {
        let identity: Identity = self.json(&identity_path(reference))?;
        ensure!(
            identity.format == FORMAT,
            "the dumps have format {}, and this release reads {FORMAT}",
            identity.format
        );
        Ok(identity)
    }

    /// The same, unless the pin has moved since. Dumps of a user's own ggml are let through, and named.
    pub fn current_identity(&self, reference: Reference) -> Result<Identity> {
        let (identity, pinned) = (self.identity(reference)?, reference.pinned_source());
        let source = &identity.source;
        ensure!(
            *source == pinned || source.starts_with(LOCAL_PREFIX),
            "the dumps of {reference} are stale: they come from {source}, but the pin is {pinned}; {RECORD_AGAIN}"
        );
        Ok(identity)
    }

    /// A reference's dump of a case.
    pub fn record(&self, reference: Reference, case: &str) -> Result<Record> {
        self.json(&record_path(reference, case))
    }

    /// Checks that the dumps of a case are of this very file.
    pub(crate) fn check_fresh(&self, case: &str, references: &[Reference], file: &Path) -> Result<()> {
        let fingerprint = fingerprint(file)?;
        for &reference in references {
            let fresh = self.record(reference, case)?.file_sha256 == fingerprint;
            ensure!(fresh, "the dump of {case} by {reference} is stale: the file has changed since; {RECORD_AGAIN}");
        }
        Ok(())
    }

    /// The values that have this digest.
    pub fn values(&self, digest: &str) -> Result<Vec<u8>> {
        let path = values_path(digest);
        inflate(&self.file(&path)?, digest)
            .with_context(|| format!("reference/dumps/{path} is damaged; {RECORD_AGAIN}"))
    }

    /// The values of a big case or a public model, if recording left them in this machine's cache.
    pub(crate) fn cached_values(digest: &str) -> Option<Vec<u8>> {
        inflate(&fs::read(cache::root().ok()?.join(values_path(digest))).ok()?, digest).ok()
    }

    pub(crate) fn file(&self, path: &str) -> Result<Cow<'static, [u8]>> {
        self.0(path).with_context(|| format!("reference/dumps/{path} is missing; {RECORD_AGAIN}"))
    }

    fn json<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        serde_json::from_slice(&self.file(path)?)
            .with_context(|| format!("reference/dumps/{path} is damaged; {RECORD_AGAIN}"))
    }
}

/// The references that have a dump of a case. Only ggml computes, and a fork's type has only the worker that it names.
pub fn references_of(case: &Case) -> Vec<Reference> {
    if let Some(worker) = case.ty.and_then(TensorType::fork) {
        return vec![Reference::Worker(PinnedWorker::new(worker))];
    }
    match case.task {
        Task::Read | Task::Dequantize | Task::Quantize => Reference::ALL.into(),
        Task::Matmul | Task::Graph => vec![Reference::Ggml],
    }
}

fn inflate(compressed: &[u8], digest: &str) -> Result<Vec<u8>> {
    let mut values = Vec::new();
    GzDecoder::new(compressed).read_to_end(&mut values)?;
    ensure!(sha256(&values) == digest, "its {} bytes do not have the digest that names them", values.len());
    Ok(values)
}

/// The SHA-256 of a file's first 16 MiB, which is all of it for every case but the sparse one.
pub fn fingerprint(file: &Path) -> Result<String> {
    let mut start = Vec::new();
    File::open(file)?.take(16 << 20).read_to_end(&mut start)?;
    Ok(sha256(start))
}

pub(crate) fn identity_path(reference: Reference) -> String {
    record_path(reference, "reference")
}

pub(crate) fn record_path(reference: Reference, case: &str) -> String {
    format!("{reference}/{case}.json")
}

pub(crate) fn values_path(digest: &str) -> String {
    format!("values/{digest}.gz")
}
