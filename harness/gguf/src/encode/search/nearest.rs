//! No search at all: the scale follows from the largest values, and each value takes the nearest code.
//!
//! A scale under 3e-39 has an infinite reciprocal, and C leaves the codes undefined. Ours are those of ggml on x86-64.
//! Such a scale is stored as zero, so any codes would decode alike.

use super::*;

/// `2 * half` codes around zero, of which the lowest stands for the extreme value. Gives the scale.
#[inline(always)]
pub fn centered<S: Simd>(x: &[Floats<S>], half: f32, codes: &mut [Ints<S>]) -> Floats<S> {
    let scale = extreme(x) / -half;
    let usable = scale.inverse().is_finite();
    let (inverse, middle) = (scale.inverse().only(usable), all(scale.simd, half + 0.5).only(usable));
    for (code, &x) in codes.iter_mut().zip(x) {
        *code = (x * inverse + middle).at_most(2.0 * half - 1.0).to_int();
    }
    scale
}

/// Codes from 0 for the least value to `top` for the greatest. Gives the scale and the least value.
#[inline(always)]
pub fn shifted<S: Simd>(x: &[Floats<S>], top: f32, codes: &mut [Ints<S>]) -> (Floats<S>, Floats<S>) {
    let (least, greatest) = range(x);
    let scale = (greatest - least) / top;
    let inverse = scale.inverse().only(scale.inverse().is_finite());
    for (code, &x) in codes.iter_mut().zip(x) {
        *code = ((x - least) * inverse + 0.5).to_int();
    }
    (scale, least)
}

/// Codes from `zero - top` to `zero + top`. Gives the scale.
#[inline(always)]
pub fn symmetric<S: Simd>(x: &[Floats<S>], top: f32, zero: i32, codes: &mut [Ints<S>]) -> Floats<S> {
    let scale = magnitude(x) / top;
    let inverse = scale.inverse().only(scale.inverse().is_finite());
    for (code, &x) in codes.iter_mut().zip(x) {
        *code = (x * inverse).nearest_away() + zero;
    }
    scale
}

/// Codes of a sign bit above three bits that name one of eight rising `levels`, of which the first is zero.
/// Of levels that are as near, the first counts.
#[inline(never)]
pub fn signed_level<S: Simd>(x: &[Floats<S>], levels: &Row, scale: Floats<S>, codes: &mut [Ints<S>]) {
    vectorized!(scale.simd, {
        let mut scaled = [scale; 8];
        for (scaled, &level) in scaled.iter_mut().zip(levels) {
            *scaled = scale * level;
        }
        for (code, &x) in codes.iter_mut().zip(x) {
            let (mut best, mut least_error) = (Ints::splat(x.simd, 0), x.abs());
            for (index, &level) in (1..8).zip(&scaled[1..]) {
                let error = (level - x.abs()).abs();
                best = error.simd_lt(least_error).select(Ints::splat(x.simd, index), best);
                least_error = error.at_most(least_error);
            }
            *code = best | int_if(x.simd_lt(0.0) & best.simd_gt(0), 8);
        }
    })
}
