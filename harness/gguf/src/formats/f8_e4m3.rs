//! F8_E4M3: the OCP eight-bit float. It has no infinities, and only 0x7F and 0xFF are NaN.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 43,
    block_len: 1,
    block_bytes: 1,
    fields: &[Field::float("x", Kind::Value(&E4M3), 0)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    encoder: by_value!(encode),
    ..Format::DEFAULT
};

const E4M3: Float = Float::signed("e4m3", 4, 3, |bits| match bits & 0x7F {
    0x7F => f64::NAN,
    magnitude => 256.0 * (Float::F16.value)(((bits & 0x80) << 8) | (magnitude << 7)),
});

/// With a zero put in front of the exponent, the bits are an f16 that is 256 times too small.
#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 16]) -> Row {
    let (low, high) = load::<S, i8x16<S>>(simd, bytes, 0).widen();
    let small = (low.combine(high).bitcast::<u16x16<S>>() << 7) & 0xBF80;
    // Only a NaN, whose bits are all set, carries into that zero.
    *(halves(small | ((small + 0x80) & 0x4000)) * 256.0)
}

/// What is too large becomes the greatest number.
#[inline(always)]
fn encode<S: Simd>(x: Floats<S>) -> [u8; 16] {
    *low_bytes(small_float(x, 4, 3, 448.0).0)
}
