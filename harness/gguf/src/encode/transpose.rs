//! Between blocks that follow one another and blocks that lie side by side.

use super::lanes::*;
use crate::decode::lanes::*;

/// Fills `out` from sixteen places in `from`, one for each lane. Gives a sum that is not finite if a value is not.
#[inline(never)]
pub fn gather<S: Simd>(simd: S, from: &[f32], starts: &[usize; LANES], out: &mut [Floats<S>]) -> Floats<S> {
    vectorized!(simd, {
        let mut sum = all(simd, 0.0);
        for (tile, out) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let (from, mut rows) = (&from[LANES * tile..], [sum; LANES]);
            for (row, &start) in rows.iter_mut().zip(starts) {
                *row = Floats::from_slice(simd, &from[start..start + LANES]);
            }
            let mut tile_sum = all(simd, -0.0);
            for row in rows {
                tile_sum += row;
            }
            sum += tile_sum;
            *out = transpose(rows);
        }
        sum
    })
}

/// Writes each lane's words as a block. `out` needs room for a row after the last block.
#[inline(always)]
pub fn scatter<S: Simd>(words: &[Floats<S>], block_bytes: usize, out: &mut [u8]) {
    // Backwards, so that what a block's last row spills into the next block is overwritten.
    for (tile, words) in words.as_chunks::<LANES>().0.iter().enumerate().rev() {
        for (lane, row) in transpose(*words).iter().enumerate() {
            let start = lane * block_bytes + tile * size_of::<Row>();
            out[start..start + size_of::<Row>()].copy_from_slice(bytemuck::bytes_of::<Row>(row));
        }
    }
}

#[inline(always)]
fn transpose<S: Simd>(mut rows: [Floats<S>; LANES]) -> [Floats<S>; LANES] {
    #[cfg(target_arch = "x86_64")]
    if let (Some(avx2), None) = (rows[0].simd.level().as_avx2(), rows[0].simd.level().as_avx512()) {
        let mut tile = [[0.0; LANES]; LANES];
        for (plain, row) in tile.iter_mut().zip(&rows) {
            *plain = **row;
        }
        for (row, plain) in rows.iter_mut().zip(crate::decode::x86::transpose_avx2(avx2, &tile)) {
            **row = plain;
        }
        return rows;
    }
    for _ in 0..LANES.ilog2() {
        let before = rows;
        for (index, [first, second]) in rows.as_chunks_mut().0.iter_mut().enumerate() {
            (*first, *second) = before[index].interleave(before[index + LANES / 2]);
        }
    }
    rows
}
