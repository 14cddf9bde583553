//! The few steps that x86 does faster than portable SIMD can say.

use std::arch::x86_64::*;

use fearless_simd::kernel;

type Row = [f32; 16];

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
    #[inline(always)]
    pub fn widen_sse4(sse4: Sse4_2, bytes: [i8; 16]) -> [i32; 16] {
        let widen = |eight| {
            let eight = _mm_cvtsi64_si128(eight);
            [_mm_cvtepi8_epi32(eight), _mm_cvtepi8_epi32(_mm_srli_si128::<4>(eight))]
        };
        let [low, high]: [i64; 2] = bytemuck::cast(bytes);
        bytemuck::cast([widen(low), widen(high)])
    }
);

kernel!(
    /// Picks from `table` by the low four bits of each index.
    #[inline(always)]
    pub fn pick_avx512(avx512: Avx512, table: Row, indices: [i32; 16]) -> Row {
        bytemuck::cast(_mm512_permutexvar_ps(bytemuck::cast(indices), bytemuck::cast(table)))
    }
);

kernel!(
    /// The same by five bits.
    #[inline(always)]
    pub fn pick_of_two_avx512(avx512: Avx512, low: Row, high: Row, indices: [i32; 16]) -> Row {
        bytemuck::cast(_mm512_permutex2var_ps(bytemuck::cast(low), bytemuck::cast(indices), bytemuck::cast(high)))
    }
);

kernel!(
    /// Picks from a table that repeats after `N` entries.
    #[inline(always)]
    pub fn pick_avx2<const N: usize>(avx2: Avx2, table: Row, indices: [i32; 16]) -> Row {
        let ([low, high], [first, second]): ([__m256; 2], [__m256i; 2]) =
            (bytemuck::cast(table), bytemuck::cast(indices));
        let pick = |indices| match N {
            4 => _mm256_permutevar_ps(low, indices),
            8 => _mm256_permutevar8x32_ps(low, indices),
            _ => _mm256_blendv_ps(
                _mm256_permutevar8x32_ps(low, indices),
                _mm256_permutevar8x32_ps(high, indices),
                _mm256_castsi256_ps(_mm256_slli_epi32::<28>(indices)),
            ),
        };
        bytemuck::cast([pick(first), pick(second)])
    }
);

kernel!(
    /// Picks by the low nibbles, then by the high ones, from sixteen bf16 that are given as their low and high bytes.
    #[inline(always)]
    pub fn pick_nibbles_avx2(avx2: Avx2, table: [[u8; 16]; 2], bytes: [u8; 16]) -> [Row; 2] {
        let twice = |bytes: [u8; 16]| _mm256_broadcastsi128_si256(bytemuck::cast(bytes));
        // Bytes `i` and `i + 8` come to share lane `i`.
        let (first, second) = (0x0B03_0A02_0901_0800, 0x0F07_0E06_0D05_0C04);
        let paired = _mm256_shuffle_epi8(twice(bytes), _mm256_setr_epi64x(first, first, second, second));
        let nibbles =
            _mm256_and_si256(_mm256_srlv_epi64(paired, _mm256_setr_epi64x(0, 4, 0, 4)), _mm256_set1_epi8(0xF));
        let (low, high) =
            (_mm256_shuffle_epi8(twice(table[0]), nibbles), _mm256_shuffle_epi8(twice(table[1]), nibbles));
        let part = |pairs| [_mm256_slli_epi32::<16>(pairs), _mm256_and_si256(pairs, _mm256_set1_epi32(-1 << 16))];
        bytemuck::cast([part(_mm256_unpacklo_epi8(low, high)), part(_mm256_unpackhi_epi8(low, high))])
    }
);

kernel!(
    /// Shuffles across the halves of a register are dear, so the halves are loaded into place.
    #[inline(always)]
    pub fn transpose_avx2(avx2: Avx2, rows: &[Row; 16]) -> [Row; 16] {
        let (fours, mut out) =
            (bytemuck::must_cast_ref::<_, [[[f32; 4]; 4]; 16]>(rows), [[_mm256_setzero_ps(); 2]; 16]);
        for half in 0..2 {
            for (four, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                let load = |row: usize| {
                    let row = 8 * half + row;
                    _mm256_set_m128(bytemuck::cast(fours[row + 4][four]), bytemuck::cast(fours[row][four]))
                };
                let zip = |a, b| (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let ((a, b), (c, d)) = (zip(load(0), load(2)), zip(load(1), load(3)));
                ((out[0][half], out[1][half]), (out[2][half], out[3][half])) = (zip(a, c), zip(b, d));
            }
        }
        bytemuck::cast(out)
    }
);

kernel!(
    #[inline(always)]
    pub fn narrow_avx512(avx512: Avx512, lanes: [i32; 16]) -> [u8; 16] {
        bytemuck::cast(_mm512_cvtepi32_epi8(bytemuck::cast(lanes)))
    }
);

kernel!(
    #[inline(always)]
    pub fn narrow_avx2(avx2: Avx2, lanes: [i32; 16]) -> [u8; 16] {
        let ([first, second], low_bytes): ([__m256i; 2], _) = (bytemuck::cast(lanes), _mm256_set1_epi32(0x0C08_0400));
        let words =
            _mm256_unpacklo_epi32(_mm256_shuffle_epi8(first, low_bytes), _mm256_shuffle_epi8(second, low_bytes));
        bytemuck::cast(_mm_unpacklo_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256::<1>(words)))
    }
);

kernel!(
    #[inline(always)]
    pub fn long_floats_avx512(avx512: Avx512, integers: [i64; 16]) -> Row {
        let [low, high]: [__m512i; 2] = bytemuck::cast(integers);
        bytemuck::cast([_mm512_cvtepi64_ps(low), _mm512_cvtepi64_ps(high)])
    }
);
