//! Q4_0: four-bit codes around zero, with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 2,
    block_len: 32,
    block_bytes: 18,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 32).with("qs", 4, planes(2, 16))],
    formula: "(q - 8) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, UsedWithRow, by_run!(round)),
    ..Format::DEFAULT
};

const LEVELS: Levels = Levels::linear(4, -8);

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 18], out: &mut [Row; 2]) {
    let (d, qs) = (half(simd, block, 0), load(simd, block, 2));
    *out = [LEVELS.scaled(codes(qs, 0), d), LEVELS.scaled(codes(qs, 4), d)];
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 2>, out: &mut [[u8; 18]; LANES]) {
    let rule = Centered::new(run, 8.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        write(out, 0, rule.d[block]);
        write(out, 2, nibbles(rule.codes(run, block)));
    }
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 2>) {
    centered::block(batch, 8.0, items);
}
