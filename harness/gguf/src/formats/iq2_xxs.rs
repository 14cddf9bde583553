//! IQ2_XXS: groups of 8 from a codebook of 256, with 7 signs each and a four-bit scale for 32 values.

use super::grid::{Eights, Grid, Signed, signs_and_scales};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 16,
    block_len: 256,
    block_bytes: 66,
    fields: &[
        Field::scale(0),
        Field::new("i", Kind::Index, 32).with("qs", 8, at(|i| 16 + i / 4 * 64 + i % 4 * 8)),
        Field::new("signs", Kind::Signs, 32).with("qs", 7, at(|i| 48 + i / 4 * 64 + i % 4 * 7)),
        Field::new("sc", Kind::SubScale, 8).with("qs", 4, at(|i| 76 + i * 64)),
    ],
    formula: "(d * (0.5 + sc) * 0.25) * iq2xxs_grid[i] * even_sign(signs)",
    codebooks: &[codebook!("iq2xxs_grid", 8)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Needed),
    ..Format::DEFAULT
};

static GRID: Eights<256> = Eights::new(include_bytes!("codebooks/iq2xxs_grid.bin"));

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 66]) -> Signed<u8, 32> {
    let (indices, words) = load::<S, u32x8<S>>(simd, block, 2).deinterleave(load::<S, u32x8<S>>(simd, block, 34));
    let (signs, sc) = signs_and_scales(words);
    (*(half(simd, block, 0) * (sc + 0.5) * 0.25), *indices.bitcast::<u8x32<S>>(), *signs)
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &Signed<u8, 32>, _: &[u8; 66], out: &mut [Row; 16]) {
    GRID.decode(simd, unpacked, out);
}

static SEARCH: SignedGrid = SignedGrid {
    lattice: LazyLock::new(|| Lattice::new(include_bytes!("codebooks/iq2xxs_grid.bin"), 8, 2)),
    top: 5.0,
    spread: 1.0,
    floor: 0.0,
    even_signs: true,
    negligible: NEGLIGIBLE,
    reach: 6,
    step: 0.1,
    style: Style::FitFirst,
    correction: 1.0,
    clears: true,
};

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 4>) {
    SEARCH.encode(batch, items);
}
