//! Improving a fit one code at a time.

use std::hint::select_unpredictable;

use super::*;

const ROUNDS: usize = 5;
/// Stands for no bound. It is the furthest that ggml rounds.
const UNBOUNDED: f32 = -4_194_303.0;

/// The levels that a value may take.
#[derive(Clone, Copy)]
struct Bounds {
    lowest: f32,
    highest: f32,
    /// The code of level 0. Codes are bytes, so a level that falls below code 0 is remembered as a large one.
    zero: i32,
    /// A value stays as it is unless the others' weighted squares come to more than this.
    least_rest: f32,
}

/// `2 * half` levels around zero for each sub-block of `len` values, weighted by their squares. Gives the scales.
#[inline(never)]
pub fn centered<S: Simd>(x: &[Floats<S>], len: usize, half: f32, codes: &mut [Ints<S>]) -> Subs<S> {
    let simd = x[0].simd;
    vectorized!(simd, {
        let (mut inverses, mut live) = ([all(simd, 0.0); 16], [Mask::splat(simd, false); 16]);
        for ((x, inverse), live) in x.chunks_exact(len).zip(&mut inverses).zip(&mut live) {
            let extreme = extreme(x);
            (*inverse, *live) = (all(simd, -half) / extreme, extreme.abs().simd_ge(NEGLIGIBLE));
        }
        let bounds = Bounds { lowest: -half, highest: half - 1.0, zero: half as i32, least_rest: f32::NEG_INFINITY };
        polish(x, len, None, &inverses, &live, bounds, codes)
    })
}

/// Levels up to `top` for each sub-block of `len` values that should not be negative. It starts from the best of nine
/// scales. Gives the scales.
#[inline(never)]
pub fn unsigned<S: Simd>(
    x: &[Floats<S>],
    len: usize,
    weights: &[Floats<S>],
    top: f32,
    codes: &mut [Ints<S>],
) -> Subs<S> {
    let simd = x[0].simd;
    vectorized!(simd, {
        let (mut inverses, mut live) = ([all(simd, 0.0); 16], [Mask::splat(simd, false); 16]);
        for (sub, (x, weights)) in x.chunks_exact(len).zip(weights.chunks_exact(len)).enumerate() {
            let greatest = greatest(x);
            let mut least_error = greatest;
            for step in [0, -4, -3, -2, -1, 1, 2, 3, 4] {
                let inverse = all(simd, 0.1 * step as f32 + top) / greatest;
                let (scale, mut error) = (inverse.recip(), all(simd, 0.0));
                for (&x, &weight) in x.iter().zip(weights) {
                    let level = inverse * x;
                    let level = if step == 0 { level.nearest_byte().to_float() } else { level.nearest(UNBOUNDED, top) };
                    let miss = x - scale * level;
                    error += weight * miss * miss;
                }
                let better = error.simd_lt(least_error) | Mask::splat(simd, step == 0);
                (least_error, inverses[sub]) =
                    (better.select(error, least_error), better.select(inverse, inverses[sub]));
            }
            live[sub] = greatest.simd_ge(NEGLIGIBLE);
        }
        let bounds = Bounds { lowest: UNBOUNDED, highest: top, zero: 0, least_rest: 0.0 };
        polish(x, len, Some(weights), &inverses, &live, bounds, codes)
    })
}

/// Moves each value to the level that the scale of the others suggests, if the fit gains by it.
#[inline(never)]
fn polish<S: Simd>(
    x: &[Floats<S>],
    len: usize,
    weights: Option<&[Floats<S>]>,
    inverses: &Subs<S>,
    live: &[Mask<S>; 16],
    bounds: Bounds,
    codes: &mut [Ints<S>],
) -> Subs<S> {
    let simd = x[0].simd;
    vectorized!(simd, {
        let Bounds { lowest, highest, zero, least_rest } = bounds;
        let (subs, mut fits) = (x.len() / len, [Sums::new(simd); 16]);
        for sub in 0..subs {
            let mut sums = Sums::new(simd);
            for index in sub * len..(sub + 1) * len {
                let x = x[index];
                let weight = if let Some(weights) = weights { weights[index] } else { x * x };
                let level = (inverses[sub] * x).nearest(lowest, highest);
                sums.add_weighted(weight, weight * x, level);
                codes[index] = int_if(live[sub], (level + zero as f32).nearest_byte());
            }
            fits[sub] = sums;
        }

        // Each step waits for the one before in its sub-block, so the sub-blocks take turns. One is settled when a
        // whole round of steps has moved nothing.
        let (mut unsettled, mut settles_at) = ((1u32 << subs) - 1, [len - 1; 16]);
        for (step, place) in (0..len).cycle().take(ROUNDS * len).enumerate() {
            for sub in set_bits(unsettled) {
                let (index, old) = (sub * len + place, fits[sub]);
                let x = x[index];
                let weight = if let Some(weights) = weights { weights[index] } else { x * x };
                let level: Floats<S> = (codes[index] - zero).to_float();
                let rest = Sums { cross: old.cross - weight * x * level, square: old.square - weight * level * level };
                let moved = (x * rest.square / rest.cross).nearest(lowest, highest);
                let mut new = rest;
                new.add_weighted(weight, weight * x, moved);
                let allowed = rest.cross.simd_gt(0.0) & rest.square.simd_gt(least_rest) & new.square.simd_gt(0.0);
                let gains = (new.cross * new.cross * old.square).simd_gt(old.cross * old.cross * new.square);
                let moves = live[sub] & allowed & gains & moved.simd_ne(level);
                codes[index] = moves.select((moved.nearest_byte() + zero) & 0xFF, codes[index]);
                fits[sub].cross = moves.select(new.cross, old.cross);
                fits[sub].square = moves.select(new.square, old.square);
                settles_at[sub] = select_unpredictable(moves.any_true(), step + len, settles_at[sub]);
                unsettled ^= u32::from(settles_at[sub] == step) << sub;
            }
        }

        let mut scales = [all(simd, 0.0); 16];
        for sub in 0..subs {
            scales[sub] = fits[sub].scale_or(scales[sub]).only(live[sub]);
        }
        scales
    })
}
