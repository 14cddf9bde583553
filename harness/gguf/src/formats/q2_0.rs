//! Q2_0: two-bit codes from -1 to 2, with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 42,
    block_len: 64,
    block_bytes: 18,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 64).with("qs", 2, packed(2))],
    formula: "(q - 1) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_run!(round),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 18], out: &mut [Row; 4]) {
    let d = half(simd, block, 0);
    for (row, out) in out.iter_mut().enumerate() {
        *out = Levels::linear(2, -1).scaled(bit_pairs(simd, read(block, 2 + 4 * row)), d);
    }
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 4>, out: &mut [[u8; 18]; LANES]) {
    let rule = Symmetric::new(run, 1.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        let mut rows = [[0; 16]; 4];
        for (row, bytes) in rows.iter_mut().enumerate() {
            *bytes = *(low_bytes(rule.levels(run, block, row)) + 1);
        }
        // The product brings each word's four codes together in its top byte.
        let bytes = low_bytes((load::<S, Ints<S>>(run.simd, rows.as_flattened(), 0) * 0x0104_1040) >> 24);
        write(out, 0, rule.d[block]);
        // Where the reciprocal is infinite, ggml's levels are -1 here.
        write(out, 2, if rule.tiny >> block & 1 == 0 { *bytes } else { [0; 16] });
    }
}
