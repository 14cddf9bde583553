//! The range, mean and spread of the finite values.

use fearless_simd::{Level, dispatch};

use crate::Result;
use crate::source::{Exact, Source, Stage, stages};
use crate::squares::{Squares, unit};
use crate::work::Work;

#[derive(Clone, Copy)]
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub squares: Squares,
    pub min: f64,
    pub max: f64,
}

impl Default for Moments {
    fn default() -> Self {
        Self { count: 0, mean: 0.0, squares: Squares::default(), min: f64::INFINITY, max: f64::NEG_INFINITY }
    }
}

impl Moments {
    pub fn of(source: &Source, work: &Work) -> Result<Self> {
        let share = |values| {
            let stage = &mut Stage::default();
            let of_stage = |values: std::ops::Range<u64>| {
                let quick = source.ty.decodes_to_f32().then(|| Self::of_finite(source.floats(values.clone(), stage)));
                quick.flatten().unwrap_or_else(|| Self::of_stage(&source.exact(values)))
            };
            Ok(stages(values).map(of_stage).fold(Self::default(), Self::merge))
        };
        work.fold(0..source.len(), &share, &Self::merge)
    }

    /// The vectorized way, which gives up unless the values are finite and fill its lanes.
    fn of_finite(values: &[f32]) -> Option<Self> {
        const LANES: usize = 32;
        let (rows @ [[first, ..], ..], []) = values.as_chunks::<LANES>() else { return None };
        let origin = f64::from(*first);
        let (sum, squares, min, max) = dispatch!(Level::new(), _ => {
            let ([mut sum, mut squares], [mut min, mut max]) = ([[0f64; LANES]; 2], [[*first; LANES]; 2]);
            for row in rows {
                for lane in 0..LANES {
                    let offset = f64::from(row[lane]) - origin;
                    sum[lane] += offset;
                    squares[lane] += offset * offset;
                }
            }
            for row in rows {
                for lane in 0..LANES {
                    min[lane] = if row[lane] < min[lane] { row[lane] } else { min[lane] };
                    max[lane] = if row[lane] > max[lane] { row[lane] } else { max[lane] };
                }
            }
            (sum, squares, min, max)
        });
        let (min, max) = (min.into_iter().fold(*first, f32::min), max.into_iter().fold(*first, f32::max));
        let [sum, squares] = [sum, squares].map(|lanes| lanes.iter().sum::<f64>());
        sum.is_finite()
            .then(|| Self::around(origin, 1.0, values.len() as u64, [sum, squares], [min.into(), max.into()]))
    }

    /// Sums are taken around the first value, so that a large mean does not swallow a small spread.
    fn of_stage(values: &[Exact]) -> Self {
        let mut finite = values.iter().map(|x| x.nearest).filter(|x| x.is_finite()).peekable();
        let Some(&origin) = finite.peek() else { return Self::default() };
        let unit = unit(finite.clone());
        let (mut count, mut sum, mut squares, mut min, mut max) = (0, 0.0, 0.0, origin, origin);
        for x in finite {
            let offset = x / unit - origin / unit;
            count += 1;
            sum += offset;
            squares += offset * offset;
            min = if x < min { x } else { min };
            max = if x > max { x } else { max };
        }
        Self::around(origin, unit, count, [sum, squares], [min, max])
    }

    /// The sums are in `unit`s.
    fn around(origin: f64, unit: f64, count: u64, [sum, squares]: [f64; 2], [min, max]: [f64; 2]) -> Self {
        let shift = sum / count as f64;
        Self {
            count,
            mean: (origin / unit + shift) * unit,
            squares: Squares::new(squares - sum * shift, unit),
            min,
            max,
        }
    }

    pub fn merge(self, other: Self) -> Self {
        if self.count == 0 || other.count == 0 {
            return if self.count == 0 { other } else { self };
        }
        let count = self.count + other.count;
        // Halved, so that the gap between any two f64 is finite.
        let (half_gap, weight) = (other.mean / 2.0 - self.mean / 2.0, other.count as f64 / count as f64);
        Self {
            count,
            mean: (self.mean / 2.0 + half_gap * weight) * 2.0,
            squares: self.squares
                + other.squares
                + Squares::of([half_gap].into_iter()).times(4.0 * self.count as f64 * weight),
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }
}
