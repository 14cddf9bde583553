//! Ending in good order on Ctrl-C.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::TERM_SIGNALS;

/// From now on, Ctrl-C and its kin only set this flag, so that children are ended and half-written files removed.
pub fn catch(stop: Arc<AtomicBool>) -> io::Result<Arc<AtomicBool>> {
    for &signal in TERM_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::clone(&stop))?;
    // Once caught, a limit on file size fails a write as a full disk does.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(stop)
}
