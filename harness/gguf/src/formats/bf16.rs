//! BF16: the upper half of an f32.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 30,
    block_len: 1,
    block_bytes: 2,
    fields: &[Field::float("x", Kind::Value(&BF16), 0)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: by_row!(decode),
    encoder: by_value!(encode),
    ..Format::DEFAULT
};

const BF16: Float = Float::signed("bf16", 8, 7, |bits| f32::from_bits((bits as u32) << 16).into());

#[inline(always)]
fn decode<S: Simd>(simd: S, bytes: &[u8; 32]) -> Row {
    *(widen_words(load(simd, bytes, 0)) << 16).bitcast::<f32x16<S>>()
}

/// To nearest, with ties to even.
#[inline(always)]
fn encode<S: Simd>(x: Floats<S>) -> [u16; 16] {
    let bits: Ints<S> = x.bitcast();
    *low_halves((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)
}
