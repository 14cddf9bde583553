//! Q5_0: five-bit codes around zero, with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 6,
    block_len: 32,
    block_bytes: 22,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 32).with("qs", 4, planes(6, 16)).with("qh", 1, packed(2))],
    formula: "(q - 16) * d",
    big_endian: false,
    decoder: by_block!(decode),
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 22], out: &mut [Row; 2]) {
    let d = half(simd, block, 0);
    let (first, second) = five_bit_codes(simd, block, 2, -16);
    *out = [*(first * d), *(second * d)];
}

/// `q + lowest` for the 32 codes whose high bits are at `offset`, with their nibbles just behind.
#[inline(always)]
pub(super) fn five_bit_codes<S: Simd>(simd: S, block: &[u8], offset: usize, lowest: i8) -> (f32x16<S>, f32x16<S>) {
    let high = fearless_simd::mask8x32::from_bitmask(simd, read::<u32>(block, offset).into());
    let low: i8x32<S> = nibbles(load(simd, block, offset + 4)).bitcast();
    let (first, second) = high.select(low + (lowest + 16), low + lowest).split();
    (floats(first), floats(second))
}
