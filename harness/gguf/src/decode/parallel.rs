//! Decoding on all cores, and into new memory.

use std::sync::{LazyLock, Mutex};
use std::thread;

use super::{Element, bytes_for, check_lengths, dequantize_as};
use crate::{Cause, Result, TensorType};

/// Values that a thread takes at a time: two huge pages of `f32`, and far more work than starting a thread.
const SHARE: usize = 1 << 20;

/// [`dequantize_as`] on all cores, if there is enough work for them.
pub fn dequantize_parallel<T: Element>(ty: TensorType, blocks: &[u8], out: &mut [T]) -> Result<()> {
    if out.len() <= SHARE {
        return dequantize_as(ty, blocks, out);
    }
    let grain = check_lengths(ty, blocks, out.len())?;
    let share = SHARE.next_multiple_of(grain);
    on_all_cores(blocks.chunks(bytes_for(ty, grain, share)).zip(out.chunks_mut(share)), |(blocks, out)| {
        dequantize_as(ty, blocks, out).expect("shares are whole blocks");
    });
    Ok(())
}

/// Each core takes the next share until none is left.
pub(crate) fn on_all_cores<T>(shares: impl ExactSizeIterator<Item = T> + Send, work: impl Fn(T) + Sync) {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let (threads, shares) = (CORES.min(shares.len()), Mutex::new(shares));
    let next = || shares.lock().expect("taking a share cannot panic").next();
    let work = || std::iter::from_fn(next).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be had, this one does its part too.
            _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

/// [`dequantize_parallel`] into new memory. A type with a [row header](TensorType::row_header_bytes) is refused,
/// since its bytes do not tell where rows start: use [`dequantize_rows_to_vec`].
pub fn dequantize_to_vec<T: Element>(ty: TensorType, blocks: &[u8]) -> Result<Vec<T>> {
    if ty.row_header_bytes() > 0 {
        return Err(Cause::RowLengthNeeded(ty).into());
    }
    dequantize_rows_to_vec(ty, blocks, ty.block_len())
}

/// The same for whole rows of `columns` values, of any type.
pub fn dequantize_rows_to_vec<T: Element>(ty: TensorType, blocks: &[u8], columns: usize) -> Result<Vec<T>> {
    if !columns.is_multiple_of(ty.block_len()) {
        return Err(Cause::PartialBlock { ty, row: columns as u64 }.into());
    }
    let rows = blocks.len().checked_div(ty.row_bytes(columns)).unwrap_or(0);
    let values = rows.saturating_mul(columns);
    if rows * ty.row_bytes(columns) != blocks.len() {
        return Err(Cause::LengthMismatch { ty, bytes: blocks.len(), values: values as u64 }.into());
    }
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
