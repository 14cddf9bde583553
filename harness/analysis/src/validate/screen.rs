//! A quick way to know that blocks hold only finite values, without decoding them.

use std::ops::BitAnd;

use bytemuck::{Pod, pod_read_unaligned};
use fearless_simd::{Level, dispatch};
use gguf_exact::{Field, Kind, TensorType};

/// Looks at the exponents of a type's floats. Only an exponent that starts with many ones can be part of a NaN
/// or an infinity, or make one when it is multiplied.
pub struct Screen {
    block_bytes: usize,
    /// For each float, where a word starts in the block, and bits in that word that are then all set.
    exponents: Vec<(usize, u64)>,
}

impl Screen {
    pub fn new(ty: TensorType) -> Self {
        let block_bytes = ty.standalone_bytes();
        let word_bytes = block_bytes.min(8);
        let exponent = |field: &Field, item| {
            let float = field.kind.float()?;
            // A scale with the range of f32 overflows from 2^113 on, if codes stay below 2^15.
            let is_wide_factor = float.exponent_bits >= 8 && !matches!(field.kind, Kind::Value(_));
            let top_bits = if is_wide_factor { 4 } else { float.exponent_bits };
            let below = float.mantissa_bits + float.exponent_bits - top_bits;
            let bits: Vec<_> = field.positions(item).skip(below).take(top_bits).collect();
            let word = (bits.iter().min()? / 8).min(block_bytes - word_bytes);
            // Leaving out a bit that lies beyond the word only lets fewer blocks pass.
            let mask = bits.iter().filter_map(|bit| 1u64.checked_shl((bit - word * 8) as u32)).sum();
            Some((word, mask))
        };
        let floats = ty.fields().iter().filter(|field| field.kind.float().is_some());
        let exponents = floats.flat_map(|field| (0..field.count).filter_map(|item| exponent(field, item)));
        Self { block_bytes, exponents: exponents.collect() }
    }

    /// Whether every value of these little-endian blocks is sure to be finite.
    pub fn passes(&self, blocks: &[u8]) -> bool {
        !self.exponents.iter().any(|&(word, mask)| match self.block_bytes {
            1 => any_value_has(blocks, mask as u8),
            2 => any_value_has(blocks, mask as u16),
            4 => any_value_has(blocks, mask as u32),
            8 => any_value_has(blocks, mask),
            ..8 => true,
            step => blocks.chunks_exact(step).any(|block| has(&block[word..][..8], mask)),
        })
    }
}

#[inline(always)]
fn has<T: Pod + BitAnd<Output = T> + Eq>(word: &[u8], mask: T) -> bool {
    pod_read_unaligned::<T>(word) & mask == mask
}

fn any_value_has<T: Pod + BitAnd<Output = T> + Eq>(values: &[u8], mask: T) -> bool {
    // A loop that cannot end early is vectorized.
    dispatch!(Level::new(), _ => {
        let mut found = false;
        for value in values.chunks_exact(size_of::<T>()) {
            found |= has(value, mask);
        }
        found
    })
}
