//! The second level of the K formats: the sub-blocks' scales become small multiples of one f16, and the codes are
//! chosen again for the scales as they are stored.

use super::shifted::{Lines, THOROUGH, Trials};
use super::*;

/// How a format with a scale and a min for each sub-block is quantized.
pub struct WithMins<S: Simd> {
    /// The greatest code.
    pub top: f32,
    /// The greatest sub-scale.
    pub sub_top: f32,
    /// With importance, the spread is this many times the block's mean square.
    pub spread: f32,
    /// The search when there is no importance.
    pub plain: (Weights<'static, S>, Trials),
    /// Turns sub-scales and sub-mins from bytes into what their bits will hold. A negative one has become a large byte,
    /// and ggml lets some of those run into the bits beside them.
    pub narrow: fn(&Batch<S>, Items<S, 2>),
}

impl<S: Simd> WithMins<S> {
    #[inline(never)]
    pub fn encode(&self, batch: &Batch<S>, [d, dmin, sc, m, codes]: Items<S, 5>) {
        vectorized!(batch.simd, {
            let (x, subs, len) = (batch.values, sc.len(), codes.len() / sc.len());
            let (weights, trials) =
                if batch.importance.is_some() { (Weights::of(batch, self.spread), THOROUGH) } else { self.plain };
            let Lines { scales, offsets: mut mins, totals } =
                shifted::search(x, len, &weights, self.top, trials, codes);
            for min in &mut mins {
                *min = -*min;
            }
            let mut units = [all(batch.simd, 0.0); 2];
            for (unit, (all, field, multiples)) in
                units.iter_mut().zip([(&scales, d, &mut *sc), (&mins, dmin, &mut *m)])
            {
                batch.refusals.require_finite(&all[..subs]);
                let exact = match batch.importance {
                    Some(_) => polish::unsigned(&all[..subs], subs, &totals, self.sub_top, multiples)[0],
                    None => by_greatest(&all[..subs], self.sub_top, multiples),
                };
                *unit = batch.store_half(exact, field);
            }
            (self.narrow)(batch, [sc, m]);
            for (sub, (x, codes)) in x.chunks_exact(len).zip(codes.chunks_exact_mut(len)).enumerate() {
                let (scale, min) =
                    (units[0] * sc[sub].to_float::<Floats<S>>(), units[1] * m[sub].to_float::<Floats<S>>());
                choose_again(x, scale, min, 0.0, self.top, codes);
            }
        })
    }
}

/// Multiples up to `top` for the greatest of `scales`. Gives their unit.
#[inline(always)]
fn by_greatest<S: Simd>(scales: &[Floats<S>], top: f32, multiples: &mut [Ints<S>]) -> Floats<S> {
    let greatest = greatest(scales);
    let inverse = (all(greatest.simd, top) / greatest).only(greatest.simd_gt(0.0));
    for (multiple, &scale) in multiples.iter_mut().zip(scales) {
        *multiple = (inverse * scale).nearest_byte();
    }
    greatest / top
}

/// Signed multiples, down to `-half` for the `extreme` of `scales`. Gives their unit.
#[inline(always)]
pub fn by_extreme<S: Simd>(
    scales: &[Floats<S>],
    extreme: Floats<S>,
    half: f32,
    multiples: &mut [Ints<S>],
) -> Floats<S> {
    let inverse = all(extreme.simd, -half) / extreme;
    for (multiple, &scale) in multiples.iter_mut().zip(scales) {
        *multiple = (inverse * scale).nearest(-half, half - 1.0).to_int();
    }
    inverse.recip()
}

/// The nearest of `2 * half` levels around zero, in sub-blocks of 16 whose scales are `unit * (sc - zero)`.
#[inline(never)]
pub fn choose_centered<S: Simd>(
    x: &[Floats<S>],
    unit: Floats<S>,
    sc: &[Ints<S>],
    zero: i32,
    half: f32,
    codes: &mut [Ints<S>],
) {
    vectorized!(unit.simd, {
        for ((x, codes), &sc) in x.chunks_exact(16).zip(codes.chunks_exact_mut(16)).zip(sc) {
            choose_again(x, unit * (sc - zero).to_float::<Floats<S>>(), all(unit.simd, 0.0), -half, half - 1.0, codes);
        }
    })
}

/// The nearest codes for `scale * level - min`, where code 0 is the `lowest` level. A scale of zero keeps its codes.
#[inline(always)]
fn choose_again<S: Simd>(
    x: &[Floats<S>],
    scale: Floats<S>,
    min: Floats<S>,
    lowest: f32,
    highest: f32,
    codes: &mut [Ints<S>],
) {
    let keeps = scale.simd_eq(0.0);
    for (code, &x) in codes.iter_mut().zip(x) {
        *code = keeps.select(*code, (((x + min) / scale).nearest(lowest, highest) - lowest).to_int());
    }
}

/// Odd multiples `2 * n + 1`, with `n` up to `top` for the greatest of `scales`. Gives their unit.
#[inline(always)]
pub fn odd_multiples<S: Simd>(batch: &Batch<S>, scales: &[Floats<S>], top: f32, n: &mut [Ints<S>]) -> Floats<S> {
    batch.refusals.require_finite(scales);
    let unit = greatest(scales) / (2.0 * top + 1.0);
    let inverse = unit.recip();
    for (n, &scale) in n.iter_mut().zip(scales) {
        *n = nearest_odd(inverse * scale, top).to_int();
    }
    unit
}

/// The `n` up to `top` for which `2 * n + 1` is nearest.
#[inline(always)]
pub(super) fn nearest_odd<S: Simd>(x: Floats<S>, top: f32) -> Floats<S> {
    // Halving is exact, so it does not matter whether this is fused.
    x.mul_sub(0.5, 0.5).nearest(0.0, top)
}
