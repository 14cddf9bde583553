//! MXFP4: four-bit floats (E2M1) with a power of two for a scale.
//!
//! ggml departs from the OCP format at the edges: code 8 is +0, and exponent 255 is a number.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 39,
    block_len: 32,
    block_bytes: 17,
    fields: &[Field::float("e", Kind::Scale(&E8M0), 0), Field::new("q", Kind::Code, 32).with("qs", 4, planes(1, 16))],
    formula: "kvalues_fp4[q] * (e / 2)",
    codebooks: &[codebook!("kvalues_fp4", 1)],
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    ..Format::DEFAULT
};

const E8M0: Float = Float {
    name: "e8m0",
    signed: false,
    exponent_bits: 8,
    mantissa_bits: 0,
    value: |bits| 2.0 * f64::from(HALF_SCALES[bits as usize]),
};

/// Twice the E2M1 values, which makes them integers. The scales are halved to match.
pub(super) const LEVELS: Codebook = Codebook::new(include_bytes!("codebooks/kvalues_fp4.bin"));

static HALF_SCALES: [f32; 256] = table!(|e| power_of_two(e as i32 - 128) as f32);

pub(super) const fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 17], out: &mut [Row; 2]) {
    *out = LEVELS.nibbles_scaled(load(simd, block, 1), f32x16::splat(simd, HALF_SCALES[usize::from(block[0])]));
}
