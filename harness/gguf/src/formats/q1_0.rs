//! Q1_0: one sign bit a value.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 41,
    block_len: 128,
    block_bytes: 18,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 128).with("qs", 1, packed(2))],
    formula: "d * (2 * q - 1)",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 18], out: &mut [Row; 8]) {
    let d = half(simd, block, 0);
    for (row, out) in out.iter_mut().enumerate() {
        let positive = fearless_simd::mask32x16::from_bitmask(simd, read::<u16>(block, 2 + 2 * row).into());
        *out = *positive.select(d, -d);
    }
}
