//! TQ2_0: ternary values in two bits each, with one scale.

use super::prelude::*;
use super::q2_k::each_two_bit_row;

pub(super) static FORMAT: Format = Format {
    id: 35,
    block_len: 256,
    block_bytes: 66,
    fields: &[Field::new("q", Kind::Code, 256).with("qs", 2, planes(0, 32)), Field::scale(64)],
    formula: "(q - 1) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_run!(round),
    ..Format::DEFAULT
};

const LEVELS: Levels = Levels::linear(2, -1);

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 66], out: &mut [Row; 16]) {
    let d = half(simd, block, 64);
    each_two_bit_row(
        simd,
        block,
        0,
        #[inline(always)]
        |row, qs, shift| out[row] = LEVELS.scaled(codes(qs, shift), d),
    );
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 16>, out: &mut [[u8; 66]; LANES]) {
    let rule = Symmetric::new(run, 1.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        for (part, first_row) in [0, 1, 8, 9].into_iter().enumerate() {
            let mut bytes = Ints::splat(run.simd, 0);
            for plane in (0..4).rev() {
                bytes = (bytes << 2) + rule.levels(run, block, first_row + 2 * plane);
            }
            write(out, 16 * part, *low_bytes(bytes + 0b0101_0101));
        }
        write(out, 64, rule.d[block]);
    }
}
