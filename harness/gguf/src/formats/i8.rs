//! I8: signed bytes.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 24,
    block_len: 1,
    block_bytes: 1,
    fields: &[Field::integer(8)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 16]) -> Row {
    *floats(load(simd, bytes, 0))
}
