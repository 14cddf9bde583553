//! Ending in good order on Ctrl-C, and when a mapped file is cut short.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::TERM_SIGNALS;

/// The signal that was caught, or 0.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Set when a page of a mapped file could not be read, and zeros were read in its place.
pub static LOST_PAGE: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C and its kin only set this flag, so that children are ended and half-written files removed.
/// Those that the parent ignores, as `nohup` does, stay ignored.
pub fn catch(stop: Arc<AtomicBool>) -> io::Result<Arc<AtomicBool>> {
    for &signal in TERM_SIGNALS.iter().chain(os::HANG_UP).filter(|&&signal| !os::is_ignored(signal)) {
        signal_hook::flag::register_usize(signal, Arc::clone(&CAUGHT), signal as usize)?;
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    // Once caught, a limit on file size fails a write as a full disk does.
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
    Ok(stop)
}

/// Dies of the signal that was caught, if one was. A shell ends its loop only for a child that does so.
pub fn pass_on() {
    if let signal @ 1.. = CAUGHT.load(Ordering::SeqCst) {
        // If this returns, the exit status tells of the interruption.
        let _ = signal_hook::low_level::emulate_default_handler(signal as i32);
    }
}

pub use os::survive_lost_pages;

#[cfg(unix)]
#[expect(unsafe_code)]
mod os {
    use std::ffi::{c_int, c_void};
    use std::sync::atomic::Ordering;
    use std::{mem, ptr};

    pub const HANG_UP: &[c_int] = &[libc::SIGHUP];

    pub fn is_ignored(signal: c_int) -> bool {
        // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only reads the old one.
        unsafe {
            let mut old: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut old) == 0 && old.sa_sigaction == libc::SIG_IGN
        }
    }

    /// From now on, reading beyond the end of a file that shrank sets [`LOST_PAGE`](super::LOST_PAGE) and does not
    /// kill the process. The job must then be stopped, and its results thrown away.
    pub fn survive_lost_pages() {
        extern "C" fn handle(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
            // SAFETY: the kernel passes a valid `info`. BUS_ADRERR is raised only in the map of a file. We map those
            // read-only, so a page of zeros may stand in for one. These calls take no lock and allocate nothing.
            unsafe {
                let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
                let start = (*info).si_addr().map_addr(|address| address / page * page);
                let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED;
                super::LOST_PAGE.store(true, Ordering::SeqCst);
                if (*info).si_code != libc::BUS_ADRERR
                    || libc::mmap(start, page, libc::PROT_READ, flags, -1, 0) != start
                {
                    libc::signal(libc::SIGBUS, libc::SIG_DFL);
                    libc::raise(libc::SIGBUS);
                }
            }
        }
        // SAFETY: all zeros are a valid `sigaction`, and the handler has the form that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (handle as *const () as usize, libc::SA_SIGINFO);
            libc::sigaction(libc::SIGBUS, &action, ptr::null_mut());
        }
    }
}

/// Windows has no `nohup`, and lets no mapped file shrink.
#[cfg(not(unix))]
mod os {
    pub const HANG_UP: &[i32] = &[];

    pub fn is_ignored(_: i32) -> bool {
        false
    }

    pub fn survive_lost_pages() {}
}
