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
    decoder: by_block!(decode),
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
fn decode<S: Simd>(simd: S, block: &[u8; 144], out: &mut [Row; 16]) {
    let factors = scales_and_offsets(simd, block);
    let factors = in_memory(&factors);
    unroll!(pair in 4 => {
        let qs: [u8x16<S>; 2] = [load(simd, block, 16 + 32 * pair), load(simd, block, 32 + 32 * pair)];
        unroll!(row in 4 => {
            let sub = 2 * pair + row / 2;
            let (scale, offset) = (f32x16::splat(simd, factors[sub]), f32x16::splat(simd, factors[8 + sub]));
            out[4 * pair + row] = LEVELS.shifted(qs[row % 2], row as u32 / 2 * 4, scale, offset);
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
