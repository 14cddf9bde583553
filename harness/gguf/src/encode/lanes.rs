//! What quantizers add to the kernels' vocabulary. A lane is a block, and every step gives the same bits at every
//! level, for NaN and zeros of either sign too.

use fearless_simd::{f32x8, mask32x16};

use crate::decode::lanes::*;
#[cfg(target_arch = "x86_64")]
use crate::decode::x86;

/// Blocks that are quantized side by side.
pub const LANES: usize = 16;

/// A float of each block.
pub type Floats<S> = f32x16<S>;
/// An integer of each block.
pub type Ints<S> = i32x16<S>;
/// A truth about each block.
pub type Mask<S> = mask32x16<S>;
/// The items of a format's fields, in the order of its description. Bits beyond an item's width are ignored.
pub type Items<'a, S, const FIELDS: usize> = [&'a mut [Ints<S>]; FIELDS];

/// The body of an `#[inline(never)]` function, compiled with the level's instructions. Searches are such functions,
/// so that each is compiled once however many formats use it.
macro_rules! vectorized {
    ($simd:expr, $body:block) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}

pub(crate) use vectorized;

/// Adding this leaves a small number's nearest integer in the low bits.
const ROUNDER: f32 = (3 << 22) as f32;

/// A number in every lane.
#[inline(always)]
pub fn all<S: Simd>(simd: S, value: f32) -> Floats<S> {
    Floats::splat(simd, value)
}

/// Steps on a float of each block.
pub trait Steps<S: Simd>: Copy {
    /// `self` if it is greater, else `floor`.
    fn at_least(self, floor: impl SimdInto<Self, S>) -> Self;
    /// `self` if it is less, else `ceiling`.
    fn at_most(self, ceiling: impl SimdInto<Self, S>) -> Self;
    /// The nearest integer, with ties to even, of a number under 2^22.
    fn rounded(self) -> Self;
    /// The same in a range. NaN gives the lowest.
    fn nearest(self, lowest: f32, highest: f32) -> Self;
    /// The same from 0, for a result of arithmetic.
    fn nearest_up_to(self, highest: f32) -> Self;
    /// The low byte of the nearest integer, which is what ggml keeps of a negative one.
    fn nearest_byte(self) -> Ints<S>;
    /// `self` where `keep` holds, else zero.
    fn only(self, keep: Mask<S>) -> Self;
    /// The reciprocal, except that zero stays zero.
    fn inverse(self) -> Self;
}

impl<S: Simd> Steps<S> for Floats<S> {
    #[inline(always)]
    fn at_least(self, floor: impl SimdInto<Self, S>) -> Self {
        let floor = floor.simd_into(self.simd);
        if is_x86(self.simd) { self.max(floor) } else { self.simd_gt(floor).select(self, floor) }
    }

    #[inline(always)]
    fn at_most(self, ceiling: impl SimdInto<Self, S>) -> Self {
        let ceiling = ceiling.simd_into(self.simd);
        if is_x86(self.simd) { self.min(ceiling) } else { self.simd_lt(ceiling).select(self, ceiling) }
    }

    #[inline(always)]
    fn rounded(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if self.simd.level().as_sse4_2().is_none() {
            return (self + ROUNDER - ROUNDER).copysign(self);
        }
        self.round_ties_even()
    }

    #[inline(always)]
    fn nearest(self, lowest: f32, highest: f32) -> Self {
        self.at_least(lowest).at_most(highest).rounded()
    }

    #[inline(always)]
    fn nearest_up_to(self, highest: f32) -> Self {
        // Integer comparisons leave the multipliers free. The NaN that x86 makes is negative, so it gives 0 here too.
        #[cfg(target_arch = "x86_64")]
        if self.simd.level().as_avx2().is_some() {
            return self.bitcast::<Ints<S>>().max(0).min(highest.to_bits().cast_signed()).bitcast::<Self>().rounded();
        }
        self.nearest(0.0, highest)
    }

    #[inline(always)]
    fn nearest_byte(self) -> Ints<S> {
        (self + ROUNDER).bitcast::<Ints<S>>() & 0xFF
    }

    #[inline(always)]
    fn only(self, keep: Mask<S>) -> Self {
        keep.select(self, all(self.simd, 0.0))
    }

    #[inline(always)]
    fn inverse(self) -> Self {
        self.recip().only(!self.simd_eq(0.0))
    }
}

/// x86's minimum and maximum give their second operand unless the first wins, which is the rule that is wanted.
#[inline(always)]
fn is_x86<S: Simd>(simd: S) -> bool {
    cfg!(target_arch = "x86_64") && !simd.level().is_fallback()
}

/// `value` where `keep` holds, else zero.
#[inline(always)]
pub fn int_if<S: Simd>(keep: Mask<S>, value: impl SimdInto<Ints<S>, S>) -> Ints<S> {
    keep.select(value.simd_into(keep.token()), Ints::splat(keep.token(), 0))
}

/// The entries of a table of 4, 8 or 16 that the low bits of each index name.
#[inline(always)]
pub fn pick<S: Simd, const N: usize>(table: &[f32; N], indices: Ints<S>) -> Floats<S> {
    let simd = indices.simd;
    let repeated = match N {
        4 => Floats::block_splat(f32x4::from_slice(simd, table)),
        8 => f32x8::from_slice(simd, table).combine(f32x8::from_slice(simd, table)),
        _ => Floats::from_slice(simd, table),
    };
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::pick_avx512(avx512, *repeated, *indices).simd_into(simd);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return x86::pick_avx2::<N>(avx2, *repeated, *indices).simd_into(simd);
    }
    if cfg!(target_arch = "aarch64") {
        return repeated.swizzle_dyn(((indices & 0xF) * 0x0404_0404 + 0x0302_0100).bitcast::<u8x64<S>>());
    }
    Floats::from_fn(simd, |lane| table[indices[lane] as usize % N])
}

/// The sum, in order.
#[inline(always)]
pub fn sum<S: Simd>(x: &[Floats<S>]) -> Floats<S> {
    let mut sum = all(x[0].simd, 0.0);
    for &x in x {
        sum += x;
    }
    sum
}

/// The sum of the squares, in order.
#[inline(always)]
pub fn sum_of_squares<S: Simd>(x: &[Floats<S>]) -> Floats<S> {
    let mut sum = all(x[0].simd, 0.0);
    for &x in x {
        sum += x * x;
    }
    sum
}

/// The least value and the greatest. Of equals, the first counts.
#[inline(always)]
pub fn range<S: Simd>(x: &[Floats<S>]) -> (Floats<S>, Floats<S>) {
    let (mut least, mut greatest) = (x[0], x[0]);
    for &x in x {
        (least, greatest) = (x.at_most(least), x.at_least(greatest));
    }
    (least, greatest)
}

/// The greatest value, or zero if none is positive.
#[inline(always)]
pub fn greatest<S: Simd>(x: &[Floats<S>]) -> Floats<S> {
    range(x).1.at_least(0.0)
}

/// The first value of the greatest magnitude, or +0.
#[inline(always)]
pub fn extreme<S: Simd>(x: &[Floats<S>]) -> Floats<S> {
    let (mut extreme, mut magnitude) = (all(x[0].simd, 0.0), all(x[0].simd, 0.0));
    for &x in x {
        extreme = x.abs().simd_gt(magnitude).select(x, extreme);
        magnitude = x.abs().at_least(magnitude);
    }
    extreme
}

/// The greatest magnitude.
#[inline(always)]
pub fn magnitude<S: Simd>(x: &[Floats<S>]) -> Floats<S> {
    let mut magnitude = Ints::splat(x[0].simd, 0);
    for &x in x {
        magnitude = magnitude.max(x.abs().bitcast::<Ints<S>>());
    }
    magnitude.bitcast()
}

/// The bits and the value of the nearest small float, with ties to even. Magnitudes past `limit`, and NaN, become it.
#[inline(always)]
pub fn small_float<S: Simd>(x: Floats<S>, exponent_bits: u32, mantissa_bits: u32, limit: f32) -> (Ints<S>, Floats<S>) {
    let least_exponent = 127 + 2 - (1 << (exponent_bits - 1));
    let magnitude = x.abs().at_most(limit);
    let exponent = (magnitude.bitcast::<Ints<S>>() >> 23).max(least_exponent);
    // The last place of this power of two is the small float's, so adding it does the rounding.
    let rounder = (exponent + (23 - mantissa_bits).cast_signed()) << 23;
    let rounded = magnitude + rounder.bitcast::<Floats<S>>();
    let unsigned = rounded.bitcast::<Ints<S>>() - rounder + ((exponent - least_exponent) << mantissa_bits);
    let sign = (x.bitcast::<Ints<S>>() >> 31) & (1 << (exponent_bits + mantissa_bits));
    (unsigned | sign, (rounded - rounder.bitcast::<Floats<S>>()).copysign(x))
}

/// [`small_float`] for f16, whose bits for 65,536 are infinity.
#[inline(always)]
pub fn to_half<S: Simd>(x: Floats<S>) -> (Ints<S>, Floats<S>) {
    small_float(x, 5, 10, 65536.0)
}

/// The low 16 bits of each lane.
#[inline(always)]
pub fn low_halves<S: Simd>(lanes: Ints<S>) -> u16x16<S> {
    let (first, second) = lanes.bitcast::<u32x16<S>>().split();
    first.narrow(second)
}

/// The places of the bits that are set, rising.
#[inline(always)]
pub fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}
