//! F64: IEEE 754 double precision.

use fearless_simd::f64x8;

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 28,
    block_len: 1,
    block_bytes: 8,
    fields: &[Field::float("x", Kind::Value(&Float::signed("f64", 11, 52, f64::from_bits)), 0)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 128]) -> Row {
    *load::<S, f64x8<S>>(simd, bytes, 0).narrow(load::<S, f64x8<S>>(simd, bytes, 64))
}
