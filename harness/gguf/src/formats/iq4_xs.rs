//! IQ4_XS: IQ4_NL's codes in 8 sub-blocks, each with a six-bit scale.

use super::iq4_nl::{LADDER, LEVELS};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 23,
    block_len: 256,
    block_bytes: 136,
    fields: &[
        Field::scale(0),
        Field::new("sc", Kind::SubScale, 8).with("scales_l", 4, packed(4)).with("scales_h", 2, packed(2)),
        Field::new("q", Kind::Code, 256).with("qs", 4, planes(8, 16)),
    ],
    formula: "(d * (sc - 32)) * kvalues_iq4nl[q]",
    codebooks: &[codebook!("kvalues_iq4nl", 1)],
    big_endian: BigEndian::WideItemsAnd(2..4),
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 136]) -> Row {
    let low = spread(simd, read(block, 4), 4, 2);
    let high = spread(simd, read::<u16>(block, 2).into(), 2, 2);
    *(half(simd, block, 0) * ((low | (high << 4)) - 32).to_float::<f32x16<S>>())
}

#[inline(always)]
fn decode<S: Simd>(simd: S, scales: &Row, block: &[u8; 136], out: &mut [Row; 16]) {
    for (sub, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
        *out = LEVELS.nibbles_scaled(load(simd, block, 8 + 16 * sub), f32x16::splat(simd, scales[2 * sub]));
    }
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, sc, q]: Items<S, 3>) {
    let scales = &LADDER.search(batch)[..8];
    batch.refusals.require_finite(scales);
    let unit = -extreme(scales) / 32.0;
    batch.store_half(unit, d);
    for (sub, (x, q)) in batch.values.chunks_exact(32).zip(q.chunks_exact_mut(32)).enumerate() {
        // The codes are for the unit before it was rounded.
        let multiple = (unit.inverse() * scales[sub]).nearest(-32.0, 31.0);
        sc[sub] = (multiple + 32.0).to_int();
        LADDER.choose(x, unit * multiple, q);
    }
}
