//! Codes of up to five bits. AVX-512 holds all their levels in registers, so it scales those once and lets each
//! code pick its own.

use super::lanes::*;

/// Codes that count upwards from a lowest level.
#[derive(Clone, Copy)]
pub struct Levels {
    bits: u32,
    lowest: i32,
}

/// What each four-bit code stands for.
#[derive(Clone, Copy)]
pub struct Codebook([i8; 16]);

impl Levels {
    /// Code `q` stands for `q + lowest`.
    pub const fn linear(bits: u32, lowest: i32) -> Self {
        Self { bits, lowest }
    }

    /// `level * scale`, for codes in the low bits of each lane.
    #[inline(always)]
    pub fn scaled<S: Simd>(self, codes: i32x16<S>, scale: f32x16<S>) -> Row {
        self.decode(
            codes,
            #[inline(always)]
            |levels| *(levels * scale),
        )
    }

    /// [`affine`] of the levels.
    #[inline(always)]
    pub fn shifted<S: Simd>(self, codes: i32x16<S>, scale: f32x16<S>, offset: f32x16<S>) -> Row {
        self.decode(
            codes,
            #[inline(always)]
            |levels| affine(levels, scale, offset),
        )
    }

    #[inline(always)]
    fn decode<S: Simd>(self, codes: i32x16<S>, scale: impl Fn(f32x16<S>) -> Row) -> Row {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = codes.simd.level().as_avx512() {
            let all = self.of(i32x16::from_fn(codes.simd, |code| code as i32));
            if self.bits == 5 {
                let upper = self.of(i32x16::from_fn(codes.simd, |code| 16 + code as i32));
                return super::x86::pick_of_two_avx512(avx512, scale(all), scale(upper), *codes);
            }
            return super::x86::pick_avx512(avx512, scale(all), *codes);
        }
        scale(self.of(codes))
    }

    /// The bits above a code do not matter.
    #[inline(always)]
    fn of<S: Simd>(self, codes: i32x16<S>) -> f32x16<S> {
        ((codes & ((1 << self.bits) - 1)) + self.lowest).to_float()
    }
}

impl Codebook {
    pub const fn new(table: &[u8; 16]) -> Self {
        Self(bytemuck::must_cast(*table))
    }

    pub const fn floats(self) -> Row {
        table!(|code| self.0[code] as f32)
    }

    /// `level * scale` for the low nibbles, then for the high ones.
    #[inline(always)]
    pub fn nibbles_scaled<S: Simd>(self, bytes: u8x16<S>, scale: f32x16<S>) -> [Row; 2] {
        [self.scaled(bytes, 0, scale), self.scaled(bytes, 4, scale)]
    }

    /// `level * scale`, for the codes that start at bit `shift` of each byte.
    #[inline(always)]
    pub fn scaled<S: Simd>(self, bytes: u8x16<S>, shift: u32, scale: f32x16<S>) -> Row {
        let table = i8x16::load_array(bytes.simd, self.0);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = bytes.simd.level().as_avx512() {
            return super::x86::pick_avx512(avx512, *(floats(table) * scale), *codes(bytes, shift));
        }
        *(floats(table.swizzle_dyn((bytes >> shift) & 0xF)) * scale)
    }
}
