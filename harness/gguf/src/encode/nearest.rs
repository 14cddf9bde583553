//! Quantizing with no search: the scale follows from the largest values, and each value takes the nearest code.
//!
//! No sum is taken, so the values stay in their rows and only the blocks' scales lie side by side.
//!
//! A scale under 3e-39 has an infinite reciprocal, and C leaves the codes undefined. Ours are those of ggml on x86-64.
//! Such a scale is stored as zero, so any codes would decode alike.

use super::lanes::*;
use super::refusals::Refusals;
use crate::decode::lanes::*;

/// Sixteen blocks that follow one another.
pub struct Run<'a, S: Simd, const ROWS: usize> {
    pub simd: S,
    pub blocks: &'a [[Row; ROWS]; LANES],
    pub refusals: &'a Refusals,
}

impl<S: Simd, const ROWS: usize> Run<'_, S, ROWS> {
    #[inline(always)]
    pub fn row(&self, block: usize, row: usize) -> Floats<S> {
        Floats::load_array_ref(self.simd, &self.blocks[block][row])
    }

    /// Each block's greatest magnitude. A block is refused if that is not finite.
    #[inline(always)]
    pub fn magnitude(&self) -> Floats<S> {
        let greatest = self.greatest_key(
            #[inline(always)]
            |bits| bits & i32::MAX,
        );
        self.refusals.require(greatest.bitcast::<Floats<S>>().is_finite());
        greatest.bitcast()
    }

    /// Each block's least value and its greatest. NaN is past the infinity of its sign, and -0 is under +0.
    #[inline(always)]
    fn range(&self) -> (Floats<S>, Floats<S>) {
        let least = !self.greatest_key(
            #[inline(always)]
            |bits| !in_order(bits),
        );
        (in_order(least).bitcast(), in_order(self.greatest_key(in_order)).bitcast())
    }

    #[inline(always)]
    fn greatest_key(&self, key: impl Fn(Ints<S>) -> Ints<S>) -> Ints<S> {
        let mut parts = [Ints::splat(self.simd, i32::MIN); LANES];
        for (block, part) in parts.iter_mut().enumerate() {
            for row in 0..ROWS {
                *part = (*part).max(key(self.row(block, row).bitcast()));
            }
        }
        fold(parts)
    }

    /// Of values that are equal, or of one magnitude, ggml takes the first. This finds it in the `tied` blocks.
    #[inline(always)]
    fn first_of(&self, values: Floats<S>, tied: Mask<S>) -> Floats<S> {
        #[cold]
        fn first(block: &[Row], like: f32) -> f32 {
            block.as_flattened().iter().copied().find(|value| value.abs() == like.abs()).unwrap_or(like)
        }
        if !tied.any_true() {
            return values;
        }
        let mut values = *values;
        set_bits(tied.to_bitmask() as u32).for_each(|block| values[block] = first(&self.blocks[block], values[block]));
        Floats::load_array(self.simd, values)
    }
}

/// Turns the bits of floats into integers of the same order, and back.
#[inline(always)]
fn in_order<S: Simd>(bits: Ints<S>) -> Ints<S> {
    bits ^ ((bits >> 31) & i32::MAX)
}

/// The greatest lane of each.
#[inline(always)]
fn fold<S: Simd>(mut parts: [Ints<S>; LANES]) -> Ints<S> {
    unroll!(round in 4 => for index in 0..8 >> round {
        let (first, second) = parts[index].interleave(parts[index + (8 >> round)]);
        parts[index] = first.max(second);
    });
    parts[0]
}

/// `2 * half` codes around zero, of which the lowest stands for the extreme value.
pub struct Centered {
    pub d: [u16; LANES],
    inverses: Row,
    middles: Row,
    top: f32,
}

impl Centered {
    #[inline(always)]
    pub fn new<S: Simd>(run: &Run<S, 2>, half: f32) -> Self {
        // The bits of positive floats are in their order, and above those of the negative ones.
        let up: Floats<S> = run
            .greatest_key(
                #[inline(always)]
                |bits| bits,
            )
            .max(0)
            .bitcast();
        let down: Floats<S> = run
            .greatest_key(
                #[inline(always)]
                |bits| bits ^ i32::MIN,
            )
            .max(0)
            .bitcast();
        run.refusals.require(up.is_finite() & down.is_finite());
        let extreme = down.simd_gt(up).select(-down, up);
        let scale = run.first_of(extreme, up.simd_eq(down) & up.simd_gt(0.0)) / -half;
        let usable = scale.inverse().is_finite();
        let (inverses, middles) = (*scale.inverse().only(usable), *all(run.simd, half + 0.5).only(usable));
        Self { d: run.refusals.halves(scale), inverses, middles, top: 2.0 * half - 1.0 }
    }

    #[inline(always)]
    pub fn codes<S: Simd>(&self, run: &Run<S, 2>, block: usize) -> [Ints<S>; 2] {
        let (inverse, middle) = (self.inverses[block], self.middles[block]);
        let (first, second) = (run.row(block, 0) * inverse + middle, run.row(block, 1) * inverse + middle);
        [first.at_most(self.top).to_int(), second.at_most(self.top).to_int()]
    }
}

/// Codes from 0 for the least value to `top` for the greatest.
pub struct Shifted {
    pub d: [u16; LANES],
    pub m: [u16; LANES],
    inverses: Row,
    least: Row,
}

impl Shifted {
    #[inline(always)]
    pub fn new<S: Simd>(run: &Run<S, 2>, top: f32) -> Self {
        let (least, greatest) = run.range();
        let (least, scale) = (run.first_of(least, least.simd_eq(0.0)), (greatest - least) / top);
        let inverses = *scale.inverse().only(scale.inverse().is_finite());
        Self { d: run.refusals.halves(scale), m: run.refusals.halves(least), inverses, least: *least }
    }

    #[inline(always)]
    pub fn codes<S: Simd>(&self, run: &Run<S, 2>, block: usize) -> [Ints<S>; 2] {
        let (inverse, least) = (self.inverses[block], self.least[block]);
        let (first, second) = (run.row(block, 0) - least, run.row(block, 1) - least);
        [(first * inverse + 0.5).to_int(), (second * inverse + 0.5).to_int()]
    }
}

/// Levels from `-top` to `top`.
pub struct Symmetric {
    pub d: [u16; LANES],
    /// A bit for each block whose scale has an infinite reciprocal. Its levels are 0.
    pub tiny: u64,
    inverses: Row,
}

impl Symmetric {
    #[inline(always)]
    pub fn new<S: Simd, const ROWS: usize>(run: &Run<S, ROWS>, top: f32) -> Self {
        let scale = run.magnitude() / top;
        let usable = scale.inverse().is_finite();
        Self { d: run.refusals.halves(scale), tiny: (!usable).to_bitmask(), inverses: *scale.inverse().only(usable) }
    }

    /// Ties go away from zero.
    #[inline(always)]
    pub fn levels<S: Simd, const ROWS: usize>(&self, run: &Run<S, ROWS>, block: usize, row: usize) -> Ints<S> {
        let exact = run.row(block, row) * self.inverses[block];
        (exact + all(run.simd, 0.5f32.next_down()).copysign(exact)).to_int()
    }
}

/// The low byte of each lane.
#[inline(always)]
pub fn low_bytes<S: Simd>(lanes: Ints<S>) -> u8x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = lanes.simd.level().as_avx512() {
        return crate::decode::x86::narrow_avx512(avx512, *lanes).simd_into(lanes.simd);
    } else if let Some(avx2) = lanes.simd.level().as_avx2() {
        return crate::decode::x86::narrow_avx2(avx2, *lanes).simd_into(lanes.simd);
    }
    let (first, second) = low_halves(lanes).split();
    first.narrow(second)
}

/// Two rows of four-bit codes, the first in the low nibbles.
#[inline(always)]
pub fn nibbles<S: Simd>([low, high]: [Ints<S>; 2]) -> [u8; 16] {
    *low_bytes(low | (high << 4))
}

/// Writes a little-endian number or an array at a byte offset.
#[inline(always)]
pub fn write<T: bytemuck::Pod>(block: &mut [u8], offset: usize, value: T) {
    block[offset..offset + size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
}
