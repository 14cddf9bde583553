//! F32: IEEE 754 single precision.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 0,
    block_len: 1,
    block_bytes: 4,
    fields: &[Field::float("x", Kind::Value(&Float::F32), 0)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    encoder: by_value!(encode),
    ..Format::DEFAULT
};

/// Not `memcpy`, which on Zen 3 is many times slower at some distances between input and output.
#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 64]) -> Row {
    *load::<S, f32x16<S>>(simd, bytes, 0)
}

#[inline(always)]
fn encode<S: Simd>(x: Floats<S>) -> Row {
    *x
}
