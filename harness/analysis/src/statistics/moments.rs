//! The range, mean and spread of the finite values.

use crate::Result;
use crate::source::{Exact, Source};
use crate::work::Work;

#[derive(Clone, Copy)]
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: f64,
    pub min: f64,
    pub max: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { count: 0, mean: 0.0, squares: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Moments {
    pub fn of(source: &Source, work: &Work) -> Result<Self> {
        let stage = |all: &mut Self, values| *all = all.merge(Self::of_stage(&source.exact(values)));
        work.fold_stages(source.len(), stage, Self::merge)
    }

    /// Sums are taken around the first value, so that a large mean does not swallow a small spread.
    fn of_stage(values: &[Exact]) -> Self {
        let mut finite = values.iter().map(|x| x.nearest).filter(|x| x.is_finite()).peekable();
        let Some(&origin) = finite.peek() else { return Self::default() };
        let (mut count, mut sum, mut squares, mut min, mut max) = (0, 0.0, 0.0, origin, origin);
        for x in finite {
            count += 1;
            sum += x - origin;
            squares += (x - origin) * (x - origin);
            min = if x < min { x } else { min };
            max = if x > max { x } else { max };
        }
        let shift = sum / count as f64;
        Self { count, mean: origin + shift, squares: squares - sum * shift, min, max }
    }

    pub fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count + other.count;
        let (gap, weight) = (other.mean - self.mean, other.count as f64 / count as f64);
        Self {
            count,
            mean: self.mean + gap * weight,
            squares: self.squares + other.squares + gap * gap * self.count as f64 * weight,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}
