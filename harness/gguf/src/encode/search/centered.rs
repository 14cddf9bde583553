//! Evenly spaced levels around zero.

use super::*;

/// For each sub-block of `len` values, the best of 19 scales that put its extreme value near the lowest of `2 * half`
/// levels. Gives the scales and the sums of the weights.
#[inline(never)]
pub fn search<S: Simd>(
    x: &[Floats<S>],
    len: usize,
    weights: &Weights<S>,
    half: f32,
    codes: &mut [Ints<S>],
) -> (Subs<S>, Subs<S>) {
    let simd = x[0].simd;
    vectorized!(simd, {
        let zero = all(simd, 0.0);
        let (mut scales, mut totals, mut w, mut weighted) = ([zero; 16], [zero; 16], [zero; LONGEST], [zero; LONGEST]);
        for (sub, (x, codes)) in x.chunks_exact(len).zip(codes.chunks_exact_mut(len)).enumerate() {
            weights.fill(x, sub * len, &mut w);
            for ((weighted, &w), &x) in weighted.iter_mut().zip(&w).zip(x) {
                *weighted = w * x;
            }
            let extreme = extreme(x);
            let (mut best, mut best_inverse) = (Best { scale: zero, gain: zero }, zero);
            for step in [0, -9, -8, -7, -6, -5, -4, -3, -2, -1, 1, 2, 3, 4, 5, 6, 7, 8, 9] {
                let inverse = all(simd, -(half + 0.1 * step as f32)) / extreme;
                // Only the last trials reach below the lowest level, and each bound costs a tenth of the time.
                let mut sums = Sums::new(simd);
                for ((&x, &w), &weighted) in x.iter().zip(&w).zip(&weighted) {
                    let bounded = if step < 5 { inverse * x } else { (inverse * x).at_least(-half) };
                    sums.add_weighted(w, weighted, bounded.at_most(half - 1.0).rounded());
                }
                if step == 0 {
                    (best, best_inverse) = (Best::first(sums), inverse);
                } else {
                    best_inverse = best.offer(sums).select(inverse, best_inverse);
                }
            }
            let live = extreme.abs().simd_ge(NEGLIGIBLE);
            for (code, &x) in codes.iter_mut().zip(x) {
                *code = ((best_inverse * x).nearest(-half, half - 1.0) + half).only(live).to_int();
            }
            (scales[sub], totals[sub]) = (best.scale.only(live), sum(&w[..len]));
        }
        (scales, totals)
    })
}

/// A block with one scale.
#[inline(always)]
pub fn block<S: Simd>(batch: &Batch<S>, half: f32, [d, codes]: Items<S, 2>) {
    batch.store_half(search(batch.values, codes.len(), &Weights::by_row(batch), half, codes).0[0], d);
}
