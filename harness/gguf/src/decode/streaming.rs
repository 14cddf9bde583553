//! Output too large for any cache is written past the caches, which saves reading each line first.

use std::arch::x86_64::{__m256, _MM_HINT_T0, _mm_prefetch, _mm_sfence, _mm256_stream_ps};

use fearless_simd::x86::Avx2;
use fearless_simd::{Level, f32x8, kernel, prelude::*};

use super::STAGE;
use crate::TensorType;

/// 32 MiB of output. Below that, a caller may well find the values in its last-level cache.
pub const LEAST_VALUES: usize = 8 << 20;
/// How many rounds early the blocks are asked for, so that reading them overlaps with writing.
const AHEAD: usize = 2;
/// Values in a cache line.
const LINE: usize = 16;

#[repr(align(64))]
struct Stage([f32; LINE + STAGE]);

/// Decodes through a small buffer. Only whole lines stream well, so what is left of one waits in front of the
/// buffer for the next round.
pub fn decode(level: Level, avx2: Avx2, ty: TensorType, blocks: &[u8], out: &mut [f32]) {
    if ty == TensorType::F32 {
        // A copy this large streams too, and needs no buffer.
        return bytemuck::cast_slice_mut(out).copy_from_slice(blocks);
    }
    let step = ty.row_bytes(STAGE);
    let waiting = out.as_ptr().addr() / size_of::<f32>() % LINE;
    let rounds = out.len() / STAGE;
    let mut stage = Stage([0.0; LINE + STAGE]);

    // The first and last rounds are written as usual, and overlap the streamed lines.
    ty.decode(level, &blocks[..step], &mut out[..STAGE]);
    stage.0[STAGE..].copy_from_slice(&out[STAGE - LINE..STAGE]);
    for round in 1..rounds {
        stage.0.copy_within(STAGE.., 0);
        ty.decode(level, &blocks[round * step..][..step], &mut stage.0[LINE..]);
        prefetch(avx2, blocks.get((round + AHEAD) * step..(round + AHEAD + 1) * step).unwrap_or_default());
        stream(avx2, &stage.0[LINE - waiting..][..STAGE], &mut out[round * STAGE - waiting..][..STAGE]);
    }
    fence(avx2);
    ty.decode(level, &blocks[(rounds - 1) * step..], &mut out[(rounds - 1) * STAGE..]);
}

kernel!(
    #[expect(unsafe_code)]
    fn stream(avx2: Avx2, from: &[f32], to: &mut [f32]) {
        assert!(to.as_ptr().cast::<__m256>().is_aligned());
        for (from, to) in from.chunks_exact(8).zip(to.chunks_exact_mut(8)) {
            // SAFETY: `to` is 8 aligned values, and `decode` fences before they are touched again.
            unsafe { _mm256_stream_ps(to.as_mut_ptr(), f32x8::from_slice(avx2, from).into()) };
        }
    }
);

kernel!(
    #[allow(unsafe_code, unused_unsafe, reason = "Rust 1.89 still calls it unsafe")]
    fn fence(_avx2: Avx2) {
        // SAFETY: AVX2 implies SSE.
        unsafe { _mm_sfence() };
    }
);

kernel!(
    #[allow(unsafe_code, unused_unsafe, reason = "Rust 1.89 still calls it unsafe")]
    fn prefetch(_avx2: Avx2, bytes: &[u8]) {
        for line in bytes.chunks(64) {
            // SAFETY: AVX2 implies SSE, and a prefetch cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
        }
    }
);
