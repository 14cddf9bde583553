//! The ways to choose scales and codes that formats share. Each keeps the order of ggml's arithmetic.

pub mod centered;
mod ladder;
mod lattice;
pub mod polish;
pub mod shifted;
mod signed_grid;
pub mod sub_scales;
pub mod ternary_grid;

pub use ladder::Ladder;
pub use lattice::Lattice;
pub use shifted::Trials;
pub use signed_grid::{SignedGrid, Style};
pub use sub_scales::WithMins;

use super::batch::Batch;
use super::lanes::*;
use crate::decode::lanes::*;

/// Values that are all smaller than this count as zeros.
pub const NEGLIGIBLE: f32 = 1e-15;
/// The most values in a sub-block.
const LONGEST: usize = 32;

/// A float for each sub-block.
pub type Subs<S> = [Floats<S>; 16];

/// How much the error of each value counts.
#[derive(Clone, Copy)]
pub enum Weights<'a, S: Simd> {
    Given(&'a [Floats<S>]),
    /// `importance * sqrt(spread + x * x)`.
    Important(&'a [Floats<S>], Floats<S>),
    /// `floor + x * x`.
    Squares(Floats<S>),
    Magnitudes,
    /// The magnitude, plus the root mean square of the sub-block.
    RaisedMagnitudes,
}

impl<'a, S: Simd> Weights<'a, S> {
    /// By importance, with a spread of `times` the block's mean square; without importance, by squares.
    #[inline(always)]
    pub fn of(batch: &Batch<'a, S>, times: f32) -> Self {
        match batch.importance {
            Some(importance) => Self::Important(importance, batch.mean_square(times)),
            None => Self::Squares(all(batch.simd, 0.0)),
        }
    }

    /// By importance, with the row's mean square for a spread.
    #[inline(always)]
    fn by_row(batch: &Batch<'a, S>) -> Self {
        Self::Important(batch.importance.expect("these formats search only with importance"), batch.row_mean_square)
    }

    /// Fills `out` with the weights of the values `x`, which start at `first` in the block.
    #[inline(never)]
    fn fill(&self, x: &[Floats<S>], first: usize, out: &mut [Floats<S>]) {
        vectorized!(x[0].simd, {
            let pairs = out.iter_mut().zip(x);
            match *self {
                Self::Given(weights) => out[..x.len()].copy_from_slice(&weights[first..][..x.len()]),
                Self::Important(importance, spread) => {
                    for ((weight, &x), &importance) in pairs.zip(&importance[first..]) {
                        *weight = importance * (spread + x * x).sqrt();
                    }
                }
                Self::Squares(floor) => {
                    for (weight, &x) in pairs {
                        *weight = floor + x * x;
                    }
                }
                Self::Magnitudes => {
                    for (weight, &x) in pairs {
                        *weight = x.abs();
                    }
                }
                Self::RaisedMagnitudes => {
                    let typical = (sum_of_squares(x) / x.len() as f32).sqrt();
                    for (weight, &x) in pairs {
                        *weight = typical + x.abs();
                    }
                }
            }
        })
    }
}

/// The two sums of a weighted least-squares fit of `scale * level` to values.
#[derive(Clone, Copy)]
struct Sums<S: Simd> {
    /// Of `weight * x * level`.
    cross: Floats<S>,
    /// Of `weight * level * level`.
    square: Floats<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        Self { cross: all(simd, 0.0), square: all(simd, 0.0) }
    }

    /// Adds a value that has been multiplied by its weight.
    #[inline(always)]
    fn add_weighted(&mut self, weight: Floats<S>, weighted: Floats<S>, level: Floats<S>) {
        self.cross += weighted * level;
        self.square += weight * level * level;
    }

    /// The same, but the level meets the weight first, which rounds otherwise.
    #[inline(always)]
    fn add(&mut self, weight: Floats<S>, x: Floats<S>, level: Floats<S>) {
        self.cross += weight * level * x;
        self.square += weight * level * level;
    }

    /// The best scale, or `otherwise` if nothing has weight. Sums that have overflowed give NaN.
    #[inline(always)]
    fn scale_or(self, otherwise: Floats<S>) -> Floats<S> {
        self.square.simd_le(0.0).select(otherwise, self.cross / self.square)
    }
}

/// The best fit so far.
#[derive(Clone, Copy)]
struct Best<S: Simd> {
    scale: Floats<S>,
    /// How much of the weighted squares it explains.
    gain: Floats<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn first(sums: Sums<S>) -> Self {
        let scale = sums.scale_or(all(sums.cross.simd, 0.0));
        Self { scale, gain: scale * sums.cross }
    }

    /// Takes a fit where it is better, and says where that is.
    #[inline(always)]
    fn offer(&mut self, Sums { cross, square }: Sums<S>) -> Mask<S> {
        let better = square.simd_gt(0.0) & (cross * cross).simd_gt(self.gain * square);
        let scale = cross / square;
        *self = Self { scale: better.select(scale, self.scale), gain: better.select(scale * cross, self.gain) };
        better
    }
}
