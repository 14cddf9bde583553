//! Q4_1: four-bit codes, with a scale and a min.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 3,
    block_len: 32,
    block_bytes: 20,
    fields: &[Field::scale(0), Field::min("m", 2), Field::new("q", Kind::Code, 32).with("qs", 4, planes(4, 16))],
    formula: "q * d + m",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, UsedWithRow, by_run!(round)),
    ..Format::DEFAULT
};

const LEVELS: Levels = Levels::linear(4, 0);

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 20], out: &mut [Row; 2]) {
    let (d, m, qs) = (half(simd, block, 0), half(simd, block, 2), load(simd, block, 4));
    *out = [LEVELS.shifted(codes(qs, 0), d, m), LEVELS.shifted(codes(qs, 4), d, m)];
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 2>, out: &mut [[u8; 20]; LANES]) {
    let rule = Shifted::new(run, 15.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        write(out, 0, [rule.d[block], rule.m[block]]);
        write(out, 4, nibbles(rule.codes(run, block)));
    }
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 3>) {
    shifted::block(batch, 15.0, items);
}
