//! Q5_K: Q4_K with a fifth bit for each code.

use super::prelude::*;
use super::q4_k::{SUB_MINS, SUB_SCALES, saturate, scales_and_offsets};

pub(super) static FORMAT: Format = Format {
    id: 13,
    block_len: 256,
    block_bytes: 176,
    fields: &[
        Field::scale(0),
        Field::min("dmin", 2),
        SUB_SCALES,
        SUB_MINS,
        Field::new("q", Kind::Code, 256).with("qs", 4, planes(48, 32)).with("qh", 1, planes(16, 32)),
    ],
    formula: "(d * sc) * q - dmin * m",
    big_endian: BigEndian::WideItems,
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 176]) -> Scaled {
    let mut codes = [[0; 64]; 4];
    unroll!(quarter in 4 => {
        let low = two_planes(simd, block, 48 + quarter * 32, 4, 0);
        codes[quarter] = *join(low, 4, two_planes(simd, block, 16, 1, quarter));
    });
    (codes, scales_and_offsets(simd, block))
}

#[inline(always)]
fn decode<S: Simd>(simd: S, (codes, factors): &Scaled, _: &[u8; 176], out: &mut [Row; 16]) {
    let codes = codes.as_flattened().as_chunks().0;
    unroll!(row in 16 => {
        let (scale, offset) = (f32x16::splat(simd, factors[row / 2]), f32x16::splat(simd, factors[8 + row / 2]));
        out[row] = affine(floats(i8x16::load_array(simd, codes[row])), scale, offset);
    });
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 5>) {
    let plain = (Weights::RaisedMagnitudes, Trials { first: -0.5, step: 0.1, count: 16, squared: true });
    WithMins { top: 31.0, sub_top: 63.0, spread: 2.0, plain, narrow: saturate }.encode(batch, items);
}
