//! References for the formats that ggml does not have: the workers in `reference/workers`.

#[cfg(feature = "build")]
mod build;
mod sizes;

use std::fmt;

use include_dir::{Dir, include_dir};
pub use sizes::TypeInfo;

use crate::pins::{PINS, WorkerPin};
use crate::sha256;

static WORKERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workers");

/// A file of Python, C or C++ in `reference/workers`, which answers the worker protocol. Its name is the file's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PinnedWorker(&'static str);

impl PinnedWorker {
    /// The one of this name. If there is no such file, building it says so.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// Those that call a pinned library, which may have many more types than we do.
    pub fn forks() -> impl Iterator<Item = Self> {
        PINS.workers.keys().map(|name| Self(name))
    }

    /// The file's name.
    pub const fn name(self) -> &'static str {
        self.0
    }

    /// All that its answers depend on: its own code, and the pins of what it calls.
    pub(crate) fn source(self) -> String {
        let calls = match self.pin() {
            _ if self.is_python() => format!(", on {}", PINS.gguf_py_source()),
            Some(pin) => format!(", on {}, with {}", pin.source, pin.flags.join(" ")),
            None => String::new(),
        };
        format!("worker of sha256 {}{calls}", sha256(self.code()))
    }

    /// Why this machine cannot run it, if it cannot.
    pub fn obstacle(self) -> Option<String> {
        #[cfg(target_arch = "x86_64")]
        let has_avx2 = is_x86_feature_detected!("avx2");
        #[cfg(not(target_arch = "x86_64"))]
        let has_avx2 = false;
        (self.pin()?.needs_avx2 && !has_avx2).then(|| format!("{self} needs a CPU with AVX2"))
    }

    fn is_python(self) -> bool {
        self.0.ends_with(".py")
    }

    fn pin(self) -> Option<&'static WorkerPin> {
        PINS.workers.get(self.0)
    }

    fn code(self) -> String {
        String::from_utf8_lossy(WORKERS.get_file(self.0).map_or(&[][..], |file| file.contents())).replace("\r\n", "\n")
    }
}

impl fmt::Display for PinnedWorker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0)
    }
}
