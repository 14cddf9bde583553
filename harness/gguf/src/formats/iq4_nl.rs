//! IQ4_NL: four-bit codes into a non-linear codebook, with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 20,
    block_len: 32,
    block_bytes: 18,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 32).with("qs", 4, planes(2, 16))],
    formula: "d * kvalues_iq4nl[q]",
    codebooks: &[codebook!("kvalues_iq4nl", 1)],
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

pub(super) const LEVELS: Codebook = Codebook::new(include_bytes!("codebooks/kvalues_iq4nl.bin"));

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 18], out: &mut [Row; 2]) {
    *out = LEVELS.nibbles_scaled(load(simd, block, 2), half(simd, block, 0));
}

pub(super) static LADDER: Ladder = Ladder::new(LEVELS.floats, -94.5, 13.8);

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, q]: Items<S, 2>) {
    let scale = LADDER.search(batch)[0];
    batch.store_half(scale, d);
    LADDER.choose(batch.values, scale, q);
}
