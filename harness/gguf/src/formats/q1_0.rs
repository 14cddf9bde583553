//! Q1_0: one sign bit a value.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 41,
    block_len: 128,
    block_bytes: 18,
    fields: &[Field::scale(0), Field::new("q", Kind::Code, 128).with("qs", 1, packed(2))],
    formula: "d * (2 * q - 1)",
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    encoder: by_batch!(encode, Ignored),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 18], out: &mut [Row; 8]) {
    let d = half(simd, block, 0);
    for (row, out) in out.iter_mut().enumerate() {
        let positive = fearless_simd::mask32x16::from_bitmask(simd, read::<u16>(block, 2 + 2 * row).into());
        *out = *positive.select(d, -d);
    }
}

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, q]: Items<S, 2>) {
    let mut sum = all(batch.simd, 0.0);
    for (q, &x) in q.iter_mut().zip(batch.values) {
        (*q, sum) = (int_if(x.simd_ge(0.0), 1), sum + x.abs());
    }
    batch.store_half(sum / 128.0, d);
}
