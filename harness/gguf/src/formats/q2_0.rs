//! Q2_0: two-bit codes from -1 to 2, with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 42,
    block_len: 64,
    block_bytes: 18,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 64).with("qs", 2, packed(2))],
    formula: "(q - 1) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, Ignored),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 18], out: &mut [Row; 4]) {
    let d = half(simd, block, 0);
    for (row, out) in out.iter_mut().enumerate() {
        let q = spread(simd, read(block, 2 + 4 * row), 2, 1);
        *out = *((q - 1).to_float::<f32x16<S>>() * d);
    }
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, q]: Items<S, 2>) {
    let scale = nearest::symmetric(batch.values, 1.0, 1, q);
    batch.store_half(scale, d);
    // Where the reciprocal is infinite, ggml's codes are -1 here and not 0.
    let usable = scale.inverse().is_finite();
    if !usable.all_true() {
        for q in q {
            *q = int_if(usable, *q);
        }
    }
}
