//! Q5_0: five-bit codes around zero, with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 6,
    block_len: 32,
    block_bytes: 22,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 32).with("qs", 4, planes(6, 16)).with("qh", 1, packed(2))],
    formula: "(q - 16) * d",
    big_endian: BigEndian::WideItemsAnd(2..6),
    decoder: by_block!(decode),
    encoder: by_batch!(encode, UsedWithRow, by_run!(round)),
    ..Format::DEFAULT
};

const LEVELS: Levels = Levels::linear(5, -16);

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 22], out: &mut [Row; 2]) {
    let d = half(simd, block, 0);
    let [first, second] = five_bit_codes(simd, block, 2);
    *out = [LEVELS.scaled(first, d), LEVELS.scaled(second, d)];
}

/// The 32 codes whose high bits are at `offset`, with their nibbles just behind.
#[inline(always)]
pub(super) fn five_bit_codes<S: Simd>(simd: S, block: &[u8], offset: usize) -> [i32x16<S>; 2] {
    let (qs, mut rows) = (load(simd, block, offset + 4), [i32x16::splat(simd, 0); 2]);
    for (row, q) in rows.iter_mut().enumerate() {
        // From a byte early, so that each lane's bit comes to fifth place by a shift to the right.
        let high: i32x16<S> = bit_lanes(simd, read(block, offset + 2 * row - 1), 8, 4).bitcast();
        *q = (codes(qs, 4 * row as u32) & 0xF) | high;
    }
    rows
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 2>, out: &mut [[u8; 22]; LANES]) {
    let rule = Centered::new(run, 16.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        write(out, 0, rule.d[block]);
        write_five_bit_codes(out, 2, rule.codes(run, block));
    }
}

/// The reverse of [`five_bit_codes`].
#[inline(always)]
pub(super) fn write_five_bit_codes<S: Simd>(block: &mut [u8], offset: usize, [first, second]: [Ints<S>; 2]) {
    write(block, offset, [first.simd_gt(15).to_bitmask() as u16, second.simd_gt(15).to_bitmask() as u16]);
    write(block, offset + 4, nibbles([first & 0xF, second]));
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, items: Items<S, 2>) {
    centered::block(batch, 16.0, items);
}
