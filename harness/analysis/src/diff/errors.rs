//! How far apart two tensors' values are.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use serde::Serialize;

use crate::source::{Exact, Source, Stage, stages};

/// How far B's values are from A's.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Errors {
    /// Values compared.
    pub n_values: u64,
    /// Those whose bits differ. Any NaN matches any NaN.
    pub differing: u64,
    /// Those of them that are NaN or infinite on a side. The figures below leave out all such values.
    pub non_finite: u64,
    /// The root mean square of the differences.
    pub rms: f64,
    /// That, divided by the root mean square of A. It is infinite if only A is all zero.
    pub relative: f64,
    /// The largest magnitude of a difference.
    pub largest: f64,
}

impl Errors {
    /// A key that sorts worse errors later, and is never NaN.
    pub(super) fn badness(self) -> (bool, u64, f64) {
        (false, self.non_finite, if self.relative.is_nan() { f64::INFINITY } else { self.relative })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    n_values: u64,
    differing: u64,
    non_finite: u64,
    /// Pairs that are finite on both sides, which the rest is taken over.
    finite: u64,
    error_squares: f64,
    a_squares: f64,
    largest: f64,
}

impl Sums {
    pub fn of(a: &Source, b: &Source, values: Range<u64>) -> Self {
        let (stage_a, stage_b) = (&mut Stage::default(), &mut Stage::default());
        let fits_f32 = a.ty.decodes_to_f32() && b.ty.decodes_to_f32();
        let of_stage = |values: Range<u64>| {
            let quick =
                fits_f32.then(|| Self::of_finite(a.floats(values.clone(), stage_a), b.floats(values.clone(), stage_b)));
            quick.flatten().unwrap_or_else(|| Self::of_any(&a.exact(values.clone()), &b.exact(values)))
        };
        stages(values).map(of_stage).fold(Self::default(), Self::merge)
    }

    /// The vectorized way, which gives up unless the values are finite and fill its lanes.
    fn of_finite(a: &[f32], b: &[f32]) -> Option<Self> {
        const LANES: usize = 32;
        let ((rows_a, []), (rows_b, [])) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>()) else {
            return None;
        };
        let sums = dispatch!(Level::new(), _ => {
            let [mut error_squares, mut a_squares, mut largest] = [[0f64; LANES]; 3];
            for (a, b) in rows_a.iter().zip(rows_b) {
                for lane in 0..LANES {
                    let (a, b) = (f64::from(a[lane]), f64::from(b[lane]));
                    let error = (a - b).abs();
                    error_squares[lane] += error * error;
                    a_squares[lane] += a * a;
                    largest[lane] = if error > largest[lane] { error } else { largest[lane] };
                }
            }
            let mut differing = 0;
            for (a, b) in a.iter().zip(b) {
                differing += u32::from(a.to_bits() != b.to_bits());
            }
            Self {
                n_values: a.len() as u64,
                differing: differing.into(),
                non_finite: 0,
                finite: a.len() as u64,
                error_squares: error_squares.iter().sum(),
                a_squares: a_squares.iter().sum(),
                largest: largest.into_iter().fold(0.0, f64::max),
            }
        });
        sums.error_squares.is_finite().then_some(sums)
    }

    fn of_any(a: &[Exact], b: &[Exact]) -> Self {
        let mut sums = Self { n_values: a.len() as u64, ..Self::default() };
        for (&a, &b) in a.iter().zip(b) {
            let differs = u64::from(!a.matches(b));
            sums.differing += differs;
            if a.nearest.is_finite() && b.nearest.is_finite() {
                let error = a.minus(b).abs();
                sums.finite += 1;
                sums.error_squares += error * error;
                sums.a_squares += a.nearest * a.nearest;
                sums.largest = sums.largest.max(error);
            } else {
                sums.non_finite += differs;
            }
        }
        sums
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            n_values: self.n_values + other.n_values,
            differing: self.differing + other.differing,
            non_finite: self.non_finite + other.non_finite,
            finite: self.finite + other.finite,
            error_squares: self.error_squares + other.error_squares,
            a_squares: self.a_squares + other.a_squares,
            largest: self.largest.max(other.largest),
        }
    }
}

impl From<Sums> for Errors {
    fn from(sums: Sums) -> Self {
        let Sums { n_values, differing, non_finite, finite, error_squares, a_squares, largest } = sums;
        let root_over = |divisor: f64| if error_squares == 0.0 { 0.0 } else { (error_squares / divisor).sqrt() };
        Self { n_values, differing, non_finite, rms: root_over(finite as f64), relative: root_over(a_squares), largest }
    }
}
