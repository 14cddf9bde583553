//! The vocabulary that kernels are written in. Only here and in `levels` does the instruction set show.
//!
//! Everything is `#[inline(always)]`: a function left out of line is compiled without the level's instructions.

pub(crate) use fearless_simd::prelude::*;
pub(crate) use fearless_simd::{
    f32x4, f32x16, i8x16, i8x64, i16x16, i32x16, u8x16, u8x32, u8x64, u16x16, u16x32, u32x4, u32x8, u32x16, u64x2,
};

#[cfg(target_arch = "x86_64")]
use super::x86;

/// Sixteen values: what kernels produce at a time.
pub type Row = [f32; 16];

/// Repeats a statement for `0..4` or `0..16`, so that offsets and shifts computed from the index are constants.
macro_rules! unroll {
    ($index:ident in 4 => $body:expr) => { unroll!($index in [0 1 2 3] $body) };
    ($index:ident in 16 => $body:expr) => { unroll!($index in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15] $body) };
    ($index:ident in [$($value:literal)*] $body:expr) => { $({ let $index: usize = $value; $body; })* };
}

/// `std::array::from_fn` for constants, with numbers or arrays of them for items.
macro_rules! table {
    (|$index:ident| $item:expr) => {{
        let mut table = $crate::decode::lanes::zeros();
        let mut $index = 0;
        while $index < table.len() {
            table[$index] = $item;
            $index += 1;
        }
        table
    }};
}

pub(crate) use {table, unroll};

/// An array of zeros whose type is inferred.
pub const fn zeros<T: bytemuck::Zeroable, const N: usize>() -> [T; N] {
    bytemuck::zeroed()
}

/// Reads a little-endian number or an array at a byte offset.
#[inline(always)]
pub fn read<T: bytemuck::Pod>(block: &[u8], offset: usize) -> T {
    // `pod_read_unaligned` goes through a `Result`, which makes the compiler gather a vector byte by byte.
    let mut value = T::zeroed();
    bytemuck::bytes_of_mut(&mut value).copy_from_slice(&block[offset..offset + size_of::<T>()]);
    value
}

/// Reads a vector at a byte offset.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S, Array: bytemuck::Pod>>(simd: S, block: &[u8], offset: usize) -> V {
    V::load_array(simd, read(block, offset))
}

/// Keeps a vector in memory, where taking one lane of it is a plain load. As an array it would not be aligned.
#[inline(always)]
pub fn in_memory<T: ?Sized>(array: &T) -> &T {
    std::hint::black_box(array)
}

/// Sixteen f16 as floats.
#[inline(always)]
pub fn halves<S: Simd>(halves: u16x16<S>) -> f32x16<S> {
    let simd = halves.simd;
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::halves_avx512(avx512, *halves).simd_into(simd);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return x86::halves_avx2(avx2, *halves).simd_into(simd);
    }
    let (low, high) = halves.widen();
    let bits: i32x16<S> = low.combine(high).bitcast();
    let magnitude = bits & 0x7FFF;
    let subnormal = magnitude.to_float::<f32x16<S>>() * (1.0 / (1 << 24) as f32);
    let rebias = magnitude.simd_ge(0x7C00).select(i32x16::splat(simd, 255 - 31), i32x16::splat(simd, 127 - 15));
    let unsigned = magnitude.simd_lt(0x400).select(subnormal.bitcast(), (magnitude << 13) + (rebias << 23));
    (unsigned | ((bits ^ magnitude) << 16)).bitcast()
}

/// The f16 at a byte offset, in every lane.
#[inline(always)]
pub fn half<S: Simd>(simd: S, block: &[u8], offset: usize) -> f32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_none() {
        // With no instruction for it, one number is converted faster alone.
        return f32x16::splat(simd, half::f16::from_bits(read(block, offset)).to_f32_const());
    }
    halves(u16x16::splat(simd, read(block, offset)))
}

/// Sixteen signed bytes as integers.
#[inline(always)]
fn widen<S: Simd>(bytes: i8x16<S>) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = bytes.simd.level().as_avx512() {
        return x86::widen_avx512(avx512, *bytes).simd_into(bytes.simd);
    } else if let Some(avx2) = bytes.simd.level().as_avx2() {
        return x86::widen_avx2(avx2, *bytes).simd_into(bytes.simd);
    } else if let Some(sse4) = bytes.simd.level().as_sse4_2() {
        return x86::widen_sse4(sse4, *bytes).simd_into(bytes.simd);
    }
    let (low, high) = bytes.widen();
    let (low, high) = low.combine(high).widen();
    low.combine(high)
}

/// Sixteen bytes as integers, less their lowest `shift` bits. Widening comes first, so that it is done once for
/// all the codes that share a byte.
#[inline(always)]
pub fn codes<S: Simd>(bytes: u8x16<S>, shift: u32) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if bytes.simd.level().as_sse4_2().is_some() {
        return (widen(bytes.bitcast()) & 0xFF) >> shift;
    }
    let (low, high) = bytes.widen();
    let (low, high) = low.combine(high).widen();
    low.combine(high).bitcast::<i32x16<S>>() >> shift
}

/// Sixteen signed bytes as floats.
#[inline(always)]
pub fn floats<S: Simd>(bytes: i8x16<S>) -> f32x16<S> {
    widen(bytes).to_float()
}

/// `levels * scale + offset`. The product must be exact, so that the sum is the same whether or not it is fused.
#[inline(always)]
pub fn affine<S: Simd>(levels: f32x16<S>, scale: f32x16<S>, offset: f32x16<S>) -> Row {
    *levels.mul_add(scale, offset)
}

/// A word's items of `bits` bits, each in `copies` lanes running.
#[inline(always)]
pub fn spread<S: Simd>(simd: S, word: i32, bits: usize, copies: usize) -> i32x16<S> {
    (i32x16::splat(simd, word) >> i32x16::from_fn(simd, |lane| (lane / copies * bits) as i32)) & ((1 << bits) - 1)
}

/// Sixteen bits of a word from the `first` on, each alone at bit `to` of its lane. All must move the same way.
#[inline(always)]
pub fn bit_lanes<S: Simd>(simd: S, word: u32, first: usize, to: usize) -> u32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_none() {
        // SSE cannot shift each lane by a count of its own.
        static MASKS: [[i32; 8]; 256] = table!(|byte| table!(|bit| -((byte >> bit & 1) as i32)));
        let masks = ((word >> first) as u16).to_le_bytes().map(|byte| MASKS[usize::from(byte)]);
        return load::<S, u32x16<S>>(simd, bytemuck::bytes_of(&masks), 0) & (1 << to);
    }
    let (word, distances) = (u32x16::splat(simd, word), u32x16::from_fn(simd, |lane| to.abs_diff(first + lane) as u32));
    (if to > first { word << distances } else { word >> distances }) & (1 << to)
}

/// A word's sixteen items of two bits, in the low bits of each lane.
#[inline(always)]
pub fn bit_pairs<S: Simd>(simd: S, word: i32) -> i32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_none() {
        static ITEMS: [[i32; 4]; 256] = table!(|byte| table!(|item| (byte >> (2 * item) & 3) as i32));
        return load(simd, bytemuck::bytes_of(&word.to_le_bytes().map(|byte| ITEMS[usize::from(byte)])), 0);
    }
    i32x16::splat(simd, word) >> i32x16::from_fn(simd, |lane| 2 * lane as i32)
}

/// 64 items of `bits` bits, one to a byte, from the `pair`th two planes of the 32 bytes at `offset`.
#[inline(always)]
pub fn two_planes<S: Simd>(simd: S, block: &[u8], offset: usize, bits: usize, pair: usize) -> u32x16<S> {
    let words: u32x8<S> = load(simd, block, offset);
    let first = u32x8::splat(simd, (2 * pair * bits) as u32);
    let shifted: u32x16<S> = words.combine(words) >> first.combine(first + bits as u32);
    shifted & (0x0101_0101 * ((1 << bits) - 1))
}

/// 64 codes from their low `bits` and their higher ones.
#[inline(always)]
pub fn join<S: Simd>(low: u32x16<S>, bits: u32, high: u32x16<S>) -> i8x64<S> {
    (low | (high << bits)).bitcast()
}

/// Signed bytes from `offset` on, times one scale.
#[inline(always)]
pub fn scale_bytes<S: Simd>(block: &[u8], offset: usize, scale: f32x16<S>, out: &mut [Row]) {
    for (row, out) in out.iter_mut().enumerate() {
        *out = *(floats(load(scale.simd, block, offset + 16 * row)) * scale);
    }
}

/// Sixteen 16-bit integers as 32-bit ones.
#[inline(always)]
pub fn widen_words<S: Simd>(words: i16x16<S>) -> i32x16<S> {
    let (low, high) = words.widen();
    low.combine(high)
}

/// Sixteen 64-bit integers, each rounded once.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn long_floats<S: Simd>(simd: S, integers: [i64; 16]) -> Row {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::long_floats_avx512(avx512, integers);
    }
    integers.map(|integer| integer as f32)
}
