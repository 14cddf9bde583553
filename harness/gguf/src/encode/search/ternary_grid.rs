//! The IQ1 formats: -1, 0 and 1 from a codebook, shifted up or down by an eighth.
//!
//! The best codes rise with the values, so every way to cut the sorted values in three is tried.

use super::lattice::{Group, Lattice, was_moved};
use super::*;

/// The levels when they are shifted up, and when they are shifted down.
const SHIFTED: [[f32; 3]; 2] = [[-0.875, 0.125, 1.125], [-1.125, -0.125, 0.875]];

/// Sums of the sorted values up to each place.
struct Running<S: Simd> {
    weighted: [Floats<S>; LONGEST + 1],
    weights: [Floats<S>; LONGEST + 1],
}

/// The best cuts so far.
struct Cuts<S: Simd> {
    best: Best<S>,
    /// A byte for each cut, then a bit for each part that is shifted down, the last part's lowest. Negative if none.
    choice: Ints<S>,
}

impl<S: Simd> Cuts<S> {
    #[inline(always)]
    fn offer(&mut self, sums: Sums<S>, first: usize, second: usize, down: usize) {
        let choice = Ints::splat(self.choice.simd, (first | second << 8 | down << 16) as i32);
        self.choice = self.best.offer(sums).select(choice, self.choice);
    }
}

/// Fills `points` with the entries, and `down` with a shift for each sub-block of 32 values or for each half of one of
/// 16. A sub-block counts as zeros if its greatest magnitude is `negligible`. Gives the scales.
#[inline(never)]
pub fn search<S: Simd>(
    batch: &Batch<S>,
    lattice: &Lattice,
    len: usize,
    negligible: f32,
    points: &mut [Ints<S>],
    down: &mut [Ints<S>],
) -> Subs<S> {
    let simd = batch.simd;
    vectorized!(simd, {
        let (zero, weights, parts) = (all(simd, 0.0), Weights::of(batch, 2.0), down.len() * len / 256);
        let (mut scales, mut w) = ([zero; 16], [zero; LONGEST]);
        let stored = points.chunks_exact_mut(len / 8).zip(down.chunks_exact_mut(parts));
        for (sub, (x, (points, down))) in batch.values.chunks_exact(len).zip(stored).enumerate() {
            weights.fill(x, sub * len, &mut w);
            let ranks = ranks(x);
            let running = running(x, &w, &ranks, parts);
            for Running { weighted, weights } in &running[..parts] {
                batch.refusals.require_finite(&[weighted[len], weights[len]]);
            }
            let mut cuts =
                Cuts { best: Best { scale: zero, gain: all(simd, f32::MIN) }, choice: Ints::splat(simd, -1) };
            if parts == 1 {
                cut_whole(&running[0], &mut cuts)
            } else {
                cut_halves(&running, &mut cuts)
            }

            let live = magnitude(x).simd_ge(negligible) & cuts.choice.simd_ge(0);
            let (mirrored, scale) = (cuts.best.scale.simd_lt(0.0), cuts.best.scale.abs());
            for (part, down) in (0..).zip(down.iter_mut().rev()) {
                *down = int_if(live, ((cuts.choice >> (16 + part)) & 1) ^ int_if(mirrored, 1));
            }
            let (mut sums, mut any_moved) = (Sums::new(simd), Mask::splat(simd, false));
            for (group, point) in points.iter_mut().enumerate() {
                let at = 8 * group..8 * group + 8;
                *point = Ints::splat(simd, 0);
                for &rank in ranks[at.clone()].iter().rev() {
                    let level = int_if(rank.simd_ge(cuts.choice & 0xFF), 1)
                        + int_if(rank.simd_ge((cuts.choice >> 8) & 0xFF), 1);
                    *point = (*point << 2) | int_if(live, mirrored.select(-level + 2, level));
                }
                let lowest = lowest(down[8 * group * parts / len]);
                let group = Group { x: &x[at.clone()], weights: &w[at], lowest, spacing: 1.0 };
                lattice.snap(batch, &group, live, &[scale], std::slice::from_mut(point));
                any_moved |= was_moved(*point);
                add(&mut sums, lattice, &group, *point, all(simd, 1.0));
            }
            scales[sub] = (any_moved & sums.cross.simd_gt(0.0)).select(sums.scale_or(scale), scale).only(live);
        }
        scales
    })
}

/// The unit that best fits a whole block with a shift for each entry and a sub-scale for every two, or `otherwise`.
#[inline(always)]
pub fn refit<S: Simd>(
    batch: &Batch<S>,
    lattice: &Lattice,
    [points, down, sc]: Items<S, 3>,
    otherwise: Floats<S>,
) -> Floats<S> {
    let (weights, mut w, mut sums) = (Weights::of(batch, 2.0), [otherwise; 8], Sums::new(batch.simd));
    for (index, x) in batch.values.chunks_exact(8).enumerate() {
        weights.fill(x, 8 * index, &mut w);
        let group = Group { x, weights: &w, lowest: lowest(down[index]), spacing: 1.0 };
        add(&mut sums, lattice, &group, points[index], ((sc[index / 2] << 1) | 1).to_float());
    }
    sums.scale_or(otherwise)
}

#[inline(always)]
fn lowest<S: Simd>(down: Ints<S>) -> Floats<S> {
    down.simd_eq(0).select(all(down.simd, SHIFTED[0][0]), all(down.simd, SHIFTED[1][0]))
}

#[inline(always)]
fn add<S: Simd>(sums: &mut Sums<S>, lattice: &Lattice, group: &Group<S>, point: Ints<S>, multiple: Floats<S>) {
    for (place, (&x, &weight)) in group.x.iter().zip(group.weights).enumerate() {
        sums.add(weight, x, (lattice.level(point, place).to_float::<Floats<S>>() + group.lowest) * multiple);
    }
}

/// Each value's place when they are sorted. Equal ones keep their order, as they do in glibc's `qsort`.
#[inline(always)]
fn ranks<S: Simd>(x: &[Floats<S>]) -> [Ints<S>; LONGEST] {
    let mut ranks = [Ints::splat(x[0].simd, 0); LONGEST];
    for (later, &value) in x.iter().enumerate() {
        let mut rank = Ints::splat(value.simd, later as i32);
        for (earlier, &other) in ranks.iter_mut().zip(&x[..later]) {
            let overtakes = int_if(value.simd_lt(other), 1);
            (*earlier, rank) = (*earlier + overtakes, rank - overtakes);
        }
        ranks[later] = rank;
    }
    ranks
}

/// For each part, in which the values of the other count as zeros.
#[inline(always)]
fn running<S: Simd>(x: &[Floats<S>], weights: &[Floats<S>], ranks: &[Ints<S>], parts: usize) -> [Running<S>; 2] {
    let zeros = [all(x[0].simd, 0.0); LONGEST + 1];
    let mut running = [Running { weighted: zeros, weights: zeros }, Running { weighted: zeros, weights: zeros }];
    let len = x.len() / parts;
    for (part, running) in running[..parts].iter_mut().enumerate() {
        for place in part * len..(part + 1) * len {
            let (weight, weighted) = (weights[place], weights[place] * x[place]);
            for (lane, &rank) in in_memory(&*ranks[place]).iter().enumerate() {
                let after = rank as usize % LONGEST + 1;
                (running.weighted[after][lane], running.weights[after][lane]) = (weighted[lane], weight[lane]);
            }
        }
        for place in 0..x.len() {
            running.weighted[place + 1] += running.weighted[place];
            running.weights[place + 1] += running.weights[place];
        }
    }
    running
}

/// 32 values with one shift.
#[inline(always)]
fn cut_whole<S: Simd>(Running { weighted: x, weights: w }: &Running<S>, cuts: &mut Cuts<S>) {
    for first in 0..33 {
        for second in first..33 {
            for (down, [low, middle, high]) in SHIFTED.into_iter().enumerate() {
                let cross = x[first] * low + (x[second] - x[first]) * middle + (x[32] - x[second]) * high;
                let square =
                    w[first] * low * low + (w[second] - w[first]) * middle * middle + (w[32] - w[second]) * high * high;
                cuts.offer(Sums { cross, square }, first, second, down);
            }
        }
    }
}

/// 16 values with a shift for each half.
#[inline(always)]
fn cut_halves<S: Simd>(halves: &[Running<S>; 2], cuts: &mut Cuts<S>) {
    let mut sums = [[Sums::new(cuts.choice.simd); 2]; 2];
    for first in 0..17 {
        for second in first..17 {
            for (sums, Running { weighted: x, weights: w }) in sums.iter_mut().zip(halves) {
                // All at the highest level, less a step for the values before each cut.
                for (sums, [low, middle, high]) in sums.iter_mut().zip(SHIFTED) {
                    sums.cross = x[16] * high - (x[first] + x[second]);
                    sums.square = w[16] * high * high
                        + w[first] * (low * low - middle * middle)
                        + w[second] * (middle * middle - high * high);
                }
            }
            for down in 0..4 {
                let (a, b) = (sums[0][down / 2], sums[1][down % 2]);
                cuts.offer(Sums { cross: a.cross + b.cross, square: a.square + b.square }, first, second, down);
            }
        }
    }
}
