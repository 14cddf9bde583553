//! Q8_0: signed bytes with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 8,
    block_len: 32,
    block_bytes: 34,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 32).with("qs", 8, packed(2))],
    formula: "i8(q) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, Ignored),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 34], out: &mut [Row; 2]) {
    scale_bytes(block, 2, half(simd, block, 0), out);
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, q]: Items<S, 2>) {
    batch.store_half(nearest::symmetric(batch.values, 127.0, 0, q), d);
}
