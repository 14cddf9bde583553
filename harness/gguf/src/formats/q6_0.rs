//! Q6_0: six-bit codes around zero, with one scale. Iwan Kawrakow's, from ik_llama.cpp.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 133,
    block_len: 32,
    block_bytes: 26,
    fields: &[
        Field::scale(0),
        Field::new("q", Kind::Code, 32).with("qs", 4, planes(10, 16)).with("qh", 2, at(high_bits)),
    ],
    formula: "(q - 32) * d",
    decoder: by_block!(decode),
    reference: Some("ik_llama.cpp"),
    ..Format::DEFAULT
};

/// Each nibble of `qh` has the high bits of the two codes in a byte of `qs`.
fn high_bits(q: usize) -> usize {
    8 * (2 + q % 8) + q / 8 % 2 * 4 + q / 16 * 2
}

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 26], out: &mut [Row; 2]) {
    let (d, qs) = (half(simd, block, 0), load::<S, u64x2<S>>(simd, block, 10));
    let qh = u64x2::splat(simd, read(block, 2)) >> u64x2::load_array(simd, [0, 4]);
    for (out, (low, high)) in out.iter_mut().zip([(qs, qh << 4), (qs >> 4, qh << 2)]) {
        let q: i8x16<S> = ((low & 0x0F0F_0F0F_0F0F_0F0F) | (high & 0x3030_3030_3030_3030)).bitcast();
        *out = *(floats(q - 32) * d);
    }
}
