//! Q6_K: six-bit codes in 16 sub-blocks, each with a signed byte for a scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 14,
    block_len: 256,
    block_bytes: 210,
    fields: &[
        Field::new("q", Kind::Code, 256).with("ql", 4, planes(0, 64)).with("qh", 2, planes(128, 32)),
        Field::new("sc", Kind::SubScale, 16).with("scales", 8, packed(192)),
        Field::scale(208),
    ],
    formula: "(d * i8(sc)) * (q - 32)",
    big_endian: BigEndian::WideItems,
    decoder: in_two_steps!(unpack, scale_rows),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 210]) -> Scaled {
    let mut codes = [[0; 64]; 4];
    unroll!(quarter in 4 => {
        let (half, plane) = (quarter / 2, quarter % 2);
        let low = (load::<S, u32x16<S>>(simd, block, half * 64) >> (4 * plane as u32)) & 0x0F0F_0F0F;
        codes[quarter] = *(join(low, 4, two_planes(simd, block, 128 + half * 32, 2, plane)) - 32);
    });
    (codes, *(half(simd, block, 208) * floats(load(simd, block, 192))))
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [q, sc, d]: Items<S, 3>) {
    let weights = batch.importance.map_or(Weights::Squares(all(batch.simd, 0.0)), Weights::Given);
    let (scales, _) = centered::search(batch.values, 16, &weights, 32.0, q);
    batch.refusals.require_finite(&scales);
    let extreme = extreme(&scales);
    let live = extreme.abs().simd_ge(NEGLIGIBLE);
    let unit = sub_scales::by_extreme(&scales, extreme, 128.0, sc).only(live);
    sub_scales::choose_centered(batch.values, batch.store_half(unit, d), sc, 0, 32.0, q);
    if !live.all_true() {
        for item in q.iter_mut().chain(sc) {
            *item = int_if(live, *item);
        }
    }
}
