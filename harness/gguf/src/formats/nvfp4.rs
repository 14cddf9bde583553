//! NVFP4: four-bit floats (E2M1) in 4 sub-blocks, each with an unsigned E4M3 scale.
//!
//! ggml takes the scale 0x7F for 0, not NaN, and ignores the top bit of every other.

use super::mxfp4::{LEVELS, half_scales, power_of_two};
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
    encoder: by_batch!(encode, Ignored),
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

#[inline(always)]
fn encode<S: Simd>(batch: &Batch<S>, [d, q]: Items<S, 2>) {
    for ((d, q), x) in d.iter_mut().zip(q.chunks_exact_mut(16)).zip(batch.values.chunks_exact(16)) {
        *d = scale_byte(magnitude(x) / 6.0);
        nearest::signed_level(x, &LEVELS.floats(), half_scales(&HALF_SCALES, *d), q);
    }
}

/// Ties go up, a subnormal never becomes normal, and all that rounds to 256 or more becomes 448.
#[inline(always)]
fn scale_byte<S: Simd>(scale: Floats<S>) -> Ints<S> {
    let subnormal: Ints<S> = (scale * 512.0 + 0.5).at_most(7.0).to_int();
    let normal = ((scale.bitcast::<Ints<S>>() + (1 << 19)) >> 20) - ((127 - 7) << 3);
    scale.simd_lt(1.0 / 64.0).select(subnormal, normal.simd_lt(15 << 3).select(normal, Ints::splat(scale.simd, 0x7E)))
}
