//! NVFP4: four-bit floats (E2M1) in 4 sub-blocks, each with an unsigned E4M3 scale.
//!
//! ggml takes the scale 0x7F for 0, not NaN, and ignores the top bit of every other.

use super::mxfp4::{LEVELS, nearest_codes, power_of_two};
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
    encoder: by_run!(round),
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
fn round<S: Simd>(run: &Run<S, 4>, out: &mut [[u8; 36]; LANES]) {
    for (blocks, out) in run.blocks.as_flattened().as_chunks().0.as_chunks().0.iter().zip(out.as_chunks_mut::<4>().0) {
        let subs = Run::<S, 1> { simd: run.simd, blocks, refusals: run.refusals };
        let greatest = subs.magnitude();
        let (bytes, is_huge) = (*low_bytes(scale_byte(greatest / 6.0)), greatest.simd_gt(1e8).any_true());
        for (sub, &byte) in in_memory(&bytes).iter().enumerate() {
            let (out, scale) = (&mut out[sub / 4], HALF_SCALES[usize::from(byte)]);
            let codes = match is_huge {
                true => first_nearest(&blocks[sub][0], scale),
                false => *low_bytes(nearest_codes(subs.row(sub, 0), if byte == 0 { f32::INFINITY } else { scale })),
            };
            let [low, high]: [u64; 2] = bytemuck::must_cast(codes);
            write(out, sub % 4, byte);
            write(out, 4 + 8 * (sub % 4), low | (high << 4));
        }
    }
}

/// Far beyond the greatest level, distances round to the same number, and the first such code counts.
#[cold]
fn first_nearest(x: &Row, scale: f32) -> [u8; 16] {
    let distance = |code: &u8, x: f32| (LEVELS.floats[usize::from(*code)] * scale - x).abs().to_bits();
    x.map(|x| (0..16).min_by_key(|code| distance(code, x)).unwrap_or(0))
}

/// Ties go up, a subnormal never becomes normal, and all that rounds to 256 or more becomes 448.
#[inline(always)]
fn scale_byte<S: Simd>(scale: Floats<S>) -> Ints<S> {
    let subnormal: Ints<S> = (scale * 512.0 + 0.5).at_most(7.0).to_int();
    let normal = ((scale.bitcast::<Ints<S>>() + (1 << 19)) >> 20) - ((127 - 7) << 3);
    scale.simd_lt(1.0 / 64.0).select(subnormal, normal.simd_lt(15 << 3).select(normal, Ints::splat(scale.simd, 0x7E)))
}
