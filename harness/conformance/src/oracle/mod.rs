//! The references' answers to one case: recorded, or given now.

mod audit;
#[cfg(feature = "full")]
mod live;
mod recorded;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
pub use audit::audit;
use ggufcheck_reference::Reference;
#[cfg(feature = "full")]
pub use live::{LiveOracle, Trouble};
pub use recorded::RecordedOracle;

use crate::compare::Scope;
use crate::dump::{Bytes, Contents, TensorDump, Text};

/// Makes what our own code takes for the right answer. It serves only if a reference's digest confirms it.
pub type StandIn<'a> = &'a dyn Fn() -> Option<Vec<u8>>;

pub trait Oracle {
    /// What the references read, which also names the trials.
    fn expected(&self) -> &Expected;

    /// Some bytes of the right answer for the tensor at this index of [`Expected::tensors`]. They are asked for in
    /// rising order.
    fn answer(&self, index: usize, bytes: Range<u64>, stand_in: StandIn) -> Result<Right>;
}

/// A right answer, and who gave it.
pub enum Right {
    Bytes(Bytes, Vec<Reference>),
    /// Only the digest of the whole answer is at hand.
    Digest(String, Vec<Reference>),
    /// The references differ, in this way.
    #[cfg_attr(not(feature = "full"), expect(dead_code))]
    Disputed(String),
    Unknown,
}

/// One reference's reading of a file, or of its twin.
pub struct Reading {
    pub reference: Reference,
    pub scope: Scope,
    pub contents: Contents,
    places: HashMap<Text, usize>,
}

/// What a subject that accepts a file must read from it.
#[derive(Default)]
pub struct Expected {
    /// They agree with each other. The first one's tensors are the trials.
    pub readings: Vec<Reading>,
    /// The references that are left out, and why.
    pub excused: Vec<(Reference, String)>,
    /// The name of each tensor's trial.
    pub trials: Vec<String>,
}

impl Reading {
    fn new(reference: Reference, scope: Scope, contents: Contents) -> Self {
        Self { reference, scope, places: places(&contents), contents }
    }
}

/// Where each name first stands in a list of tensors.
pub fn places(contents: &Contents) -> HashMap<Text, usize> {
    contents.tensors.iter().enumerate().rev().map(|(index, tensor)| (tensor.name.clone(), index)).collect()
}

impl Expected {
    /// The tensors that a subject is tried on.
    pub fn tensors(&self) -> &[TensorDump] {
        self.readings.first().map_or(&[], |reading| &reading.contents.tensors)
    }

    /// Each reference's entry for the tensor at this index of [`Self::tensors`].
    pub fn entries(&self, index: usize) -> impl Iterator<Item = (Reference, &TensorDump)> {
        self.readings.iter().filter_map(move |reading| {
            let place = reading.places.get(&self.tensors()[index].name)?;
            Some((reading.reference, &reading.contents.tensors[*place]))
        })
    }

    /// The references that have an answer for that tensor.
    pub fn answering(&self, index: usize) -> impl Iterator<Item = Reference> {
        self.entries(index).filter(|(_, tensor)| tensor.unsupported.is_none()).map(|(reference, _)| reference)
    }
}
