//! TQ2_0: ternary values in two bits each, with one scale.

use super::prelude::*;
use super::q2_k::each_two_bit_row;

pub(super) static FORMAT: Format = Format {
    id: 35,
    block_len: 256,
    block_bytes: 66,
    fields: &[Field::new("q", Kind::Code, 256).with("qs", 2, planes(0, 32)), Field::scale(64)],
    formula: "(q - 1) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, Ignored),
    ..Format::DEFAULT
};

const LEVELS: Levels = Levels::linear(2, -1);

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 66], out: &mut [Row; 16]) {
    let d = half(simd, block, 64);
    each_two_bit_row(
        simd,
        block,
        0,
        #[inline(always)]
        |row, qs, shift| out[row] = LEVELS.scaled(qs, shift, d),
    );
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [q, d]: Items<S, 2>) {
    batch.store_half(nearest::symmetric(batch.values, 1.0, 1, q), d);
}
