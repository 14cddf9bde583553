//! The IQ2 and IQ3 formats: signs, and magnitudes from a codebook of odd multiples of a scale.

use std::sync::LazyLock;

use super::lattice::{Group, Lattice, was_moved};
use super::*;

/// The most scales that are tried.
const TRIALS: usize = 31;
/// The most entries in a sub-block.
const GROUPS: usize = 8;

/// How one of these formats is quantized.
pub struct SignedGrid {
    pub lattice: LazyLock<Lattice>,
    /// The greatest multiple.
    pub top: f32,
    /// With importance, the spread is this many times the block's mean square.
    pub spread: f32,
    /// Without it, this share of the spread is added to each square.
    pub floor: f32,
    /// Whether eight values must have an even count of minus signs.
    pub even_signs: bool,
    /// A sub-block counts as zeros if its greatest magnitude is less.
    pub negligible: f32,
    /// The scales that are tried make the greatest magnitude `top + n * step`, for `n` up to `reach` either way.
    pub reach: i8,
    pub step: f32,
    pub style: Style,
    /// The stored scale is multiplied by this.
    pub correction: f32,
    /// Whether a block with no scale loses its entries and signs too.
    pub clears: bool,
}

/// Which entries are chosen again for the best scale.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Those that had to be moved into the codebook.
    RevisitMoved,
    /// All, unless a trial won with none moved.
    RevisitAll,
    /// All. The trials are around a fit without the codebook, and not around the greatest magnitude.
    FitFirst,
}

/// One sub-block's magnitudes, with their weights.
struct Sub<'a, S: Simd> {
    x: &'a [Floats<S>],
    weights: &'a [Floats<S>],
    /// `weight * x`.
    weighted: [Floats<S>; LONGEST],
    /// Neighbours are compared by the square roots of the weights.
    roots: [Floats<S>; LONGEST],
}

impl SignedGrid {
    /// Gives the sub-blocks that are not zeros.
    #[inline(never)]
    pub fn encode<S: Simd>(&self, batch: &Batch<S>, [d, indices, signs, sc]: Items<S, 4>) -> [Mask<S>; 16] {
        let simd = batch.simd;
        vectorized!(simd, {
            let (zero, subs, len) = (all(simd, 0.0), sc.len(), 256 / sc.len());
            let (mut x, mut weights) = ([zero; 256], [zero; 256]);
            match Weights::of(batch, self.spread) {
                Weights::Squares(_) if self.floor > 0.0 => {
                    Weights::Squares(batch.mean_square(self.spread) * self.floor)
                }
                others => others,
            }
            .fill(batch.values, 0, &mut weights);
            for (eight, signs) in signs.iter_mut().enumerate() {
                let at = 8 * eight..8 * eight + 8;
                *signs = take_signs(&batch.values[at.clone()], &weights[at.clone()], self.even_signs, &mut x[at]);
            }
            let fitted = match self.style {
                Style::FitFirst => Some(polish::unsigned(&x, len, &weights, 4.0, &mut [Ints::splat(simd, 0); 256])),
                _ => None,
            };

            let (mut scales, mut live) = ([zero; 16], [Mask::splat(simd, false); 16]);
            let stored = indices.chunks_exact_mut(len / self.lattice.width).zip(signs.chunks_exact_mut(len / 8));
            for (index, (points, signs)) in stored.enumerate() {
                let (x, weights) = (&x[index * len..][..len], &weights[index * len..][..len]);
                let mut sub = Sub { x, weights, weighted: [zero; LONGEST], roots: [zero; LONGEST] };
                for (place, (&x, &weight)) in x.iter().zip(weights).enumerate() {
                    (sub.weighted[place], sub.roots[place]) = (weight * x, weight.sqrt());
                }
                let greatest = greatest(x);
                let (span, start) = match &fitted {
                    Some(fitted) => (fitted[index] * 3.0, fitted[index]),
                    None => (greatest, greatest / self.top),
                };
                live[index] = greatest.simd_ge(self.negligible) & !span.simd_le(0.0);
                let scale = self.search(batch, &sub, live[index], span, start, points).only(live[index]);
                for point in points {
                    *point = self.lattice.index(int_if(live[index], *point));
                }
                for signs in signs {
                    *signs = int_if(live[index], *signs ^ int_if(scale.simd_lt(0.0), 0xFF));
                }
                scales[index] = scale.abs();
            }

            let unit = sub_scales::odd_multiples(batch, &scales[..subs], 15.0, sc);
            batch.store_half(unit * self.correction, d);
            if self.clears {
                let has_scale = greatest(&scales).simd_gt(0.0);
                for item in indices.iter_mut().chain(signs) {
                    *item = int_if(has_scale, *item);
                }
            }
            live
        })
    }

    /// Fills `points` with a sub-block's entries, and gives their scale, which is `start` if no trial fits.
    #[inline(always)]
    fn search<S: Simd>(
        &self,
        batch: &Batch<S>,
        sub: &Sub<S>,
        live: Mask<S>,
        span: Floats<S>,
        start: Floats<S>,
        points: &mut [Ints<S>],
    ) -> Floats<S> {
        let (simd, trials) = (batch.simd, 2 * self.reach as usize + 1);
        let (zero, origin) = (all(simd, 0.0), Ints::splat(simd, 0));
        let (mut inverses, mut scales, mut tried) = ([zero; TRIALS], [zero; TRIALS], [[origin; TRIALS]; GROUPS]);
        for (trial, n) in (-self.reach..=self.reach).enumerate() {
            inverses[trial] = all(simd, self.top + f32::from(n) * self.step) / span;
            scales[trial] = inverses[trial].recip();
        }
        for (group, tried) in tried[..points.len()].iter_mut().enumerate() {
            self.choose(batch, sub, group, live, (&inverses[..trials], &scales), tried);
        }

        let (mut best, mut any_won) = (Best { scale: start, gain: zero }, Mask::splat(simd, false));
        points.fill(origin);
        for trial in 0..trials {
            let mut sums = Sums::new(simd);
            for (group, tried) in tried[..points.len()].iter().enumerate() {
                self.add(&mut sums, sub, group, tried[trial]);
            }
            let won = best.offer(sums);
            for (point, tried) in points.iter_mut().zip(&tried) {
                *point = won.select(tried[trial], *point);
            }
            any_won |= won;
        }

        let mut again = match self.style {
            Style::RevisitMoved => Mask::splat(simd, false),
            Style::RevisitAll => !any_won,
            Style::FitFirst => live,
        };
        for &point in &*points {
            again |= was_moved(point);
        }
        again &= live & best.scale.simd_gt(0.0);
        let mut sums = Sums::new(simd);
        for (group, point) in points.iter_mut().enumerate() {
            let (wanted, mut new) =
                (if self.style == Style::RevisitMoved { again & was_moved(*point) } else { again }, [origin]);
            self.choose(batch, sub, group, wanted, (&[best.scale.recip()], &[best.scale]), &mut new);
            *point = wanted.select(new[0], *point);
            self.add(&mut sums, sub, group, *point);
        }
        again.select(sums.scale_or(best.scale), best.scale)
    }

    /// A group's entry at each of some scales, which come with their inverses.
    #[inline(never)]
    fn choose<S: Simd>(
        &self,
        batch: &Batch<S>,
        sub: &Sub<S>,
        group: usize,
        wanted: Mask<S>,
        (inverses, scales): (&[Floats<S>], &[Floats<S>]),
        points: &mut [Ints<S>],
    ) {
        vectorized!(batch.simd, {
            let lattice = &*self.lattice;
            let at = group * lattice.width..(group + 1) * lattice.width;
            let (x, highest, base) = (&sub.x[at.clone()], (self.top - 1.0) / 2.0, (1 << lattice.bits()) as f32);
            for (point, &inverse) in points.iter_mut().zip(inverses) {
                let mut digits = all(batch.simd, 0.0);
                for &x in x.iter().rev() {
                    digits = digits.mul_add(base, sub_scales::nearest_odd(inverse * x, highest));
                }
                *point = digits.to_int();
            }
            let group = Group { x, weights: &sub.roots[at], lowest: all(batch.simd, 1.0), spacing: 2.0 };
            lattice.snap(batch, &group, wanted, &scales[..inverses.len()], points);
        })
    }

    #[inline(always)]
    fn add<S: Simd>(&self, sums: &mut Sums<S>, sub: &Sub<S>, group: usize, point: Ints<S>) {
        let lattice = &*self.lattice;
        let (at, mask, mut doubled) =
            (group * lattice.width..(group + 1) * lattice.width, (2 << lattice.bits()) - 1, point << 1);
        for (&weight, &weighted) in sub.weights[at.clone()].iter().zip(&sub.weighted[at]) {
            sums.add_weighted(weight, weighted, ((doubled & mask) | 1).to_float());
            doubled >>= lattice.bits();
        }
    }
}

/// Splits eight values into a byte of signs and `magnitudes`. To make the minus signs `even`, the value that matters
/// least gets the wrong sign, and so a negative magnitude.
#[inline(always)]
fn take_signs<S: Simd>(x: &[Floats<S>], weights: &[Floats<S>], even: bool, magnitudes: &mut [Floats<S>]) -> Ints<S> {
    let simd = x[0].simd;
    let (mut signs, mut is_odd) = (Ints::splat(simd, 0), Mask::splat(simd, false));
    let (mut cheapest, mut least_cost) = (Ints::splat(simd, 1), weights[0] * x[0] * x[0]);
    for (place, (&x, &weight)) in x.iter().zip(weights).enumerate() {
        let (is_negative, cost) = (x.simd_lt(0.0), weight * x * x);
        (signs, is_odd) = (signs | int_if(is_negative, 1 << place), is_odd ^ is_negative);
        cheapest = cost.simd_lt(least_cost).select(Ints::splat(simd, 1 << place), cheapest);
        least_cost = cost.at_most(least_cost);
    }
    let wrong = int_if(is_odd & Mask::splat(simd, even), cheapest);
    for (place, (magnitude, &x)) in magnitudes.iter_mut().zip(x).enumerate() {
        *magnitude = wrong.simd_eq(1 << place).select(-x.abs(), x.abs());
    }
    signs ^ wrong
}
