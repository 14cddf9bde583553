//! The same comparison on a user's own model, against references that run now.
//!
//! Values are compared a piece at a time as the references stream them, so a model's size costs only time.

mod live;
mod shard;
mod slices;

use anyhow::{Context, Result};
use gguf_exact::{Model, SimdLevel};
use ggufcheck_reference::{Built, Reference};
use live::Starting;
use shard::Shard;

use crate::record::{Identity, identify};
use crate::report::Report;
use crate::{Ours, Subject};

/// Both references, built and ready to run.
pub struct Verifier {
    references: Vec<(Reference, Built, Identity)>,
    slice_bytes: u64,
}

impl Verifier {
    /// Builds the references, unless the cache has them.
    pub fn new() -> Result<Self> {
        let build = |reference: Reference| {
            let built = reference.build()?;
            identify(&built).map(|identity| (reference, built, identity))
        };
        Ok(Self { references: Reference::ALL.into_iter().map(build).collect::<Result<_>>()?, slice_bytes: 256 << 20 })
    }

    /// Sets how much an adapter may have to write for one file. A larger model reaches it in slices.
    pub fn with_slice_bytes(self, slice_bytes: u64) -> Self {
        Self { slice_bytes, ..self }
    }

    /// Checks `subject`, or else our own implementation. `progress` gets the share that is done.
    pub fn verify(&self, model: &Model, subject: Option<&dyn Subject>, progress: impl Fn(f64)) -> Result<Report> {
        let total: f64 = model.tensors().map(|tensor| tensor.n_values() as f64).sum();
        let (mut outcomes, mut done) = (Vec::new(), 0.0);
        for file in model.shards() {
            let path = std::path::absolute(file.path().context("the references need a file on disk")?)?;
            let start = |(reference, built, _): &(Reference, Built, _)| Starting::new(*reference, built, &path);
            let starting = self.references.iter().map(start).collect::<Result<Vec<_>>>()?;
            let mut shard = Shard::new(file, &path);
            for (starting, (reference, _, identity)) in starting.into_iter().zip(&self.references) {
                shard.add_reference(*reference, starting.verdict(identity)?);
            }
            let mut advance = |values: u64| {
                done += values as f64;
                progress(done / total);
            };
            outcomes.extend(shard.check(subject, self.slice_bytes, &mut advance)?);
        }
        let name = subject.map_or_else(|| Ours(SimdLevel::best()).name(), Subject::name);
        let identities = self.references.iter().map(|(reference, _, identity)| (*reference, identity.clone()));
        Ok(Report { must_be_whole: true, ..Report::new(name, identities.collect(), outcomes) })
    }
}
