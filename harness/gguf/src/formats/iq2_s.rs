//! IQ2_S: groups of 8 from a codebook of 1024, with all 8 signs and a four-bit scale for 16 values.

use super::grid::{Eights, Grid, Signed, extend, nibble_scales};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 22,
    block_len: 256,
    block_bytes: 82,
    fields: &[
        Field::scale(0),
        Field::new("i", Kind::Index, 32).with("qs", 8, packed(2)).with("qh", 2, packed(66)),
        Field::new("signs", Kind::Signs, 32).with("qs", 8, packed(34)),
        Field::new("sc", Kind::SubScale, 16).with("scales", 4, packed(74)),
    ],
    formula: "(d * (0.5 + sc) * 0.25) * iq2s_grid[i] * sign(signs)",
    codebooks: &[codebook!("iq2s_grid", 8)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

static GRID: Eights<1024> = Eights::new(include_bytes!("codebooks/iq2s_grid.bin"));

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 82]) -> Signed<u16, 32> {
    let high = spread(simd, read(block, 66), 2, 1).narrow(spread(simd, read(block, 70), 2, 1));
    let indices = *extend(load(simd, block, 2), high.bitcast());
    let scales = half(simd, block, 0) * (nibble_scales(simd, block, 74) + 0.5) * 0.25;
    (*scales, indices, *load::<S, u8x32<S>>(simd, block, 34))
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &Signed<u16, 32>, _: &[u8; 82], out: &mut [Row; 16]) {
    GRID.decode(simd, unpacked, out);
}

static SEARCH: SignedGrid = SignedGrid {
    lattice: LazyLock::new(|| Lattice::new(include_bytes!("codebooks/iq2s_grid.bin"), 8, 1)),
    top: 5.0,
    spread: 2.0,
    floor: 0.25,
    even_signs: false,
    negligible: 1e-8,
    reach: 9,
    step: 0.1,
    style: Style::RevisitMoved,
    correction: 0.9875,
    clears: false,
};

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 4>) {
    SEARCH.encode(batch, items);
}
