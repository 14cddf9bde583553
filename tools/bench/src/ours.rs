//! gguf-exact, as a downstream crate calls it.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::slice;

use gguf_exact::{Gguf, SimdLevel, TensorType};

thread_local!(static LEVEL: Cell<SimdLevel> = Cell::new(SimdLevel::best()));

/// # Safety
///
/// The name must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn probe_hold_to(name: *const c_char) -> bool {
    // SAFETY: the caller promises it.
    let name = unsafe { CStr::from_ptr(name) }.to_str();
    SimdLevel::available().into_iter().find(|level| name == Ok(level.name())).map(|level| LEVEL.set(level)).is_some()
}

/// # Safety
///
/// The pointers must be to `count` floats, to `columns` floats or null, and to `n_bytes` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn probe_quantize_chunk(
    id: u32,
    values: *const f32,
    count: usize,
    columns: usize,
    importance: *const f32,
    out: *mut u8,
    n_bytes: usize,
) -> bool {
    // SAFETY: the caller promises it.
    let (values, importance, out) = unsafe {
        let importance = (!importance.is_null()).then(|| slice::from_raw_parts(importance, columns));
        (slice::from_raw_parts(values, count), importance, slice::from_raw_parts_mut(out, n_bytes))
    };
    TensorType::from_id(id).is_some_and(|ty| LEVEL.get().quantize(ty, values, columns, importance, out).is_ok())
}

pub fn decode(id: u32, blocks: &[u8], out: &mut [f32]) -> Option<()> {
    LEVEL.get().dequantize(TensorType::from_id(id)?, blocks, out).ok()
}

pub fn time_allocating(id: u32, blocks: &[u8], _count: usize) -> Option<f64> {
    let ty = TensorType::from_id(id)?;
    crate::seconds(|| gguf_exact::dequantize_to_vec::<f32>(ty, blocks))
}

pub fn count_keys(path: &str) -> Option<usize> {
    Some(Gguf::open(path).ok()?.metadata().len())
}
