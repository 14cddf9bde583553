//! I64: signed 64-bit integers.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 27,
    block_len: 1,
    block_bytes: 8,
    fields: &[Field::integer(64)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 128]) -> Row {
    long_floats(simd, read(bytes, 0))
}
