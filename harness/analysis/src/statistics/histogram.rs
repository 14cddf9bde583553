//! Counts of values in bins of equal width.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use serde::Serialize;

use crate::Result;
use crate::source::{STAGE, Source, Stage, stages};
use crate::squares::unit;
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
        // So that the width of any range of f64 is finite, and its inverse too.
        let shrink = unit([low, high].into_iter()).recip();
        let scale = bins as f64 / (high * shrink - low * shrink);
        let position = |x: f64| (x * shrink - low * shrink) * scale;
        let share = |values| {
            // Neighbours count apart, so that none waits for the last. One more bin takes what is not finite.
            let mut counts = vec![[0u32; 4]; bins + 1];
            let (stage, places) = (&mut Stage::default(), &mut [0; STAGE]);
            for values in stages(values) {
                let places = &mut places[..(values.end - values.start) as usize];
                if source.ty.decodes_to_f32() {
                    place(source.floats(values, stage), f64::from, position, bins, places);
                } else {
                    place(&source.exact(values), |x| x.nearest, position, bins, places);
                }
                let (fours, rest) = places.as_chunks::<4>();
                fours.iter().for_each(|four| (0..4).for_each(|lane| counts[four[lane] as usize][lane] += 1));
                rest.iter().for_each(|&place| counts[place as usize][0] += 1);
            }
            Ok(counts[..bins].iter().map(|four| four.iter().copied().map(u64::from).sum()).collect())
        };
        let add = |first: Vec<u64>, second| first.iter().zip(second).map(|(a, b)| a + b).collect();
        Ok(Self { low, high, counts: work.fold(0..source.len(), &share, &add)? })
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

/// The bin of each value, or `bins` if it is not finite.
fn place<T: Copy>(
    values: &[T],
    wide: impl Fn(T) -> f64,
    position: impl Fn(f64) -> f64,
    bins: usize,
    places: &mut [u32],
) {
    // Adding this leaves a whole number in the low bits, which unlike `as` is vectorized.
    const WHOLE: f64 = (1u64 << 52) as f64;
    let last = bins as f64 - 1.0;
    dispatch!(Level::new(), _ => for (place, &value) in places.iter_mut().zip(values) {
        let x = wide(value);
        let bin = position(x);
        let bin = if bin < last { bin.floor() } else { last };
        *place = (if x.is_finite() { bin } else { last + 1.0 } + WHOLE).to_bits() as u32;
    });
}
