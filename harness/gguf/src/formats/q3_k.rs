//! Q3_K: three-bit codes in 16 sub-blocks, each with a six-bit scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 11,
    block_len: 256,
    block_bytes: 110,
    fields: &[
        Field::new("q", Kind::Code, 256).with("qs", 2, planes(32, 32)).with("hmask", 1, planes(0, 32)),
        Field::new("sc", Kind::SubScale, 16).with("scales", 4, planes(96, 8)).with("scales", 2, planes(104, 4)),
        Field::scale(108),
    ],
    formula: "(d * (sc - 32)) * (q - 4)",
    big_endian: BigEndian::WideItems,
    decoder: in_two_steps!(unpack, scale_rows),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 110]) -> Scaled {
    let [first, second, high]: [u32; 3] = read(block, 96);
    let low = u32x4::load_array(simd, [first, second, first, second]) >> u32x4::load_array(simd, [0, 0, 4, 4]);
    let high = u32x4::splat(simd, high) >> u32x4::load_array(simd, [0, 2, 4, 6]);
    let sc: i8x16<S> = ((low & 0x0F0F_0F0F) | ((high & 0x0303_0303) << 4)).bitcast();

    let mut codes = [[0; 64]; 4];
    unroll!(quarter in 4 => {
        let low = two_planes(simd, block, 32 + quarter / 2 * 32, 2, quarter % 2);
        codes[quarter] = *(join(low, 2, two_planes(simd, block, 0, 1, quarter)) - 4);
    });
    (codes, *(half(simd, block, 108) * floats(sc - 32)))
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [q, sc, d]: Items<S, 3>) {
    let unit = if batch.importance.is_some() {
        let (scales, totals) = centered::search(batch.values, 16, &Weights::of(batch, 2.0), 4.0, q);
        batch.refusals.require_finite(&scales);
        centered::search(&scales, 16, &Weights::Given(&totals), 32.0, sc).0[0]
    } else {
        let scales = polish::centered(batch.values, 16, 4.0, q);
        batch.refusals.require_finite(&scales);
        let extreme = extreme(&scales);
        let (unit, live) = (sub_scales::by_extreme(&scales, extreme, 32.0, sc), !extreme.simd_eq(0.0));
        for sc in &mut *sc {
            *sc = int_if(live, *sc + 32);
        }
        unit.only(live)
    };
    sub_scales::choose_centered(batch.values, batch.store_half(unit, d), sc, 32, 4.0, q);
}
