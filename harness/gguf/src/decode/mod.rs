//! Running a format's kernel: at which SIMD level, into what, and on how many threads.

mod element;
pub(crate) mod lanes;
mod level;
pub(crate) mod levels;
pub(crate) mod loops;
mod parallel;
#[cfg(target_arch = "x86_64")]
mod streaming;
pub(crate) mod two_steps;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

pub use element::{Element, dequantize_as};
pub use level::SimdLevel;
pub(crate) use parallel::on_all_cores;
pub use parallel::{dequantize_parallel, dequantize_rows_to_vec, dequantize_to_vec};

use crate::{Cause, Result, TensorType};

/// Values decoded at a time into a buffer on the stack: whole blocks of every type, and a small part of L1.
const STAGE: usize = 1024;

/// Decodes little-endian `blocks` into `out`, which must hold exactly their values.
///
/// A type with a [row header](TensorType::row_header_bytes) needs whole rows; the two lengths tell how long they are.
///
/// It runs on this thread and allocates nothing. Every value has the bits that ggml gives, except that a NaN
/// may be any NaN.
#[inline]
pub fn dequantize(ty: TensorType, blocks: &[u8], out: &mut [f32]) -> Result<()> {
    SimdLevel::best().dequantize(ty, blocks, out)
}

/// Gives the fewest values that can be decoded by themselves: a block's, or a row's if rows have a header.
#[inline]
pub(crate) fn check_lengths(ty: TensorType, blocks: &[u8], values: usize) -> Result<usize> {
    let grain = match ty.row_header_bytes() {
        0 => ty.block_len(),
        header => {
            let headers = blocks.len().saturating_sub(ty.row_bytes(values) - header);
            (values / (headers / header).max(1)).max(1).next_multiple_of(ty.block_len())
        }
    };
    if values.is_multiple_of(grain) && bytes_for(ty, grain, values) == blocks.len() {
        Ok(grain)
    } else {
        Err(Cause::LengthMismatch { ty, bytes: blocks.len(), values: values as u64 }.into())
    }
}

#[inline]
fn bytes_for(ty: TensorType, grain: usize, values: usize) -> usize {
    (values / grain).saturating_mul(ty.row_bytes(grain))
}
