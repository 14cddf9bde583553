//! IQ1_M: IQ1_S with a shift for 8 values and a scale for 16. The f16 scale is spread over four spare nibbles.

use super::grid::{AsIs, Grid, extend, odd};
use super::iq1_s::{EIGHTHS, LATTICE, finish};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 29,
    block_len: 256,
    block_bytes: 56,
    fields: &[
        Field::new("i", Kind::Index, 32).with("qs", 8, packed(0)).with("qh", 3, at(|i| 8 * 32 + i * 4)),
        Field::new("down", Kind::Signs, 32).with("qh", 1, at(|i| 8 * 32 + i * 4 + 3)),
        Field::new("sc", Kind::SubScale, 16).with("scales", 3, at(|i| 8 * 48 + i / 4 * 16 + i % 4 * 3)),
        Field::new("d", Kind::Scale(&Float::F16), 1)
            .with("scales", 4, at(|_| 8 * 49 + 4))
            .with("scales", 4, at(|_| 8 * 51 + 4))
            .with("scales", 4, at(|_| 8 * 53 + 4))
            .with("scales", 4, at(|_| 8 * 55 + 4)),
    ],
    formula: "(d * (2 * sc + 1)) * (iq1s_grid[i] + 0.125 * sign(down))",
    codebooks: &[codebook!("iq1s_grid", 8)],
    decoder: in_two_steps!(unpack, decode),
    encoder: by_batch!(encode, Used),
    ..Format::DEFAULT
};

#[inline(always)]
fn unpack<S: Simd>(simd: S, block: &[u8; 56]) -> AsIs {
    let qh: u8x16<S> = load(simd, block, 32);
    let (first, second) = (qh & 0xF).interleave(qh >> 4);
    let (first, second) = first.combine(second).widen();
    let indices = *extend(load(simd, block, 0), first.combine(second));

    let [a, b, c, e]: [u16; 4] = read(block, 48);
    let d = halves(u16x16::splat(simd, (a >> 12) | ((b >> 12) << 4) | ((c >> 12) << 8) | (e & 0xF000)));
    let words = u32x8::splat(simd, read(block, 48)).combine(u32x8::splat(simd, read(block, 52)));
    let sc = (words >> u32x16::from_fn(simd, |lane| (lane / 4 % 2 * 16 + lane % 4 * 3) as u32)) & 7;
    (*(d * odd(sc.bitcast()) * 0.125), indices)
}

#[inline(always)]
fn decode<S: Simd>(simd: S, unpacked: &AsIs, _: &[u8; 56], out: &mut [Row; 16]) {
    EIGHTHS.decode_as_is(simd, unpacked, out);
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [i, down, sc, d]: Items<S, 4>) {
    let scales = ternary_grid::search(batch, &LATTICE, 16, 1e-7, i, down);
    let (greatest, unit) = (greatest(&scales), sub_scales::odd_multiples(batch, &scales, 7.0, sc));
    let unit = ternary_grid::refit(batch, &LATTICE, [i, down, sc], unit).only(greatest.simd_gt(0.0));
    batch.store_half(unit * 1.1125, d);
    finish(greatest, i, down);
}
