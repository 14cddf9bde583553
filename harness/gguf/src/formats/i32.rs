//! I32: signed 32-bit integers.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 26,
    block_len: 1,
    block_bytes: 4,
    fields: &[Field::integer(32)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 64]) -> Row {
    *load::<S, i32x16<S>>(simd, bytes, 0).to_float::<f32x16<S>>()
}
