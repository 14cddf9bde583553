//! Sixteen levels that are not evenly spaced.

use super::*;

/// The scales that are tried put the extreme value up to this far from the lowest level, either way.
const REACH: i32 = 7;

/// Rising levels, and a way to find the nearest with one comparison: an even ruler is laid over them so that each of
/// its intervals holds no more than one of the midpoints between levels.
pub struct Ladder {
    levels: Row,
    midpoints: Row,
    first_mark: f32,
    spacing: f32,
}

impl Ladder {
    /// The ruler's marks must each fall between two midpoints, in turn. And the midpoints must be so far apart that no
    /// value passes more than one of them as the scales are tried, which leaves it a choice of two levels.
    pub const fn new(levels: Row, first_mark: f32, spacing: f32) -> Self {
        let midpoints: Row = table!(|code| if code < 15 { 0.5 * (levels[code] + levels[code + 1]) } else { f32::MAX });
        let mut code = 0;
        while code < 14 {
            let mark = first_mark + spacing * code as f32;
            assert!(midpoints[code] + 0.01 < mark && mark < midpoints[code + 1] - 0.01);
            let (a, b) = (midpoints[code].abs(), midpoints[code + 1].abs());
            assert!(a.max(b) / a.min(b) > 1.01 * (levels[0] - REACH as f32) / (levels[0] + REACH as f32));
            code += 1;
        }
        Self { levels, midpoints, first_mark, spacing }
    }

    /// The code of the nearest level. Ties and NaN go up.
    #[inline(always)]
    fn code<S: Simd>(&self, x: Floats<S>) -> Ints<S> {
        let on_ruler = x.mul_add(1.0 / self.spacing, 1.0 - self.first_mark / self.spacing);
        let below: Ints<S> = on_ruler.at_most(14.0).at_least(0.0).to_int();
        x.simd_lt(pick(&self.midpoints, below)).select(below, below + 1)
    }

    /// For each sub-block of 32 values, the best of sixteen scales that put its extreme value near an end.
    #[inline(never)]
    pub fn search<S: Simd>(&self, batch: &Batch<S>) -> Subs<S> {
        let simd = batch.simd;
        vectorized!(simd, {
            let (weights, zero, lowest) = (Weights::of(batch, 2.0), all(simd, 0.0), self.levels[0]);
            let (mut scales, mut w, mut choices) = ([zero; 16], [zero; LONGEST], [[zero; 3]; LONGEST]);
            for (sub, x) in batch.values.chunks_exact(LONGEST).enumerate() {
                weights.fill(x, sub * LONGEST, &mut w);
                let extreme = extreme(x);
                let (inverse, mut sums) = ((-extreme / lowest).recip(), Sums::new(simd));
                for (&x, &w) in x.iter().zip(&w) {
                    sums.add(w, x, pick(&self.levels, self.code(inverse * x)));
                }
                let mut best = Best::first(sums);

                let (first, last) =
                    (all(simd, lowest - REACH as f32) / extreme, all(simd, lowest + REACH as f32) / extreme);
                for (choice, &x) in choices.iter_mut().zip(x) {
                    let code = self.code((first * x).at_most(last * x));
                    *choice = [pick(&self.levels, code), pick(&self.midpoints, code), pick(&self.levels, code + 1)];
                }
                for step in -REACH..=REACH {
                    let (inverse, mut sums) = (all(simd, step as f32 + lowest) / extreme, Sums::new(simd));
                    for ((&x, &w), &[lower, midpoint, upper]) in x.iter().zip(&w).zip(&choices) {
                        sums.add(w, x, (inverse * x).simd_lt(midpoint).select(lower, upper));
                    }
                    best.offer(sums);
                }
                scales[sub] = best.scale.only(extreme.abs().simd_ge(NEGLIGIBLE));
            }
            scales
        })
    }

    /// The nearest codes for a scale.
    #[inline(never)]
    pub fn choose<S: Simd>(&self, x: &[Floats<S>], scale: Floats<S>, codes: &mut [Ints<S>]) {
        vectorized!(scale.simd, {
            let inverse = scale.inverse();
            for (code, &x) in codes.iter_mut().zip(x) {
                *code = self.code(inverse * x);
            }
        })
    }
}
