//! Sixteen levels that are not evenly spaced.

use super::*;

/// Rising levels, and a way to find the nearest with one comparison: an even ruler is laid over them so that each of
/// its intervals holds no more than one of the midpoints between levels.
pub struct Ladder {
    levels: Row,
    midpoints: Row,
    first_mark: f32,
    spacing: f32,
}

impl Ladder {
    /// The ruler's marks must each fall between two midpoints, in turn.
    pub const fn new(levels: Row, first_mark: f32, spacing: f32) -> Self {
        let midpoints: Row = table!(|code| if code < 15 { 0.5 * (levels[code] + levels[code + 1]) } else { f32::MAX });
        let mut code = 0;
        while code < 14 {
            let mark = first_mark + spacing * code as f32;
            assert!(midpoints[code] + 0.01 < mark && mark < midpoints[code + 1] - 0.01);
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
            let (mut scales, mut w) = ([zero; 16], [zero; LONGEST]);
            for (sub, x) in batch.values.chunks_exact(LONGEST).enumerate() {
                weights.fill(x, sub * LONGEST, &mut w);
                let (extreme, mut best) = (extreme(x), Best { scale: zero, gain: zero });
                for step in -8..=7 {
                    let is_first = step == -8;
                    let inverse =
                        if is_first { (-extreme / lowest).recip() } else { all(simd, step as f32 + lowest) / extreme };
                    let mut sums = Sums::new(simd);
                    for (&x, &w) in x.iter().zip(&w) {
                        sums.add(w, x, pick(&self.levels, self.code(inverse * x)));
                    }
                    if is_first {
                        best = Best::first(sums);
                    } else {
                        best.offer(sums);
                    }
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
