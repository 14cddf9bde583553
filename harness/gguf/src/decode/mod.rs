//! Running a format's kernel: at which SIMD level, into what, and on how many threads.

mod element;
pub(crate) mod lanes;
mod level;
mod levels;
pub(crate) mod loops;
mod parallel;
#[cfg(target_arch = "x86_64")]
mod streaming;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use element::{Element, dequantize_as};
pub use level::SimdLevel;
pub use parallel::{dequantize_parallel, dequantize_to_vec};

use crate::{Cause, Result, TensorType};

/// A format's kernel in a loop, for any level. The lengths have been checked.
pub(crate) type Decoder = fn(fearless_simd::Level, &[u8], &mut [f32]);

/// Values decoded at a time into a buffer on the stack: whole blocks of every type, and a small part of L1.
const STAGE: usize = 1024;

/// Decodes little-endian `blocks` into `out`, which must hold exactly their values.
///
/// It runs on this thread and allocates nothing. Every value has the bits that ggml gives, except that a NaN
/// may be any NaN.
#[inline]
pub fn dequantize(ty: TensorType, blocks: &[u8], out: &mut [f32]) -> Result<()> {
    SimdLevel::best().dequantize(ty, blocks, out)
}

#[inline]
fn check_lengths(ty: TensorType, blocks: &[u8], values: usize) -> Result<()> {
    if values.is_multiple_of(ty.block_len()) && bytes_for(ty, values) == blocks.len() {
        Ok(())
    } else {
        Err(Cause::LengthMismatch { ty, bytes: blocks.len(), values: values as u64 }.into())
    }
}

#[inline]
fn bytes_for(ty: TensorType, values: usize) -> usize {
    (values / ty.block_len()).saturating_mul(ty.block_bytes())
}
