//! Counts of values in bins of equal width.

use std::ops::Range;

use serde::Serialize;

use crate::Result;
use crate::source::Source;
use crate::work::Work;

/// Counts of the finite values in bins of equal width. The last bin includes `high`.
///
/// There is one bin if all values are equal, and none if none is finite.
#[derive(Clone, Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Histogram {
    pub low: f64,
    pub high: f64,
    pub counts: Vec<u64>,
}

impl Histogram {
    pub(super) fn of(source: &Source, low: f64, high: f64, bins: usize, work: &Work) -> Result<Self> {
        if low > high || bins == 0 {
            return Ok(Self { low: f64::NAN, high: f64::NAN, counts: Vec::new() });
        }
        let bins = if low == high { 1 } else { bins };
        // Halved, so that the width of any range of f64 is finite.
        let scale = bins as f64 / (high / 2.0 - low / 2.0);
        let stage = |counts: &mut Vec<u64>, values| {
            counts.resize(bins, 0);
            for x in source.exact(values).iter().map(|x| x.nearest).filter(|x| x.is_finite()) {
                counts[(((x / 2.0 - low / 2.0) * scale) as u32 as usize).min(bins - 1)] += 1;
            }
        };
        let add = |first: Vec<u64>, second| first.iter().zip(second).map(|(a, b)| a + b).collect();
        Ok(Self { low, high, counts: work.fold_stages(source.len(), stage, add)? })
    }

    /// Each bin's range and count.
    pub fn bins(&self) -> impl Iterator<Item = (Range<f64>, u64)> + Clone {
        let edge = |index: usize| {
            let part = index as f64 / self.counts.len() as f64;
            self.low * (1.0 - part) + self.high * part
        };
        self.counts.iter().enumerate().map(move |(index, &count)| (edge(index)..edge(index + 1), count))
    }
}
