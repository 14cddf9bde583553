//! What the IQ formats share: a codebook whose entries are several values, and ways to pack signs and scales.

use super::prelude::*;

/// A codebook of groups of eight small integers.
#[repr(align(64))]
pub(super) struct Eights<const ENTRIES: usize>(pub [[i8; 8]; ENTRIES]);

/// A codebook of groups of four, which is small enough to keep as floats.
#[repr(align(64))]
pub(super) struct Fours<const ENTRIES: usize>([[f32; 4]; ENTRIES]);

impl<const ENTRIES: usize> Eights<ENTRIES> {
    pub const fn new(bytes: &[u8]) -> Self {
        assert!(bytes.len() == 8 * ENTRIES);
        Self(table!(|entry| table!(|lane| bytes[8 * entry + lane].cast_signed())))
    }
}

impl<const ENTRIES: usize> Fours<ENTRIES> {
    pub const fn new(bytes: &[u8]) -> Self {
        assert!(bytes.len() == 4 * ENTRIES);
        Self(table!(|entry| table!(|lane| bytes[4 * entry + lane] as f32)))
    }
}

/// A block unpacked: a scale for each row, its entries, and a sign bit for each value.
pub(super) type Signed<Index, const N: usize> = (Row, [Index; N], [u8; 32]);
/// The same without signs.
pub(super) type AsIs = (Row, [u16; 32]);

pub(super) trait Grid {
    /// The entries that make up a row. Bits of an index beyond the size of the codebook are ignored.
    fn row<S: Simd>(&self, simd: S, indices: &[impl Copy + Into<usize>], row: usize) -> f32x16<S>;

    /// The second step of decoding.
    #[inline(always)]
    fn decode<S: Simd, const N: usize>(
        &self,
        simd: S,
        (scales, indices, signs): &Signed<impl Copy + Into<usize>, N>,
        out: &mut [Row; 16],
    ) {
        let signs: [u32; 8] = read(signs, 0);
        unroll!(row in 16 => {
            let negative = bit_lanes(simd, signs[row / 2], row % 2 * 16, 31);
            let magnitudes: u32x16<S> = (self.row(simd, indices, row) * scales[row]).bitcast();
            out[row] = *(magnitudes ^ negative).bitcast::<f32x16<S>>();
        });
    }

    /// The same for entries that carry their own signs.
    #[inline(always)]
    fn decode_as_is<S: Simd>(&self, simd: S, (scales, indices): &AsIs, out: &mut [Row; 16]) {
        unroll!(row in 16 => out[row] = *(self.row(simd, indices, row) * scales[row]));
    }
}

impl<const ENTRIES: usize> Grid for Eights<ENTRIES> {
    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, indices: &[impl Copy + Into<usize>], row: usize) -> f32x16<S> {
        let entry = |group: usize| bytemuck::must_cast(self.0[indices[2 * row + group].into() % ENTRIES]);
        floats(u64x2::load_array(simd, [entry(0), entry(1)]).bitcast())
    }
}

impl<const ENTRIES: usize> Grid for Fours<ENTRIES> {
    #[inline(always)]
    fn row<S: Simd>(&self, simd: S, indices: &[impl Copy + Into<usize>], row: usize) -> f32x16<S> {
        let entry = |group: usize| f32x4::load_array(simd, self.0[indices[4 * row + group].into() % ENTRIES]);
        entry(0).combine(entry(1)).combine(entry(2).combine(entry(3)))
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
    let bytes: u8x16<S> = u64x2::splat(simd, read(block, offset)).bitcast();
    floats((bytes.zip_low(bytes >> 4) & 0xF).bitcast())
}

/// `2 * sc + 1`.
#[inline(always)]
pub(super) fn odd<S: Simd>(sc: i32x16<S>) -> f32x16<S> {
    (sc + sc + 1).to_float()
}
