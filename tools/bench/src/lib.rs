//! A contender behind the functions of `reference/adapters/ggml_probe.cpp`.

#[cfg_attr(feature = "ours", path = "ours.rs")]
#[cfg_attr(feature = "anamnesis", path = "anamnesis.rs")]
#[cfg_attr(feature = "candle", path = "candle.rs")]
mod contender;

use std::ffi::{CStr, c_char};
use std::hint::black_box;
use std::slice;
use std::time::Instant;

/// # Safety
///
/// The pointers must be to `n_bytes` bytes and `count` floats.
#[unsafe(no_mangle)]
unsafe extern "C" fn probe_decode(id: u32, blocks: *const u8, n_bytes: usize, out: *mut f32, count: usize) -> bool {
    // SAFETY: the caller promises it.
    let (blocks, out) = unsafe { (slice::from_raw_parts(blocks, n_bytes), slice::from_raw_parts_mut(out, count)) };
    contender::decode(id, blocks, out).is_some()
}

/// The seconds that the contender's own allocating call takes, or NaN if it has none.
///
/// # Safety
///
/// The pointer must be to `n_bytes` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn probe_allocate(id: u32, blocks: *const u8, n_bytes: usize, count: usize) -> f64 {
    // SAFETY: the caller promises it.
    contender::time_allocating(id, unsafe { slice::from_raw_parts(blocks, n_bytes) }, count).unwrap_or(f64::NAN)
}

/// # Safety
///
/// The path must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn probe_open(path: *const c_char) -> i64 {
    // SAFETY: the caller promises it.
    let path = unsafe { CStr::from_ptr(path) }.to_str();
    path.ok().and_then(contender::count_keys).map_or(-1, |keys| keys as i64)
}

/// Freeing the result is not timed.
fn seconds<T, E>(call: impl FnOnce() -> Result<T, E>) -> Option<f64> {
    let start = Instant::now();
    let _result = black_box(call().ok()?);
    Some(start.elapsed().as_secs_f64())
}
