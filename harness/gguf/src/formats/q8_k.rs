//! Q8_K: signed bytes with an f32 scale and sums, which ggml makes for dot products.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 15,
    block_len: 256,
    block_bytes: 292,
    fields: &[
        Field::float("d", Kind::Scale(&Float::F32), 0),
        Field::new("q", Kind::Code, 256).with("qs", 8, packed(4)),
        Field::new("bsums", Kind::Unused, 16).with("bsums", 16, packed(260)),
    ],
    formula: "d * i8(q)",
    decoder: by_block!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 292], out: &mut [Row; 16]) {
    scale_bytes(block, 4, f32x16::splat(simd, read(block, 0)), out);
}
