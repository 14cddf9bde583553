//! Building a worker.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::{PinnedWorker, WORKERS};
use crate::compiler::Compiler;
use crate::pins::WorkerPin;
use crate::source::Source;
use crate::{Built, cache, gguf_py, run};

const SERVE_PY: &str = include_str!("../../workers/support/serve.py");
const SERVE_H: &str = include_str!("../../workers/support/serve.h");

impl PinnedWorker {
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
}
