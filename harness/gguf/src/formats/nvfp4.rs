//! NVFP4: four-bit floats (E2M1) in 4 sub-blocks, each with an unsigned E4M3 scale.
//!
//! ggml takes the scale 0x7F for 0, not NaN, and ignores the top bit of every other.

use super::mxfp4::{LEVELS, power_of_two};
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 40,
    block_len: 64,
    block_bytes: 36,
    fields: &[
        Field::new("d", Kind::Scale(&UE4M3), 4).with("d", 8, packed(0)),
        Field::new("q", Kind::Code, 64).with("qs", 4, planes(4, 8)),
    ],
    formula: "kvalues_fp4[q] * (d / 2)",
    codebooks: &[codebook!("kvalues_fp4", 1)],
    big_endian: BigEndian::WideItems,
    decoder: by_block!(decode),
    ..Format::DEFAULT
};

const UE4M3: Float = Float {
    name: "ue4m3",
    signed: false,
    exponent_bits: 4,
    mantissa_bits: 3,
    value: |bits| 2.0 * f64::from(HALF_SCALES[bits as usize]),
};

static HALF_SCALES: [f32; 256] = table!(|byte| {
    let (exponent, eighths) = ((byte as i32 >> 3) & 0xF, (byte & 7) as f64);
    let scale = match exponent {
        _ if byte == 0x7F => 0.0,
        0 => eighths * power_of_two(-9),
        _ => (8.0 + eighths) * power_of_two(exponent - 10),
    };
    (scale / 2.0) as f32
});

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 36], out: &mut [Row; 4]) {
    for (sub, out) in out.iter_mut().enumerate() {
        let bytes = u64x2::splat(simd, read(block, 4 + 8 * sub));
        let codes = bytes >> u64x2::load_array(simd, [0, 4]);
        *out = LEVELS.scaled(codes.bitcast(), 0, f32x16::splat(simd, HALF_SCALES[usize::from(block[sub])]));
    }
}
