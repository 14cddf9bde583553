//! How one tensor's values are distributed.

mod distinct;
mod histogram;
mod moments;

use serde::Serialize;

pub use self::distinct::Distinct;
pub use self::histogram::Histogram;
use self::moments::Moments;
use crate::source::Source;
use crate::work::Work;
use crate::{Progress, Result, Weights};

/// Passes over a tensor that its statistics usually take.
pub(crate) const PASSES: usize = 4;

/// A tensor's statistics. NaNs and infinities are counted, and left out of all but `distinct`.
/// If no value is finite, the figures are NaN.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Statistics {
    pub n_values: u64,
    pub non_finite: u64,
    pub mean: f64,
    /// Of the values as a whole population, as numpy's `std` is.
    pub standard_deviation: f64,
    pub min: f64,
    pub max: f64,
    pub largest_magnitude: f64,
    pub distinct: Distinct,
    pub histogram: Histogram,
}

impl Statistics {
    /// Measures a tensor, with a histogram of `bins` bins.
    pub fn of(weights: &Weights, bins: usize, progress: Progress) -> Result<Self> {
        let source = weights.source()?;
        let [statistics] = Self::side_by_side([&source], bins, &Work::new(progress, [source.len(); PASSES]))?;
        Ok(statistics)
    }

    /// Measures tensors so that their histograms have the same bins.
    pub(crate) fn side_by_side<const N: usize>(sources: [&Source; N], bins: usize, work: &Work) -> Result<[Self; N]> {
        let each = sources.iter().map(|source| Moments::of(source, work)).collect::<Result<Vec<_>>>()?;
        let all = each.iter().copied().fold(Moments::default(), Moments::merge);
        let measure = |(source, moments): (&&Source, Moments)| {
            let or_nan = |figure| if moments.count == 0 { f64::NAN } else { figure };
            Ok(Self {
                n_values: source.len(),
                non_finite: source.len() - moments.count,
                mean: or_nan(moments.mean),
                standard_deviation: or_nan(moments.squares.root_mean(moments.count)),
                min: or_nan(moments.min),
                max: or_nan(moments.max),
                largest_magnitude: or_nan(moments.min.abs().max(moments.max.abs())),
                distinct: Distinct::of(source, work)?,
                histogram: Histogram::of(source, all.min, all.max, bins, work)?,
            })
        };
        let measured = sources.iter().zip(each).map(measure).collect::<Result<Vec<_>>>()?;
        Ok(measured.try_into().expect("there is one for each source"))
    }
}
