//! IQ2_XS: groups of 8 from a codebook of 512, with 7 signs each and a four-bit scale for 16 values.

use super::grid::{Eights, Grid, Signed, nibble_scales, with_parity};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 17,
    block_len: 256,
    block_bytes: 74,
    fields: &[
        Field::scale(0),
        Field::new("i", Kind::Index, 32).with("qs", 9, at(|i| 16 + i * 16)),
        Field::new("signs", Kind::Signs, 32).with("qs", 7, at(|i| 25 + i * 16)),
        Field::new("sc", Kind::SubScale, 16).with("scales", 4, packed(66)),
    ],
    formula: "(d * (0.5 + sc) * 0.25) * iq2xs_grid[i] * even_sign(signs)",
    codebooks: &[codebook!("iq2xs_grid", 8)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Needed),
    ..Format::DEFAULT
};

static GRID: Eights<512> = Eights::new(include_bytes!("codebooks/iq2xs_grid.bin"));

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 74]) -> Signed<u16, 32> {
    let (first, second) = (load::<S, u16x32<S>>(simd, block, 2) >> 9).split();
    let scales = half(simd, block, 0) * (nibble_scales(simd, block, 66) + 0.5) * 0.25;
    (*scales, *load::<S, u16x32<S>>(simd, block, 2), *with_parity(first.narrow(second)))
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &Signed<u16, 32>, _: &[u8; 74], out: &mut [Row; 16]) {
    GRID.decode(simd, unpacked, out);
}

static SEARCH: SignedGrid = SignedGrid {
    lattice: LazyLock::new(|| Lattice::new(include_bytes!("codebooks/iq2xs_grid.bin"), 8, 2)),
    top: 5.0,
    spread: 1.0,
    floor: 0.0,
    even_signs: true,
    negligible: NEGLIGIBLE,
    reach: 9,
    step: 0.1,
    style: Style::RevisitMoved,
    correction: 1.0,
    clears: true,
};

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 4>) {
    SEARCH.encode(batch, items);
}
