//! What differs between two models, and by how much.
//!
//! Only content counts. The order of keys and tensors, the version, the byte order and the split into shards
//! do not.

mod blocks;
mod detail;
mod errors;
mod keys;
mod median;
mod page;
mod plots;
mod rounding;

use gguf_exact::Model;
use rayon::prelude::*;
use serde::Serialize;

pub use self::blocks::{BlockDiff, FieldDiff, ItemDiff};
pub use self::detail::{Detail, WorstBlock};
pub use self::errors::Errors;
use self::errors::Sums;
pub use self::keys::{ItemChange, KeyDiff};
pub use self::rounding::{BLOCK, Requantized, Rounding};
use crate::inspect::{Entry, Share};
use crate::open::path_of;
use crate::source::Source;
use crate::weights::Catalog;
use crate::work::Work;
use crate::{Imatrix, Progress, Result, Text, View, Watch, Weights};

/// How models are compared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// Whether separate scales are applied, and shapes restored.
    pub view: View,
    /// What to weight errors by.
    pub imatrix: Option<&'a Imatrix>,
}

/// How model B differs from model A.
#[derive(Debug, Serialize)]
pub struct Diff<'a> {
    /// The path of A.
    pub a: Text<'a>,
    /// The path of B.
    pub b: Text<'a>,
    /// The size of B's files.
    pub n_bytes: u64,
    /// The bits that B's tensors take for each value.
    pub bits_per_weight: Option<f64>,
    /// Whether everything was compared, and nothing differs.
    pub equal: bool,
    /// The keys that differ.
    pub metadata: Vec<KeyDiff<'a>>,
    /// How many tensors have the same type, shape and data in both.
    pub equal_tensors: usize,
    /// The errors of all tensors that could be compared, taken as one.
    pub overall: Errors,
    /// The other tensors, worst first: those that could not be compared, then by relative error.
    pub tensors: Vec<TensorDiff<'a>>,
}

/// How a tensor differs.
#[derive(Debug, Serialize)]
pub struct TensorDiff<'a> {
    /// Its name.
    pub name: Text<'a>,
    /// The tensor in A.
    pub a: Option<Entry<'a>>,
    /// The tensor in B.
    pub b: Option<Entry<'a>>,
    /// Why the values could not be compared.
    pub not_compared: Option<String>,
    /// Whether the shapes differ. Values are still compared if only dimensions of 1 were added or dropped.
    pub shapes_differ: bool,
    /// How far apart the values are, if they could be compared.
    pub errors: Option<Errors>,
    /// The first blocks that differ, if the types are equal.
    pub blocks: Vec<BlockDiff>,
}

impl<'a> Diff<'a> {
    /// Compares two models.
    pub fn of(a: &'a Model, b: &'a Model, options: Options, progress: Progress) -> Result<Self> {
        Watch::during(&[a, b], || Self::compare(a, b, options, progress))
    }

    fn compare(a: &'a Model, b: &'a Model, options: Options, progress: Progress) -> Result<Self> {
        options.imatrix.iter().try_for_each(|imatrix| imatrix.check(a.tensors()))?;
        let (in_a, in_b) = (Catalog::new(a, options.view), Catalog::new(b, options.view));
        let name = |weights: Weights<'a>| &**weights.tensor.name();
        let only_in_b = in_b.iter().map(name).filter(|name| in_a.get(name).is_none());
        let named: Vec<_> = in_a.iter().map(name).chain(only_in_b).collect();
        let work = Work::new(progress, a.tensors().map(|tensor| tensor.n_values()));
        let compare = |name| TensorDiff::of(name, [in_a.get(name), in_b.get(name)], options.imatrix, &work);
        let (metadata, compared) =
            rayon::join(|| keys::compare(a, b), || named.par_iter().copied().map(compare).collect::<Result<Vec<_>>>());
        let (sums, tensors): (Vec<_>, Vec<_>) = compared?.into_iter().unzip();
        let mut tensors: Vec<_> = tensors.into_iter().flatten().collect();
        let badness = |tensor: &TensorDiff| tensor.errors.map_or((true, 0, 0.0), Errors::badness);
        tensors.sort_by(|x, y| badness(y).partial_cmp(&badness(x)).expect("badness is never NaN"));
        Ok(Self {
            a: Text::path(path_of(a)),
            b: Text::path(path_of(b)),
            n_bytes: b.shards().iter().map(|shard| shard.bytes().len() as u64).sum(),
            bits_per_weight: Share::of(b).bits_per_weight,
            equal: metadata.is_empty() && tensors.is_empty(),
            metadata,
            equal_tensors: named.len() - tensors.len(),
            overall: sums.into_iter().map(Sums::part_in_model).fold(Sums::default(), Sums::merge).into(),
            tensors,
        })
    }

    /// Whether a difference was seen. If none was and the models are not `equal`, a tensor could not be decoded.
    pub fn differs(&self) -> bool {
        let is_in_doubt = |tensor: &TensorDiff| match (&tensor.a, &tensor.b) {
            (Some(a), Some(b)) => tensor.errors.is_none() && (&a.ty, &a.ne) == (&b.ty, &b.ne),
            _ => false,
        };
        !(self.metadata.is_empty() && self.tensors.iter().all(is_in_doubt))
    }

    /// The name of the worst tensor whose values could be compared.
    pub fn worst(&self) -> Option<&'a [u8]> {
        self.tensors.iter().find(|tensor| tensor.errors.is_some()).map(|tensor| tensor.name.bytes())
    }
}

impl<'a> TensorDiff<'a> {
    /// The sums of a pair of tensors, and how they differ if they do.
    fn of(
        name: &'a [u8],
        sides: [Option<Weights<'a>>; 2],
        imatrix: Option<&Imatrix>,
        work: &Work,
    ) -> Result<(Sums, Option<Self>)> {
        let [a, b] = sides.each_ref().map(Option::as_ref);
        let shapes_differ = a.zip(b).is_some_and(|(a, b)| a.ne != b.ne);
        let diff = |not_compared, errors, blocks| {
            let (name, a, b) = (Text::new(name), a.map(Entry::of_weights), b.map(Entry::of_weights));
            Some(Self { name, a, b, not_compared, shapes_differ, errors, blocks })
        };
        let [a, b] = match comparable(a, b) {
            Ok(pair) => pair,
            Err(why) => return Ok((Sums::default(), diff(Some(why), None, Vec::new()))),
        };
        let importance = imatrix.map_or(Ok(None), |imatrix| imatrix.of(a.tensor))?;
        let (sums, first) = work.fold(
            0..a.len(),
            &|values| Ok((Sums::of(&a, &b, importance, values.clone()), blocks::first_differing(&a, &b, values))),
            &|first, second| (first.0.merge(second.0), blocks::merge(first.1, second.1)),
        )?;
        let errors = Errors::from(sums);
        if a.ty == b.ty && first.is_empty() && errors.differing == 0 && !shapes_differ {
            return Ok((sums, None));
        }
        let blocks = first.into_iter().map(|block| BlockDiff::of(&a, &b, block)).collect();
        Ok((sums, diff(None, Some(errors), blocks)))
    }
}

/// Two tensors whose values pair up, or why they do not.
pub(crate) fn comparable<'a>(a: Option<&Weights<'a>>, b: Option<&Weights<'a>>) -> Result<[Source<'a>; 2], String> {
    let (a, b) = (a.ok_or("only in B")?, b.ok_or("only in A")?);
    if !a.ne.iter().filter(|&&length| length != 1).eq(b.ne.iter().filter(|&&length| length != 1)) {
        return Err(format!("the shapes differ: {:?} and {:?}", a.ne, b.ne));
    }
    let source = |weights: &Weights<'a>| weights.source().map_err(|error| error.to_string());
    Ok([source(a)?, source(b)?])
}
