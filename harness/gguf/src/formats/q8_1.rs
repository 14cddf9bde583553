//! Q8_1: Q8_0 with the sum of its values, which ggml makes for dot products.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 9,
    block_len: 32,
    block_bytes: 36,
    fields: &[
        Field::scale(0),
        Field::new("s", Kind::Unused, 1).with("s", 16, packed(2)),
        Field::new("q", Kind::Code, 32).with("qs", 8, packed(4)),
    ],
    formula: "i8(q) * d",
    decoder: by_block!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 36], out: &mut [Row; 2]) {
    scale_bytes(block, 4, half(simd, block, 0), out);
}
