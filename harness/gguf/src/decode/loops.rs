//! The loops that turn a kernel into a format's `decoder`.

use super::lanes::Row;

/// The decoder for a kernel `fn(simd, &[u8; BLOCK_BYTES], &mut [Row; BLOCK_LEN / 16])`.
macro_rules! by_block {
    ($kernel:ident) => {
        Some(|level, blocks, out| {
            fearless_simd::dispatch!(level, simd => {
                for (block, out) in $crate::decode::loops::pair_blocks(blocks, out) {
                    $kernel(simd, block, out);
                }
            })
        })
    };
}

/// The same for rows with a header, from a kernel `fn(simd, &[u8; ROW_HEADER_BYTES], &[u8; BLOCK_BYTES], &mut ..)`.
macro_rules! by_block_after_header {
    ($kernel:ident) => {
        Some(|level, row, out| {
            let (header, blocks) = row.split_first_chunk().expect("the lengths have been checked");
            fearless_simd::dispatch!(level, simd => {
                for (block, out) in $crate::decode::loops::pair_blocks(blocks, out) {
                    $kernel(simd, header, block, out);
                }
            })
        })
    };
}

/// The decoder for a plain type, from a kernel `fn(simd, &[u8; 16 * WIDTH]) -> Row`.
macro_rules! by_row {
    ($kernel:ident) => {
        Some(|level, bytes, out| {
            fearless_simd::dispatch!(level, simd => {
                $crate::decode::loops::each_row(bytes, out, #[inline(always)] |row| $kernel(simd, row))
            })
        })
    };
}

pub(crate) use {by_block, by_block_after_header, by_row};

#[inline(always)]
pub fn pair_blocks<'a, const BYTES: usize, const ROWS: usize>(
    blocks: &'a [u8],
    out: &'a mut [f32],
) -> impl Iterator<Item = (&'a [u8; BYTES], &'a mut [Row; ROWS])> {
    blocks.as_chunks().0.iter().zip(out.as_chunks_mut().0.as_chunks_mut().0)
}

#[inline(always)]
pub fn each_row<const BYTES: usize>(bytes: &[u8], out: &mut [f32], kernel: impl Fn(&[u8; BYTES]) -> Row) {
    let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) else {
        let mut padded = [0; BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        return out.copy_from_slice(&kernel(&padded)[..out.len()]);
    };
    // Stores that straddle cache lines are slower, so the loop starts at a line; the ends overlap it.
    let skipped = out.as_ptr().addr().wrapping_neg() % size_of::<Row>() / size_of::<f32>();
    out[..16].copy_from_slice(&kernel(first));
    for (row, [out]) in pair_blocks(&bytes[skipped * (BYTES / 16)..], &mut out[skipped..]) {
        *out = kernel(row);
    }
    let end = out.len();
    out[end - 16..].copy_from_slice(&kernel(last));
}
