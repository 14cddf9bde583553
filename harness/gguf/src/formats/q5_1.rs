//! Q5_1: five-bit codes, with a scale and a min.

use super::prelude::*;
use super::q5_0::{five_bit_codes, write_five_bit_codes};

pub(super) static FORMAT: Format = Format {
    id: 7,
    block_len: 32,
    block_bytes: 24,
    fields: &[
        Field::scale(0),
        Field::min("m", 2),
        Field::new("q", Kind::Code, 32).with("qs", 4, planes(8, 16)).with("qh", 1, packed(4)),
    ],
    formula: "q * d + m",
    big_endian: BigEndian::WideItemsAnd(4..8),
    decoder: by_block!(decode),
    encoder: by_batch!(encode, UsedWithRow, by_run!(round)),
    ..Format::DEFAULT
};

const LEVELS: Levels = Levels::linear(5, 0);

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 24], out: &mut [Row; 2]) {
    let (d, m) = (half(simd, block, 0), half(simd, block, 2));
    let [first, second] = five_bit_codes(simd, block, 4);
    *out = [LEVELS.shifted(first, d, m), LEVELS.shifted(second, d, m)];
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 2>, out: &mut [[u8; 24]; LANES]) {
    let rule = Shifted::new(run, 31.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        write(out, 0, [rule.d[block], rule.m[block]]);
        write_five_bit_codes(out, 4, rule.codes(run, block));
    }
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 3>) {
    shifted::block(batch, 31.0, items);
}
