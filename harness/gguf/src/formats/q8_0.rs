//! Q8_0: signed bytes with one scale.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 8,
    block_len: 32,
    block_bytes: 34,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 32).with("qs", 8, packed(2))],
    formula: "i8(q) * d",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_run!(round),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 34], out: &mut [Row; 2]) {
    scale_bytes(block, 2, half(simd, block, 0), out);
}

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 2>, out: &mut [[u8; 34]; LANES]) {
    let rule = Symmetric::new(run, 127.0);
    let rule = in_memory(&rule);
    for (block, out) in out.iter_mut().enumerate() {
        write(out, 0, rule.d[block]);
        for row in 0..2 {
            write(out, 2 + 16 * row, *low_bytes(rule.levels(run, block, row)));
        }
    }
}
