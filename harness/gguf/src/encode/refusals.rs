//! Which of sixteen blocks cannot be stored.

use std::cell::Cell;

use super::lanes::*;
use crate::decode::lanes::*;

/// A bit for each block.
#[derive(Default)]
pub struct Refusals(Cell<u64>);

impl Refusals {
    /// Refuses the blocks for which something does not hold.
    #[inline(always)]
    pub fn require<S: Simd>(&self, holds: Mask<S>) {
        self.0.set(self.0.get() | (!holds).to_bitmask());
    }

    /// Refuses the blocks in which a search has overflowed.
    #[inline(always)]
    pub fn require_finite<S: Simd>(&self, sums: &[Floats<S>]) {
        self.require(magnitude(sums).is_finite());
    }

    /// The bits and the values of scales as f16. A block is refused if its scale is not finite then.
    #[inline(always)]
    pub fn half<S: Simd>(&self, scales: Floats<S>) -> (Ints<S>, Floats<S>) {
        let (bits, values) = to_half(scales);
        self.require(values.abs().simd_lt(65536.0));
        (bits, values)
    }

    /// The bits alone.
    #[inline(always)]
    pub fn halves<S: Simd>(&self, scales: Floats<S>) -> [u16; LANES] {
        *low_halves(self.half(scales).0)
    }

    /// Fails with the first that was refused.
    pub fn check(&self) -> Result<(), usize> {
        set_bits(self.0.get() as u32).next().map_or(Ok(()), Err)
    }
}
