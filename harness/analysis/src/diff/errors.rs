//! How far apart two tensors' values are.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use serde::Serialize;

use crate::imatrix::Importance;
use crate::source::{Exact, Source, Stage, stages};
use crate::squares::Squares;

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
    /// The same with each square weighted by its column's importance, if an imatrix has those. For a model it is the
    /// RMS of its tensors' figures, each counted by its number of values.
    pub weighted: Option<f64>,
    /// The largest magnitude of a difference.
    pub largest: f64,
}

impl Errors {
    /// A key that sorts worse errors later, and is never NaN.
    pub(super) fn badness(self) -> (bool, u64, f64) {
        let error = self.weighted.unwrap_or(self.relative);
        (false, self.non_finite, if error.is_nan() { f64::INFINITY } else { error })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    n_values: u64,
    differing: u64,
    non_finite: u64,
    /// Pairs that are finite on both sides, which the rest is taken over.
    finite: u64,
    error_squares: Squares,
    a_squares: Squares,
    /// Both, weighted by importance.
    weighted: Option<[f64; 2]>,
    largest: f64,
}

impl Sums {
    pub fn of(a: &Source, b: &Source, importance: Option<Importance>, values: Range<u64>) -> Self {
        let (stage_a, stage_b) = (&mut Stage::default(), &mut Stage::default());
        let fits_f32 = a.ty.decodes_to_f32() && b.ty.decodes_to_f32();
        let of_stage = |values: Range<u64>| {
            let floats = (a.floats(values.clone(), stage_a), b.floats(values.clone(), stage_b));
            let quick = fits_f32.then(|| Self::of_finite(floats.0, floats.1)).flatten();
            let sums = quick.unwrap_or_else(|| Self::of_any(&a.exact(values.clone()), &b.exact(values.clone())));
            let weighted = importance.filter(|_| fits_f32).map(|importance| weigh(floats, importance.along(values)));
            Self { weighted, ..sums }
        };
        stages(values).map(of_stage).fold(Self::default(), Self::merge)
    }

    /// The vectorized way, which gives up unless the values are finite and fill its lanes.
    fn of_finite(a: &[f32], b: &[f32]) -> Option<Self> {
        const LANES: usize = 32;
        let ((rows_a, []), (rows_b, [])) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>()) else {
            return None;
        };
        dispatch!(Level::new(), _ => {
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
            let [error_squares, a_squares] = [error_squares, a_squares].map(|lanes| lanes.iter().sum::<f64>());
            error_squares.is_finite().then(|| Self {
                n_values: a.len() as u64,
                differing: differing.into(),
                non_finite: 0,
                finite: a.len() as u64,
                error_squares: Squares::new(error_squares, 1.0),
                a_squares: Squares::new(a_squares, 1.0),
                weighted: None,
                largest: largest.into_iter().fold(0.0, f64::max),
            })
        })
    }

    fn of_any(a: &[Exact], b: &[Exact]) -> Self {
        let pairs = a.iter().copied().zip(b.iter().copied());
        let is_finite = |(a, b): &(Exact, Exact)| a.nearest.is_finite() && b.nearest.is_finite();
        let mut sums = Self { n_values: a.len() as u64, ..Self::default() };
        for pair @ (a, b) in pairs.clone() {
            let (differs, error) = (u64::from(!a.matches(b)), a.minus(b).abs());
            sums.differing += differs;
            if is_finite(&pair) {
                sums.finite += 1;
                sums.largest = if error > sums.largest { error } else { sums.largest };
            } else {
                sums.non_finite += differs;
            }
        }
        let finite = pairs.filter(is_finite);
        Self {
            error_squares: Squares::between(finite.clone()),
            a_squares: Squares::of(finite.map(|(a, _)| a.nearest)),
            ..sums
        }
    }

    /// A tensor's part in the whole. Importances differ by orders of magnitude between tensors, and a few would decide
    /// a plain sum, so each tensor's weighted error counts by its number of values.
    pub fn part_in_model(self) -> Self {
        let count = self.n_values as f64;
        let weighted = self.weighted.filter(|&[_, size]| size > 0.0).map(|[error, size]| [error / size * count, count]);
        Self { weighted, ..self }
    }

    pub fn merge(self, other: Self) -> Self {
        Self {
            n_values: self.n_values + other.n_values,
            differing: self.differing + other.differing,
            non_finite: self.non_finite + other.non_finite,
            finite: self.finite + other.finite,
            error_squares: self.error_squares + other.error_squares,
            a_squares: self.a_squares + other.a_squares,
            weighted: self.weighted.into_iter().chain(other.weighted).reduce(|x, y| [x[0] + y[0], x[1] + y[1]]),
            largest: self.largest.max(other.largest),
        }
    }
}

/// The weighted squares of the differences and of A, over the pairs that are finite.
fn weigh<'a>((mut a, mut b): (&[f32], &[f32]), rows: impl Iterator<Item = &'a [f32]>) -> [f64; 2] {
    const LANES: usize = 16;
    let mut sums = [[0f64; LANES]; 2];
    dispatch!(Level::new(), _ => for row in rows {
        let mut add = |lane: usize, a: f32, b: f32, weight: f32| {
            let (a, error) = (f64::from(a), f64::from(a) - f64::from(b));
            let (a, error) = if error.is_finite() { (a, error) } else { (0.0, 0.0) };
            sums[0][lane] += f64::from(weight) * error * error;
            sums[1][lane] += f64::from(weight) * a * a;
        };
        let (whole, rest) = row.as_chunks::<LANES>();
        for ((a, b), weights) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0).zip(whole) {
            for lane in 0..LANES {
                add(lane, a[lane], b[lane], weights[lane]);
            }
        }
        (row.len() - rest.len()..row.len()).for_each(|at| add(0, a[at], b[at], row[at]));
        (a, b) = (&a[row.len()..], &b[row.len()..]);
    });
    sums.map(|lanes| lanes.iter().sum())
}

impl From<Sums> for Errors {
    fn from(sums: Sums) -> Self {
        let Sums { n_values, differing, non_finite, finite, error_squares, a_squares, weighted, largest } = sums;
        let root = |[error, size]: [f64; 2]| Squares::new(error, 1.0).root_over(Squares::new(size, 1.0));
        let (rms, relative) = (error_squares.root_mean(finite), error_squares.root_over(a_squares));
        // With no finite pair left, 0 would claim that there is no error.
        let [rms, relative, largest] =
            if finite == 0 && non_finite > 0 { [f64::NAN; 3] } else { [rms, relative, largest] };
        Self { n_values, differing, non_finite, rms, relative, weighted: weighted.map(root), largest }
    }
}
