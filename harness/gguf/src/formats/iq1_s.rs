//! IQ1_S: groups of 8 ternary values from a codebook of 2048, with a shift and a three-bit scale for 32.

use super::grid::{AsIs, Eights, Grid, extend, odd, twice};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 19,
    block_len: 256,
    block_bytes: 50,
    fields: &[
        Field::scale(0),
        Field::new("i", Kind::Index, 32).with("qs", 8, packed(2)).with(
            "qh",
            3,
            at(|i| 8 * 34 + i / 4 * 16 + i % 4 * 3),
        ),
        Field::new("sc", Kind::SubScale, 8).with("qh", 3, at(|i| 8 * 34 + i * 16 + 12)),
        Field::new("down", Kind::Signs, 8).with("qh", 1, at(|i| 8 * 34 + i * 16 + 15)),
    ],
    formula: "(d * (2 * sc + 1)) * (iq1s_grid[i] + 0.125 * sign(down))",
    codebooks: &[codebook!("iq1s_grid", 8)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Needed),
    ..Format::DEFAULT
};

/// The shifted codebook in eighths, which makes it integers: 2048 entries shifted up, then the same shifted down.
pub(super) static EIGHTHS: Eights<4096> = Eights(table!(|entry| {
    let ternary = include_bytes!("codebooks/iq1s_grid.bin");
    let shift = if entry < 2048 { 1 } else { -1 };
    table!(|lane| 8 * ternary[entry % 2048 * 8 + lane].cast_signed() + shift)
}));

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 50]) -> AsIs {
    let (first, second) = load::<S, fearless_simd::u16x8<S>>(simd, block, 34).widen();
    let words = twice(first.combine(second));
    // Each word is for four groups, and a 32-bit lane here holds two of them.
    let three_bits = words >> u32x16::from_fn(simd, |lane| lane as u32 % 2 * 6);
    let high = (three_bits & 7) | ((three_bits << 13) & (7 << 16)) | ((words >> 15) * 0x0008_0008);
    let indices = *extend(load(simd, block, 2), high.bitcast());
    let scales = half(simd, block, 0) * odd(((words >> 12) & 7).bitcast());
    (*(scales * 0.125), indices)
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &AsIs, _: &[u8; 50], out: &mut [Row; 16]) {
    EIGHTHS.decode_as_is(simd, unpacked, out);
}

pub(super) static LATTICE: LazyLock<Lattice> =
    LazyLock::new(|| Lattice::new(include_bytes!("codebooks/iq1s_grid.bin"), 8, 3));

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, i, sc, down]: Items<S, 4>) {
    let scales = ternary_grid::search(batch, &LATTICE, 32, 1e-12, i, down);
    let unit = sub_scales::odd_multiples(batch, &scales[..8], 7.0, sc);
    batch.store_half(unit * 1.125, d);
    finish(greatest(&scales), i, down);
}

/// Turns points into indices. A block with no scale has no shifts.
#[inline(always)]
pub(super) fn finish<S: Simd>(greatest_scale: Floats<S>, points: &mut [Ints<S>], down: &mut [Ints<S>]) {
    for point in points {
        *point = LATTICE.index(*point);
    }
    for down in down {
        *down = int_if(greatest_scale.simd_gt(0.0), *down);
    }
}
