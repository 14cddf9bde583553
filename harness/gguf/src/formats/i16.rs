//! I16: signed 16-bit integers.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 25,
    block_len: 1,
    block_bytes: 2,
    fields: &[Field::integer(16)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 32]) -> Row {
    *widen_words(load(simd, bytes, 0)).to_float::<f32x16<S>>()
}
