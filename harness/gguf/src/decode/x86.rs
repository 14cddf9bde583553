//! The few steps for which x86 has one instruction and portable SIMD has no word.

use std::arch::x86_64::*;

use fearless_simd::kernel;

use super::lanes::Row;

kernel!(
    #[inline(always)]
    pub fn halves_avx512(avx512: Avx512, halves: [u16; 16]) -> Row {
        bytemuck::cast(_mm512_cvtph_ps(bytemuck::cast(halves)))
    }
);

kernel!(
    #[inline(always)]
    pub fn halves_avx2(avx2: Avx2, halves: [u16; 16]) -> Row {
        let [low, high]: [__m128i; 2] = bytemuck::cast(halves);
        bytemuck::cast([_mm256_cvtph_ps(low), _mm256_cvtph_ps(high)])
    }
);

kernel!(
    #[inline(always)]
    pub fn widen_avx512(avx512: Avx512, bytes: [i8; 16]) -> [i32; 16] {
        bytemuck::cast(_mm512_cvtepi8_epi32(bytemuck::cast(bytes)))
    }
);

kernel!(
    #[inline(always)]
    pub fn widen_avx2(avx2: Avx2, bytes: [i8; 16]) -> [i32; 16] {
        let [low, high]: [i64; 2] = bytemuck::cast(bytes);
        bytemuck::cast([_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(low)), _mm256_cvtepi8_epi32(_mm_cvtsi64_si128(high))])
    }
);

kernel!(
    /// Picks from `table` by the low four bits of each index.
    #[inline(always)]
    pub fn pick_avx512(avx512: Avx512, table: Row, indices: [i32; 16]) -> Row {
        bytemuck::cast(_mm512_permutexvar_ps(bytemuck::cast(indices), bytemuck::cast(table)))
    }
);
