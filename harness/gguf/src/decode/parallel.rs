//! Decoding on all cores, and into new memory.

use std::sync::{LazyLock, Mutex};
use std::thread;

use super::{Element, bytes_for, check_lengths, dequantize_as};
use crate::{Cause, Result, TensorType};

/// Values that a thread takes at a time: two huge pages of `f32`, and far more work than starting a thread.
const SHARE: usize = 1 << 20;

/// [`dequantize_as`] on all cores, if there is enough work for them.
pub fn dequantize_parallel<T: Element>(ty: TensorType, blocks: &[u8], out: &mut [T]) -> Result<()> {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    if out.len() <= SHARE {
        return dequantize_as(ty, blocks, out);
    }
    check_lengths(ty, blocks, out.len())?;
    let threads = CORES.min(out.len().div_ceil(SHARE));
    let shares = Mutex::new(blocks.chunks(bytes_for(ty, SHARE)).zip(out.chunks_mut(SHARE)));
    let next = || shares.lock().expect("taking a share cannot panic").next();
    let work = || {
        while let Some((blocks, out)) = next() {
            dequantize_as(ty, blocks, out).expect("shares are whole blocks");
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be had, this one does its part too.
            _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    Ok(())
}

/// [`dequantize_parallel`] into new memory.
pub fn dequantize_to_vec<T: Element>(ty: TensorType, blocks: &[u8]) -> Result<Vec<T>> {
    let values = (blocks.len() / ty.block_bytes()).saturating_mul(ty.block_len());
    let mut out = bytemuck::try_zeroed_vec(values).map_err(|()| Cause::OutOfMemory(values))?;
    #[cfg(target_os = "linux")]
    advise_huge_pages(bytemuck::cast_slice_mut(&mut out));
    dequantize_parallel(ty, blocks, &mut out)?;
    Ok(out)
}

/// Faulting in small pages costs several times more than decoding into them.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn advise_huge_pages(memory: &mut [u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    if let Some(pages) = memory.get_mut(skipped..).filter(|pages| pages.len() >= HUGE_PAGE) {
        // SAFETY: the range is ours, and this advice changes how it is backed, never what it holds.
        unsafe { libc::madvise(pages.as_mut_ptr().cast(), pages.len() / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
}
