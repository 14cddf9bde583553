//! IQ3_XXS: groups of 4 from a codebook of 256, with 7 signs for 8 values and a four-bit scale for 32.

use super::grid::{Fours, Grid, Signed, signs_and_scales};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 18,
    block_len: 256,
    block_bytes: 98,
    fields: &[
        Field::scale(0),
        Field::new("i", Kind::Index, 64).with("qs", 8, packed(2)),
        Field::new("signs", Kind::Signs, 32).with("qs", 7, at(|i| 8 * 66 + i / 4 * 32 + i % 4 * 7)),
        Field::new("sc", Kind::SubScale, 8).with("qs", 4, at(|i| 8 * 66 + i * 32 + 28)),
    ],
    formula: "(d * (0.5 + sc) * 0.5) * iq3xxs_grid[i] * even_sign(signs)",
    codebooks: &[codebook!("iq3xxs_grid", 4)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

static GRID: Fours<256> = Fours::new(include_bytes!("codebooks/iq3xxs_grid.bin"));

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 98]) -> Signed<u8, 64> {
    let (signs, sc) = signs_and_scales(load(simd, block, 66));
    (*(half(simd, block, 0) * (sc + 0.5) * 0.5), *load::<S, u8x64<S>>(simd, block, 2), *signs)
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &Signed<u8, 64>, _: &[u8; 98], out: &mut [Row; 16]) {
    GRID.decode(simd, unpacked, out);
}

static SEARCH: SignedGrid = SignedGrid {
    lattice: LazyLock::new(|| Lattice::new(include_bytes!("codebooks/iq3xxs_grid.bin"), 4, 2)),
    top: 15.0,
    spread: 2.0,
    floor: 0.0,
    even_signs: true,
    negligible: 1e-8,
    reach: 15,
    step: 0.2,
    style: Style::RevisitMoved,
    correction: 1.0125,
    clears: true,
};

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 4>) {
    SEARCH.encode(batch, items);
}
