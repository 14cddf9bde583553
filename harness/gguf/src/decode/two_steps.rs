//! Decoding a large block in two steps: unpacking its scales and codes into memory, and writing its values.
//!
//! Widening or broadcasting from memory is part of a load, while from a register it costs a shuffle, and shuffles are
//! what kernels run out of. But a load waits long for the store just before it, and longer if that straddled two cache
//! lines. So what is unpacked is aligned, and each block is unpacked while the one before it is written.

use super::lanes::*;
use super::loops::pair_blocks;

/// The decoder for `fn(simd, &[u8; BLOCK_BYTES]) -> T` and `fn(simd, &T, &[u8; BLOCK_BYTES], &mut [Row; 16])`.
macro_rules! in_two_steps {
    ($unpack:ident, $write:ident) => {
        Some(|level, blocks, out| {
            fearless_simd::dispatch!(level, simd => $crate::decode::two_steps::run(
                blocks,
                out,
                #[inline(always)] |block| $unpack(simd, block),
                #[inline(always)] |unpacked, block, out| $write(simd, unpacked, block, out),
            ))
        })
    };
}

pub(crate) use in_two_steps;

/// A block's levels, and a scale for each row of them.
pub type Scaled = ([[i8; 64]; 4], Row);

#[repr(align(64))]
struct Aligned<T>(T);

#[inline(always)]
pub fn run<const BYTES: usize, T: bytemuck::Zeroable>(
    blocks: &[u8],
    out: &mut [f32],
    unpack: impl Fn(&[u8; BYTES]) -> T,
    write: impl Fn(&T, &[u8; BYTES], &mut [Row; 16]),
) {
    let mut rooms = [Aligned(T::zeroed()), Aligned(T::zeroed())];
    let [mut this, mut before] = rooms.each_mut();
    let (mut pairs, mut waiting) = (pair_blocks(blocks, out), None);
    loop {
        let next = pairs.next();
        if let Some((block, _)) = next {
            this.0 = unpack(block);
        }
        if let Some((block, out)) = waiting {
            write(&before.0, block, out);
        }
        if next.is_none() {
            return;
        }
        (this, before, waiting) = (before, this, next);
    }
}

/// The second step of most formats: each level times its row's scale.
#[inline(always)]
pub fn scale_rows<S: Simd, Block>(simd: S, (levels, scales): &Scaled, _: &Block, out: &mut [Row; 16]) {
    for ((out, levels), &scale) in out.iter_mut().zip(levels.as_flattened().as_chunks().0).zip(scales) {
        *out = *(floats(i8x16::load_array_ref(simd, levels)) * scale);
    }
}
