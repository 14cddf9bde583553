//! Q4_K: four-bit codes in 8 sub-blocks, each with a six-bit scale and min.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 12,
    block_len: 256,
    block_bytes: 144,
    fields: &[
        Field::scale(0),
        Field::min("dmin", 2),
        SUB_SCALES,
        SUB_MINS,
        Field::new("q", Kind::Code, 256).with("qs", 4, planes(16, 32)),
    ],
    formula: "(d * sc) * q - dmin * m",
    big_endian: BigEndian::WideItems,
    decoder: in_two_steps!(scales_and_offsets, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

// The first four scales and the first four mins have a byte each. The other eight have a nibble each in the
// last four bytes, and the two bits that are left over in the first eight.
pub(super) const SUB_SCALES: Field = Field::new("sc", Kind::SubScale, 8)
    .with("scales", 4, at(|i| if i < 4 { 8 * (4 + i) } else { 8 * (8 + i) }))
    .with("scales", 2, at(|i| if i < 4 { 8 * (4 + i) + 4 } else { 8 * i + 6 }));
pub(super) const SUB_MINS: Field = Field::new("m", Kind::SubMin, 8)
    .with("scales", 4, at(|i| if i < 4 { 8 * (8 + i) } else { 8 * (8 + i) + 4 }))
    .with("scales", 2, at(|i| if i < 4 { 8 * (8 + i) + 4 } else { 8 * (4 + i) + 6 }));

const LEVELS: Levels = Levels::linear(4, 0);

#[inline(always)]
fn decode<S: Simd>(simd: S, factors: &Row, block: &[u8; 144], out: &mut [Row; 16]) {
    unroll!(pair in 4 => {
        let qs: [u8x16<S>; 2] = [load(simd, block, 16 + 32 * pair), load(simd, block, 32 + 32 * pair)];
        unroll!(row in 4 => {
            let sub = 2 * pair + row / 2;
            let (scale, offset) = (f32x16::splat(simd, factors[sub]), f32x16::splat(simd, factors[8 + sub]));
            out[4 * pair + row] = LEVELS.shifted(codes(qs[row % 2], row as u32 / 2 * 4), scale, offset);
        });
    });
}

/// `d * sc` for the eight sub-blocks, then `-dmin * m` for each.
#[inline(always)]
pub(super) fn scales_and_offsets<S: Simd>(simd: S, block: &[u8]) -> Row {
    let [scales, mins, shared]: [u32; 3] = read(block, 4);
    let upper = |nibbles: u32, spare: u32| (nibbles & 0x0F0F_0F0F) | ((spare >> 2) & 0x3030_3030);
    let six_bits = [scales & 0x3F3F_3F3F, upper(shared, scales), mins & 0x3F3F_3F3F, upper(shared >> 4, mins)];
    let (d, _) = half(simd, block, 0).split();
    let (dmin, _) = half(simd, block, 2).split();
    *(d.combine(-dmin) * floats(u32x4::load_array(simd, six_bits).bitcast()))
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 5>) {
    let plain = (Weights::RaisedMagnitudes, Trials { first: -1.0, step: 0.1, count: 21, squared: true });
    WithMins { top: 15.0, sub_top: 63.0, spread: 2.0, plain, narrow }.encode(batch, items);
}

/// With importance, each of the first four runs into the high bits of the fourth after it.
fn narrow<S: Simd>(batch: &Batch<S>, fields: Items<S, 2>) {
    if batch.importance.is_none() {
        return saturate(batch, fields);
    }
    vectorized!(batch.simd, {
        for items in fields {
            for first in 0..4 {
                items[first + 4] = (items[first + 4] | (items[first] >> 6 << 4)) & 63;
                items[first] &= 63;
            }
        }
    })
}

pub(super) fn saturate<S: Simd>(batch: &Batch<S>, [sc, m]: Items<S, 2>) {
    vectorized!(batch.simd, {
        for (sc, m) in sc.iter_mut().zip(m) {
            (*sc, *m) = ((*sc).min(63), (*m).min(63));
        }
    })
}
