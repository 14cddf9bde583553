//! F16: IEEE 754 half precision.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 1,
    block_len: 1,
    block_bytes: 2,
    fields: &[Field::float("x", Kind::Value(&Float::F16), 0)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    encoder: by_value!(encode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 32]) -> Row {
    *halves(load(simd, bytes, 0))
}

#[inline(always)]
fn encode<S: Simd>(x: Floats<S>) -> [u16; 16] {
    *low_halves(to_half(x).0)
}
