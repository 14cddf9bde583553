//! Random numbers that never change. A library's generator may, between its versions, and the corpus with it.

/// SplitMix64.
pub struct Random(u64);

impl Random {
    /// A stream of its own for each name, so that adding a case disturbs no other.
    pub fn named(name: &str) -> Self {
        name.bytes().fold(Self(0), |mut random, byte| Self(random.bits() ^ u64::from(byte)))
    }

    /// The next 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    /// The next `len` bytes.
    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len.next_multiple_of(8)];
        bytes.as_chunks_mut().0.fill_with(|| self.bits().to_le_bytes());
        bytes.truncate(len);
        bytes
    }
}
