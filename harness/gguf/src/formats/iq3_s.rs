//! IQ3_S: groups of 4 from a codebook of 512, with every sign and a four-bit scale for 32 values.

use super::grid::{Fours, Grid, Signed, extend, odd};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 21,
    block_len: 256,
    block_bytes: 110,
    fields: &[
        Field::scale(0),
        Field::new("i", Kind::Index, 64).with("qs", 8, packed(2)).with("qh", 1, packed(66)),
        Field::new("signs", Kind::Signs, 32).with("signs", 8, packed(74)),
        Field::new("sc", Kind::SubScale, 8).with("scales", 4, packed(106)),
    ],
    formula: "(d * (1 + 2 * sc)) * iq3s_grid[i] * sign(signs)",
    codebooks: &[codebook!("iq3s_grid", 4)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

static GRID: Fours<512> = Fours::new(include_bytes!("codebooks/iq3s_grid.bin"));

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 110]) -> Signed<u16, 64> {
    let mut indices = [[0u16; 32]; 2];
    for (half, indices) in indices.iter_mut().enumerate() {
        let high = fearless_simd::mask16x32::from_bitmask(simd, read::<u32>(block, 66 + 4 * half).into());
        let high = high.select(u16x32::splat(simd, 1), u16x32::splat(simd, 0));
        *indices = *extend(load(simd, block, 2 + 32 * half), high);
    }
    let scales = half(simd, block, 0) * odd(spread(simd, read(block, 106), 4, 2));
    (*scales, bytemuck::must_cast(indices), *load::<S, u8x32<S>>(simd, block, 74))
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &Signed<u16, 64>, _: &[u8; 110], out: &mut [Row; 16]) {
    GRID.decode(simd, unpacked, out);
}

static SEARCH: SignedGrid = SignedGrid {
    lattice: LazyLock::new(|| Lattice::new(include_bytes!("codebooks/iq3s_grid.bin"), 4, 3)),
    top: 15.0,
    spread: 2.0,
    floor: 0.0,
    even_signs: false,
    negligible: 0.0f32.next_up(),
    reach: 9,
    step: 0.2,
    style: Style::RevisitAll,
    correction: 1.033,
    clears: false,
};

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, i, signs, sc]: Items<S, 4>) {
    let live = SEARCH.encode(batch, [d, i, signs, sc]);
    for sub in (0..8).rev().filter(|&sub| !live[sub].all_true()) {
        close_up(&mut i[8 * sub..], 8, live[sub]);
        close_up(&mut signs[4 * sub..], 4, live[sub]);
    }
}

/// ggml leaves no room for a sub-block of zeros in `qs` and `signs`, though it does in `qh` and `scales`. So the
/// sub-blocks after one decode wrongly, and to give the same bytes is to repeat that.
#[inline(always)]
fn close_up<S: Simd>(items: &mut [Ints<S>], gap: usize, live: Mask<S>) {
    for place in 0..items.len() {
        let later = if place + gap < items.len() { items[place + gap] & 0xFF } else { Ints::splat(live.token(), 0) };
        items[place] = live.select(items[place], (items[place] & 0x100) | later);
    }
}
