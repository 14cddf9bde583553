//! What the IQ formats share: a codebook whose entries are several values, and ways to pack signs and scales.

use super::prelude::*;

/// A codebook of `ENTRIES` groups of `WIDTH` small integers.
pub(super) struct Grid<const WIDTH: usize, const ENTRIES: usize>(pub [[i8; WIDTH]; ENTRIES]);

impl<const WIDTH: usize, const ENTRIES: usize> Grid<WIDTH, ENTRIES> {
    pub const fn new(bytes: &[u8]) -> Self {
        assert!(bytes.len() == WIDTH * ENTRIES);
        Self(table!(|entry| table!(|lane| bytes[entry * WIDTH + lane].cast_signed())))
    }

    /// A block from its entries, a sign bit for each value, and a scale for each row.
    ///
    /// No entry holds a zero, so negating the integers gives the same bits as negating the products.
    #[inline(always)]
    pub fn decode<S: Simd>(
        &self,
        indices: &[impl Copy + Into<usize>],
        signs: u8x32<S>,
        scales: f32x16<S>,
        out: &mut [Row; 16],
    ) {
        let (simd, signs, scales) = (scales.simd, *signs, *scales);
        let (signs, scales) = (in_memory(&signs), in_memory(&scales));
        unroll!(row in 16 => {
            let negative = fearless_simd::mask8x16::from_bitmask(simd, read::<u16>(signs, 2 * row).into());
            let magnitudes = self.row(simd, indices, row);
            out[row] = *(floats(negative.select(-magnitudes, magnitudes)) * scales[row]);
        });
    }

    /// The same for entries that carry their own signs.
    #[inline(always)]
    pub fn decode_as_is<S: Simd>(&self, indices: &[u16], scales: f32x16<S>, out: &mut [Row; 16]) {
        let (simd, scales) = (scales.simd, *scales);
        let scales = in_memory(&scales);
        unroll!(row in 16 => out[row] = *(floats(self.row(simd, indices, row)) * scales[row]));
    }

    /// Bits of an index beyond the size of the codebook are ignored.
    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, indices: &[impl Copy + Into<usize>], row: usize) -> i8x16<S> {
        let entry = |group: usize| bytemuck::cast_slice(&self.0[indices[row * 16 / WIDTH + group].into() % ENTRIES]);
        match WIDTH {
            8 => fearless_simd::u64x2::load_array(simd, [read(entry(0), 0), read(entry(1), 0)]).bitcast(),
            _ => u32x4::load_array(simd, [read(entry(0), 0), read(entry(1), 0), read(entry(2), 0), read(entry(3), 0)])
                .bitcast(),
        }
    }
}

/// Indices from their low bytes and their higher bits.
#[inline(always)]
pub(super) fn extend<S: Simd>(low: u8x32<S>, high: u16x32<S>) -> u16x32<S> {
    let (first, second) = low.widen();
    first.combine(second) | (high << 8)
}

/// Adds to each seven signs the eighth, which makes the count of minus signs even.
#[inline(always)]
pub(super) fn with_parity<S: Simd>(seven: u8x32<S>) -> u8x32<S> {
    seven | (seven.count_ones() << 7)
}

/// Unpacks words that hold four times seven signs and then a scale. The scales come one for each row.
#[inline(always)]
pub(super) fn signs_and_scales<S: Simd>(words: u32x8<S>) -> (u8x32<S>, f32x16<S>) {
    let pairs = (words & 0x3FFF) | ((words << 2) & 0x3FFF_0000);
    let sevens = (pairs & 0x007F_007F) | ((pairs << 1) & 0x7F00_7F00);
    (with_parity(sevens.bitcast()), twice(words >> 28).bitcast::<i32x16<S>>().to_float())
}

/// Each lane twice, to turn what is given for 32 values into what is needed for each row.
#[inline(always)]
pub(super) fn twice<S: Simd>(lanes: u32x8<S>) -> u32x16<S> {
    let (first, second) = lanes.interleave(lanes);
    first.combine(second)
}

/// Sixteen packed four-bit scales.
#[inline(always)]
pub(super) fn nibble_scales<S: Simd>(simd: S, block: &[u8], offset: usize) -> f32x16<S> {
    let bytes: u8x16<S> = fearless_simd::u64x2::splat(simd, read(block, offset)).bitcast();
    floats((bytes.zip_low(bytes >> 4) & 0xF).bitcast())
}

/// `2 * sc + 1`.
#[inline(always)]
pub(super) fn odd<S: Simd>(sc: i32x16<S>) -> f32x16<S> {
    (sc + sc + 1).to_float()
}
