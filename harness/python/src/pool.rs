//! Threads for one call.

use pyo3::PyResult;
use pyo3::exceptions::PyOSError;
use rayon::ThreadPoolBuilder;

/// Runs `job` on all cores while this thread, which gets Python's signals, does `meanwhile`.
///
/// The threads end with the call. Those of rayon's global pool would be missing after a `fork`.
pub fn beside<T: Send>(job: impl FnOnce() -> T + Send, meanwhile: impl FnOnce() -> PyResult<()>) -> PyResult<T> {
    let pool = ThreadPoolBuilder::new().build().map_err(|error| PyOSError::new_err(error.to_string()))?;
    let mut result = None;
    pool.in_place_scope(|scope| {
        scope.spawn(|_| result = Some(job()));
        meanwhile()
    })?;
    Ok(result.expect("the scope waits for the job"))
}
