//! References for the formats that ggml does not have: the workers in `reference/workers`.

mod sizes;

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use include_dir::{Dir, include_dir};
pub use sizes::TypeInfo;

use crate::compiler::Compiler;
use crate::pins::{PINS, WorkerPin};
use crate::source::Source;
use crate::{Built, cache, gguf_py, run, sha256};

static WORKERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workers");
const SERVE_PY: &str = include_str!("../../workers/support/serve.py");
const SERVE_H: &str = include_str!("../../workers/support/serve.h");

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

    /// Fetches and builds it, unless the cache has it.
    pub(crate) fn build(self) -> Result<Built> {
        let is_code = [".py", ".c", ".cpp"].iter().any(|ending| self.0.ends_with(ending));
        ensure!(is_code && WORKERS.contains(self.0), "there is no reference/workers/{self} in Python, C or C++");
        let command = if self.is_python() {
            let (python, packages) = gguf_py::packages()?;
            let folder = cache::entry("worker", &format!("{} {SERVE_PY}", self.code()), |folder| {
                std::fs::write(folder.join("serve.py"), SERVE_PY)?;
                Ok(std::fs::write(folder.join("worker.py"), self.code())?)
            })?;
            // -I and -S leave only the standard library and these two folders to import from.
            let start =
                "import runpy, sys; sys.path[:0] = sys.argv[1:]; runpy.run_module('worker', run_name='__main__')";
            vec![python.into(), "-I".into(), "-S".into(), "-c".into(), start.into(), folder.into(), packages.into()]
        } else {
            vec![self.compile(&[], &[])?.into()]
        };
        Ok(Built { command, source: self.source() })
    }

    /// Builds it with more compiler flags as a shared library with `probe_decode`, unless it is Python.
    pub fn probe(self, flags: &[&str]) -> Result<Option<PathBuf>> {
        (!self.is_python()).then(|| self.compile(flags, &["-shared"])).transpose()
    }

    fn compile(self, more_flags: &[&str], link_flags: &[&str]) -> Result<PathBuf> {
        if let Some(obstacle) = self.obstacle() {
            bail!(obstacle);
        }
        let words = |list: fn(&'static WorkerPin) -> &'static Vec<String>| -> Vec<&str> {
            self.pin().into_iter().flat_map(list).map(String::as_str).collect()
        };
        let flags = [crate::ggml::EXACT, &words(|pin| &pin.flags), more_flags].concat();
        let source = self.pin().map(|pin| Source::pinned(&pin.source)).transpose()?.unwrap_or_default();
        let compiler = Compiler::new(source, &words(|pin| &pin.include), &flags)?;
        let objects = compiler.objects(&words(|pin| &pin.compile))?;
        let key = format!("{} {objects:?} {link_flags:?} {} {SERVE_H}", compiler.key(), self.code());
        let folder = cache::entry("worker", &key, |folder| {
            let shell = compiler.shell_in(folder)?;
            shell.write_file("serve.h", SERVE_H)?;
            shell.write_file(self.0, self.code())?;
            run(compiler.link(&shell, self.0, &objects, "worker").args(link_flags))
        })?;
        Ok(folder.join("worker"))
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
