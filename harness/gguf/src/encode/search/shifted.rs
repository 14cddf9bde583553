//! Evenly spaced levels from a least value that is not positive.

use super::*;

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
        let (mut w, mut levels) = ([zero; LONGEST], [zero; LONGEST]);
        for (sub, (x, codes)) in x.chunks_exact(len).zip(codes.chunks_exact_mut(len)).enumerate() {
            weights.fill(x, sub * len, &mut w);
            let (total, mut sum_x) = (sum(&w[..len]), all(simd, -0.0));
            for (&x, &w) in x.iter().zip(&w) {
                sum_x += w * x;
            }
            let (least, greatest) = range(x);
            let least = zero.at_most(least);

            // The best codes are kept as the inverse scale and the origin that give them.
            let (mut best_inverse, mut best_origin) = (all(simd, top) / (greatest - least), least);
            let (mut best_scale, mut best_offset) = (best_inverse.recip(), least);
            for (level, &x) in levels.iter_mut().zip(x) {
                *level = (best_inverse * (x - least)).nearest(0.0, top);
            }
            let mut least_error = error(x, &w, &levels, best_scale, least, trials.squared);

            for trial in 0..trials.count {
                let origin = best_offset;
                let inverse = all(simd, trials.first + trials.step * f32::from(trial) + top) / (greatest - origin);
                let (mut sums, mut sum_level) = (Sums::new(simd), zero);
                for ((level, &x), &w) in levels.iter_mut().zip(x).zip(&w) {
                    *level = (inverse * (x - origin)).nearest(0.0, top);
                    sum_level += w * *level;
                    sums.add(w, x, *level);
                }
                let determinant = total * sums.square - sum_level * sum_level;
                let offset = (sums.square * sum_x - sum_level * sums.cross) / determinant;
                let free_scale = (total * sums.cross - sum_x * sum_level) / determinant;
                let scale = offset.simd_gt(0.0).select(sums.cross / sums.square, free_scale);
                let offset = zero.at_most(offset);

                let error = error(x, &w, &levels, scale, offset, trials.squared);
                let better = determinant.simd_gt(0.0) & error.simd_lt(least_error);
                least_error = better.select(error, least_error);
                (best_scale, best_offset) = (better.select(scale, best_scale), better.select(offset, best_offset));
                (best_inverse, best_origin) =
                    (better.select(inverse, best_inverse), better.select(origin, best_origin));
            }

            let sloped = greatest.simd_gt(least);
            for (code, &x) in codes.iter_mut().zip(x) {
                *code = (best_inverse * (x - best_origin)).nearest(0.0, top).only(sloped).to_int();
            }
            lines.scales[sub] = best_scale.only(sloped);
            lines.offsets[sub] = sloped.select(best_offset, least);
            lines.totals[sub] = total;
        }
        lines
    })
}

#[inline(always)]
fn error<S: Simd>(
    x: &[Floats<S>],
    weights: &[Floats<S>],
    levels: &[Floats<S>],
    scale: Floats<S>,
    offset: Floats<S>,
    squared: bool,
) -> Floats<S> {
    let mut sum = all(scale.simd, 0.0);
    for ((&x, &weight), &level) in x.iter().zip(weights).zip(levels) {
        let miss = scale * level + offset - x;
        sum += weight * if squared { miss * miss } else { miss.abs() };
    }
    sum
}

/// A block with one scale and one min.
#[inline(always)]
pub fn block<S: Simd>(batch: &Batch<S>, top: f32, [d, m, codes]: Items<S, 3>) {
    let lines = search(batch.values, codes.len(), &Weights::by_row(batch), top, THOROUGH, codes);
    batch.store_half(lines.scales[0], d);
    batch.store_half(lines.offsets[0], m);
}
