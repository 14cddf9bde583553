//! Codes of up to five bits. Where registers hold all their levels, those are scaled once and each code picks its own.

use super::lanes::*;
#[cfg(target_arch = "x86_64")]
use super::x86;

/// Codes that count upwards from a lowest level.
#[derive(Clone, Copy)]
pub struct Levels {
    bits: u32,
    lowest: i32,
}

/// What each four-bit code stands for.
#[derive(Clone, Copy)]
pub struct Codebook {
    levels: [i8; 16],
    pub floats: Row,
    /// The low bytes and the high ones. A bf16 holds any signed byte, and needs no conversion.
    #[cfg(target_arch = "x86_64")]
    bf16: [[u8; 16]; 2],
}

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
        {
            let (level, first) = (codes.simd.level(), i32x16::from_fn(codes.simd, |code| code as i32));
            let all = scale(self.of(first));
            match (level.as_avx512(), level.as_avx2(), self.bits) {
                (Some(avx512), _, 5) => {
                    return x86::pick_of_two_avx512(avx512, all, scale(self.of(first + 16)), *codes);
                }
                (Some(avx512), ..) => return x86::pick_avx512(avx512, all, *codes),
                (_, Some(avx2), ..=2) => return x86::pick_avx2::<4>(avx2, all, *codes),
                _ => {}
            }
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
        let floats: Row = table!(|code| table[code].cast_signed() as f32);
        Self {
            levels: bytemuck::must_cast(*table),
            floats,
            #[cfg(target_arch = "x86_64")]
            bf16: table!(|byte| table!(|code| floats[code].to_le_bytes()[2 + byte])),
        }
    }

    /// `level * scale` for the low nibbles, then for the high ones.
    #[inline(always)]
    pub fn nibbles_scaled<S: Simd>(&self, bytes: u8x16<S>, scale: f32x16<S>) -> [Row; 2] {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = bytes.simd.level().as_avx512() {
            let scaled = *(f32x16::load_array(bytes.simd, self.floats) * scale);
            return [
                x86::pick_avx512(avx512, scaled, *codes(bytes, 0)),
                x86::pick_avx512(avx512, scaled, *codes(bytes, 4)),
            ];
        } else if let Some(avx2) = bytes.simd.level().as_avx2() {
            let [low, high] = x86::pick_nibbles_avx2(avx2, self.bf16, *bytes);
            return [*(scale * f32x16::load_array(bytes.simd, low)), *(scale * f32x16::load_array(bytes.simd, high))];
        }
        [self.scaled(bytes, 0, scale), self.scaled(bytes, 4, scale)]
    }

    /// `level * scale`, for the codes that start at bit `shift` of each byte.
    #[inline(always)]
    pub fn scaled<S: Simd>(&self, bytes: u8x16<S>, shift: u32, scale: f32x16<S>) -> Row {
        let (simd, nibbles) = (bytes.simd, (bytes >> shift) & 0xF);
        #[cfg(target_arch = "x86_64")]
        if let Some(avx512) = simd.level().as_avx512() {
            return *(scale * f32x16::load_array(simd, x86::pick_avx512(avx512, self.floats, *codes(bytes, shift))));
        } else if simd.level().as_sse4_2().is_none() {
            // SSE2 has no shuffle by indices.
            let nibbles = in_memory(&nibbles);
            return *(scale * f32x16::from_fn(simd, |lane| self.floats[usize::from(nibbles[lane] % 16)]));
        }
        *(floats(i8x16::load_array(simd, self.levels).swizzle_dyn(nibbles)) * scale)
    }
}
