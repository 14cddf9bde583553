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
    encoder: by_run!(round),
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

#[inline(always)]
fn round<S: Simd>(run: &Run<S, 2>, out: &mut [[u8; 17]; LANES]) {
    // The exponent of a magnitude under 2^-125 is negative, and ggml keeps its low byte.
    let greatest = run.magnitude();
    let exponents = *low_bytes(int_if(greatest.simd_gt(0.0), floor_log2(greatest) + (127 - 2)));
    for (block, (out, &e)) in out.iter_mut().zip(in_memory(&exponents)).enumerate() {
        let scale = HALF_SCALES[usize::from(e)];
        write(out, 0, e);
        write(out, 1, nibbles([nearest_codes(run.row(block, 0), scale), nearest_codes(run.row(block, 1), scale)]));
    }
}

/// `floorf(log2f(x))`. Just under a power of two, the logarithm is rounded up to a whole number.
#[inline(always)]
fn floor_log2<S: Simd>(x: Floats<S>) -> Ints<S> {
    let is_small = x.simd_lt(1.0);
    let bits: Ints<S> = is_small.select(x * power_of_two(32) as f32, x).bitcast();
    let above = (bits >> 23) - 126 - int_if(is_small, 32);
    let fraction: Floats<S> = ((bits & 0x7F_FFFF) | (126 << 23)).bitcast();
    let whole: Floats<S> = above.to_float();
    above - int_if((whole + (fraction - 1.0) * std::f32::consts::LOG2_E).simd_lt(whole), 1)
}

/// The codes of the nearest [`LEVELS`], which are 0, 1, 2, 3, 4, 6, 8 and 12 with either sign. Ties go towards zero.
#[inline(always)]
pub(super) fn nearest_codes<S: Simd>(x: Floats<S>, scale: f32) -> Ints<S> {
    // Every midpoint is a whole number of halves, and the code rises with those along three lines.
    let halves = (x.abs() / (0.5 * scale)).ceil();
    let steep = (halves * 0.5).at_most(halves.mul_add(0.25, 2.25));
    let code: Ints<S> = steep.at_most(halves.mul_add(0.125, 4.375).at_most(7.0)).to_int();
    code | int_if(x.simd_lt(-0.5 * scale), 8)
}
