//! Sums of squares that neither overflow nor underflow, as those of F64 values would.

use std::ops::Add;

use crate::source::Exact;

/// `sum` times the square of `unit`.
#[derive(Clone, Copy, Default)]
pub struct Squares {
    sum: f64,
    unit: f64,
}

/// A power of two to measure these numbers in. It is 1 for any that fit an `f32`.
pub fn unit(numbers: impl Iterator<Item = f64>) -> f64 {
    match numbers.fold(0.0, |largest, x| if x.abs() > largest { x.abs() } else { largest }) {
        0.0 | 1e-100..1e100 => 1.0,
        largest => f64::from_bits(largest.clamp(f64::MIN_POSITIVE, f64::MAX).to_bits() >> 52 << 52),
    }
}

impl Squares {
    pub fn new(sum: f64, unit: f64) -> Self {
        // Zero is at home in any unit, and must not decide a sum's.
        if sum == 0.0 { Self::default() } else { Self { sum, unit } }
    }

    pub fn of(numbers: impl Iterator<Item = f64> + Clone) -> Self {
        let in_unit = |unit: f64| Self::new(numbers.clone().map(|x| (x / unit).powi(2)).sum(), unit);
        match in_unit(1.0) {
            plain if (1e-200..1e200).contains(&plain.sum) => plain,
            _ => in_unit(unit(numbers.clone())),
        }
    }

    /// Those of differences, which may themselves be too large.
    pub fn between(pairs: impl Iterator<Item = (Exact, Exact)> + Clone) -> Self {
        match Self::of(pairs.clone().map(|(a, b)| a.minus(b))) {
            whole if whole.sum.is_finite() => whole,
            _ => Self::of(pairs.map(|(a, b)| a.nearest / 2.0 - b.nearest / 2.0)).times(4.0),
        }
    }

    pub fn times(self, factor: f64) -> Self {
        Self::new(self.sum * factor, self.unit)
    }

    /// The root of this over another. Zero over zero is zero.
    pub fn root_over(self, other: Self) -> f64 {
        if self.sum == 0.0 { 0.0 } else { (self.sum / other.sum).sqrt() * (self.unit / other.unit) }
    }

    pub fn root_mean(self, count: u64) -> f64 {
        self.root_over(Self::new(count as f64, 1.0))
    }
}

impl Add for Squares {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (large, small) = if self.unit >= other.unit { (self, other) } else { (other, self) };
        let ratio = if small.unit == large.unit { 1.0 } else { small.unit / large.unit };
        Self::new(large.sum + small.sum * ratio * ratio, large.unit)
    }
}
