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

use gguf_exact::{Model, Tensor};
use rayon::prelude::*;
use serde::Serialize;

pub use self::blocks::{BlockDiff, FieldDiff, ItemDiff};
pub use self::detail::{BLOCK, Detail};
pub use self::errors::Errors;
use self::errors::Sums;
pub use self::keys::{ItemChange, KeyDiff};
pub use self::page::Page;
pub use self::rounding::Rounding;
use crate::inspect::Entry;
use crate::open::path_of;
use crate::source::Source;
use crate::work::Work;
use crate::{Progress, Result, Text};

/// How model B differs from model A.
#[derive(Debug, Serialize)]
pub struct Diff<'a> {
    /// The path of A.
    pub a: Text<'a>,
    /// The path of B.
    pub b: Text<'a>,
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
    /// How far apart the values are, if they could be compared.
    pub errors: Option<Errors>,
    /// The first blocks that differ, if the types are equal.
    pub blocks: Vec<BlockDiff>,
}

impl<'a> Diff<'a> {
    /// Compares two models.
    pub fn of(a: &'a Model, b: &'a Model, progress: Progress) -> Result<Self> {
        let only_in_b = b.tensors().filter(|tensor| a.tensor(tensor.name()).is_none());
        let named: Vec<_> = a.tensors().chain(only_in_b).map(|tensor| &**tensor.name()).collect();
        let work = Work::new(progress, a.tensors().map(|tensor| tensor.n_values()));
        let compare = |name| TensorDiff::of(name, a.tensor(name), b.tensor(name), &work);
        let (metadata, compared) =
            rayon::join(|| keys::compare(a, b), || named.par_iter().copied().map(compare).collect::<Result<Vec<_>>>());
        let (sums, tensors): (Vec<_>, Vec<_>) = compared?.into_iter().unzip();
        let mut tensors: Vec<_> = tensors.into_iter().flatten().collect();
        let badness = |tensor: &TensorDiff| tensor.errors.map_or((true, 0, 0.0), Errors::badness);
        tensors.sort_by(|x, y| badness(y).partial_cmp(&badness(x)).expect("badness is never NaN"));
        Ok(Self {
            a: Text::path(path_of(a)),
            b: Text::path(path_of(b)),
            equal: metadata.is_empty() && tensors.is_empty(),
            metadata,
            equal_tensors: named.len() - tensors.len(),
            overall: sums.into_iter().fold(Sums::default(), Sums::merge).into(),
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
    fn of(name: &'a [u8], a: Option<Tensor<'a>>, b: Option<Tensor<'a>>, work: &Work) -> Result<(Sums, Option<Self>)> {
        let diff = |not_compared, errors, blocks| {
            let (name, a, b) = (Text::new(name), a.map(Entry::of), b.map(Entry::of));
            Some(Self { name, a, b, not_compared, errors, blocks })
        };
        let [a, b] = match comparable(a, b) {
            Ok(pair) => pair,
            Err(why) => return Ok((Sums::default(), diff(Some(why), None, Vec::new()))),
        };
        let (sums, first) = work.fold(
            0..a.len(),
            &|values| Ok((Sums::of(&a, &b, values.clone()), blocks::first_differing(&a, &b, values))),
            &|first, second| (first.0.merge(second.0), blocks::merge(first.1, second.1)),
        )?;
        if a.ty == b.ty && first.is_empty() {
            return Ok((sums, None));
        }
        let blocks = first.into_iter().map(|block| BlockDiff::of(&a, &b, block)).collect();
        Ok((sums, diff(None, Some(sums.into()), blocks)))
    }
}

/// Two tensors whose values pair up, or why they do not.
fn comparable<'a>(a: Option<Tensor<'a>>, b: Option<Tensor<'a>>) -> Result<[Source<'a>; 2], String> {
    let (a, b) = (a.ok_or("only in B")?, b.ok_or("only in A")?);
    // Trailing ones do not count.
    let length = |tensor: &Tensor, dim| tensor.ne().get(dim).copied().unwrap_or(1);
    if (0..gguf_exact::MAX_DIMS).any(|dim| length(&a, dim) != length(&b, dim)) {
        return Err(format!("the shapes differ: {:?} and {:?}", a.ne(), b.ne()));
    }
    let source = |tensor| Source::new(tensor).map_err(|error| error.to_string());
    Ok([source(a)?, source(b)?])
}
