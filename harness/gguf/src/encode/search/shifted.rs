//! Evenly spaced levels from a least value that is not positive.

use super::*;

/// Values whose sub-blocks take turns, since each step of one waits for the step before.
const TOGETHER: usize = 64;

/// The scales to try: those that stretch a sub-block's range over `top + first + step * n` levels.
#[derive(Clone, Copy)]
pub struct Trials {
    pub first: f32,
    pub step: f32,
    pub count: u8,
    /// Whether errors count squared, or as they are.
    pub squared: bool,
}

/// The trials of every format when there is importance.
pub const THOROUGH: Trials = Trials { first: -0.9, step: 0.05, count: 37, squared: true };

/// `scale * code + offset` for each sub-block.
pub struct Lines<S: Simd> {
    pub scales: Subs<S>,
    pub offsets: Subs<S>,
    /// The sums of the weights.
    pub totals: Subs<S>,
}

/// For each sub-block of `len` values, the best line through codes from 0 to `top`. Each trial takes its codes from
/// the best offset so far, and fits a line to them by weighted least squares.
#[inline(never)]
pub fn search<S: Simd>(
    x: &[Floats<S>],
    len: usize,
    weights: &Weights<S>,
    top: f32,
    trials: Trials,
    codes: &mut [Ints<S>],
) -> Lines<S> {
    let simd = x[0].simd;
    vectorized!(simd, {
        let zero = all(simd, 0.0);
        let mut lines = Lines { scales: [zero; 16], offsets: [zero; 16], totals: [zero; 16] };
        let (mut all_weights, mut levels) = ([zero; TOGETHER], [zero; TOGETHER]);
        let mut subs = Vec::with_capacity(TOGETHER / len);
        for (part, (x, codes)) in x.chunks(TOGETHER).zip(codes.chunks_mut(TOGETHER)).enumerate() {
            subs.clear();
            for (sub, x) in x.chunks_exact(len).enumerate() {
                let (w, levels) = (&mut all_weights[sub * len..], &mut levels[sub * len..]);
                weights.fill(x, part * TOGETHER + sub * len, w);
                subs.push(Sub::new(x, w, top, trials.squared, levels));
            }
            for trial in 0..trials.count {
                let span = trials.first + trials.step * f32::from(trial) + top;
                for (index, sub) in subs.iter_mut().enumerate() {
                    sub.fit(&all_weights[index * len..], span, top, &mut levels[index * len..]);
                }
                for (index, sub) in subs.iter_mut().enumerate() {
                    sub.judge(&all_weights[index * len..], &levels[index * len..], trials.squared);
                }
            }
            for (index, (sub, codes)) in (part * TOGETHER / len..).zip(subs.iter().zip(codes.chunks_exact_mut(len))) {
                let (best, sloped) = (&sub.best, sub.greatest.simd_gt(sub.least));
                for (code, &x) in codes.iter_mut().zip(sub.x) {
                    *code = best.level(x, top).only(sloped).to_int();
                }
                lines.scales[index] = best.scale.only(sloped);
                lines.offsets[index] = sloped.select(best.offset, sub.least);
                lines.totals[index] = sub.total;
            }
        }
        lines
    })
}

/// Codes, as the inverse scale and the origin that give them, and a line through them.
#[derive(Clone, Copy)]
struct Fit<S: Simd> {
    inverse: Floats<S>,
    origin: Floats<S>,
    scale: Floats<S>,
    offset: Floats<S>,
}

impl<S: Simd> Fit<S> {
    #[inline(always)]
    fn level(&self, x: Floats<S>, top: f32) -> Floats<S> {
        (self.inverse * (x - self.origin)).nearest_up_to(top)
    }

    #[inline(always)]
    fn error(&self, x: &[Floats<S>], weights: &[Floats<S>], levels: &[Floats<S>], squared: bool) -> Floats<S> {
        let mut sum = all(self.scale.simd, 0.0);
        for ((&x, &weight), &level) in x.iter().zip(weights).zip(levels) {
            let miss = self.scale * level + self.offset - x;
            sum += weight * if squared { miss * miss } else { miss.abs() };
        }
        sum
    }
}

/// The search in one sub-block.
struct Sub<'a, S: Simd> {
    x: &'a [Floats<S>],
    least: Floats<S>,
    greatest: Floats<S>,
    /// The sum of the weights.
    total: Floats<S>,
    /// The sum of `weight * x`.
    sum_x: Floats<S>,
    best: Fit<S>,
    least_error: Floats<S>,
    latest: Fit<S>,
    /// Whether the latest codes determine a line.
    is_determined: Mask<S>,
}

impl<'a, S: Simd> Sub<'a, S> {
    #[inline(always)]
    fn new(x: &'a [Floats<S>], weights: &[Floats<S>], top: f32, squared: bool, levels: &mut [Floats<S>]) -> Self {
        let (simd, (least, greatest)) = (x[0].simd, range(x));
        let least = all(simd, 0.0).at_most(least);
        let inverse = all(simd, top) / (greatest - least);
        let (best, mut sum_x) =
            (Fit { inverse, origin: least, scale: inverse.recip(), offset: least }, all(simd, -0.0));
        for ((level, &x), &weight) in levels.iter_mut().zip(x).zip(weights) {
            (*level, sum_x) = (best.level(x, top), sum_x + weight * x);
        }
        let (total, least_error) = (sum(&weights[..x.len()]), best.error(x, weights, levels, squared));
        Self {
            x,
            least,
            greatest,
            total,
            sum_x,
            best,
            least_error,
            latest: best,
            is_determined: Mask::splat(simd, true),
        }
    }

    /// Takes codes that stretch the values over `span` levels, and fits a line to them.
    #[inline(always)]
    fn fit(&mut self, weights: &[Floats<S>], span: f32, top: f32, levels: &mut [Floats<S>]) {
        let Self { x, total, sum_x, best: Fit { offset: origin, .. }, .. } = *self;
        let zero = all(total.simd, 0.0);
        let codes =
            Fit { inverse: all(total.simd, span) / (self.greatest - origin), origin, scale: zero, offset: zero };
        let (mut sums, mut sum_level) = (Sums::new(total.simd), zero);
        for ((level, &x), &weight) in levels.iter_mut().zip(x).zip(weights) {
            *level = codes.level(x, top);
            sum_level += weight * *level;
            sums.add(weight, x, *level);
        }
        let determinant = total * sums.square - sum_level * sum_level;
        let offset = (sums.square * sum_x - sum_level * sums.cross) / determinant;
        let free_scale = (total * sums.cross - sum_x * sum_level) / determinant;
        let scale = offset.simd_gt(0.0).select(sums.cross / sums.square, free_scale);
        (self.latest, self.is_determined) =
            (Fit { scale, offset: zero.at_most(offset), ..codes }, determinant.simd_gt(0.0));
    }

    /// Keeps the latest fit where it is the best.
    #[inline(always)]
    fn judge(&mut self, weights: &[Floats<S>], levels: &[Floats<S>], squared: bool) {
        let (latest, best) = (self.latest, self.best);
        let error = latest.error(self.x, weights, levels, squared);
        let better = self.is_determined & error.simd_lt(self.least_error);
        self.least_error = better.select(error, self.least_error);
        self.best = Fit {
            inverse: better.select(latest.inverse, best.inverse),
            origin: better.select(latest.origin, best.origin),
            scale: better.select(latest.scale, best.scale),
            offset: better.select(latest.offset, best.offset),
        };
    }
}

/// A block with one scale and one min.
#[inline(always)]
pub fn block<S: Simd>(batch: &Batch<S>, top: f32, [d, m, codes]: Items<S, 3>) {
    let lines = search(batch.values, codes.len(), &Weights::by_row(batch), top, THOROUGH, codes);
    batch.store_half(lines.scales[0], d);
    batch.store_half(lines.offsets[0], m);
}
