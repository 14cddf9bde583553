//! Q2_K: two-bit codes in 16 sub-blocks, each with a four-bit scale and min.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 10,
    block_len: 256,
    block_bytes: 84,
    fields: &[
        Field::new("sc", Kind::SubScale, 16).with("scales", 4, at(|i| 8 * i)),
        Field::new("m", Kind::SubMin, 16).with("scales", 4, at(|i| 8 * i + 4)),
        Field::new("q", Kind::Code, 256).with("qs", 2, planes(16, 32)),
        Field::scale(80),
        Field::min("dmin", 82),
    ],
    formula: "(d * sc) * q - dmin * m",
    big_endian: BigEndian::WideItems,
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

const SUB_SCALES: Levels = Levels::linear(4, 0);
const LEVELS: Levels = Levels::linear(2, 0);

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 84]) -> [Row; 2] {
    let packed = load(simd, block, 0);
    [
        SUB_SCALES.scaled(codes(packed, 0), half(simd, block, 80)),
        SUB_SCALES.scaled(codes(packed, 4), -half(simd, block, 82)),
    ]
}

#[inline(always)]
fn decode<S: Simd>(simd: S, [scales, offsets]: &[Row; 2], block: &[u8; 84], out: &mut [Row; 16]) {
    each_two_bit_row(
        simd,
        block,
        16,
        #[inline(always)]
        |row, qs, shift| {
            out[row] =
                LEVELS.shifted(codes(qs, shift), f32x16::splat(simd, scales[row]), f32x16::splat(simd, offsets[row]));
        },
    );
}

/// Visits the rows of two-bit codes in planes of 32, with the bytes that hold each and the codes' place in them.
#[inline(always)]
pub(super) fn each_two_bit_row<S: Simd>(
    simd: S,
    block: &[u8],
    offset: usize,
    mut visit: impl FnMut(usize, u8x16<S>, u32),
) {
    let qs: [[u8; 16]; 4] = read(block, offset);
    unroll!(row in 16 => visit(row, u8x16::load_array(simd, qs[row / 8 * 2 + row % 2]), row as u32 / 2 % 4 * 2));
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [sc, m, q, d, dmin]: Items<S, 5>) {
    let plain = (Weights::Magnitudes, Trials { first: -0.5, step: 0.1, count: 16, squared: false });
    WithMins { top: 3.0, sub_top: 15.0, spread: 1.0, plain, narrow }.encode(batch, [d, dmin, sc, m, q]);
}

/// A sub-scale runs into its sub-min.
fn narrow<S: Simd>(batch: &Batch<S>, [sc, m]: Items<S, 2>) {
    vectorized!(batch.simd, {
        for (sc, m) in sc.iter_mut().zip(m) {
            (*sc, *m) = (*sc & 0xF, (*m | (*sc >> 4)) & 0xF);
        }
    })
}
