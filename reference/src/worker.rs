//! References for the formats that ggml does not have: the workers in `reference/workers`.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use xshell::Shell;

use crate::compiler::Compiler;
use crate::pins::{PINS, WorkerPin};
use crate::source::Source;
use crate::{Built, cache, gguf_py, run, sha256};

static WORKERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workers");
const SERVE_PY: &str = include_str!("../workers/support/serve.py");
const SERVE_H: &str = include_str!("../workers/support/serve.h");

/// A file of Python, C or C++ in `reference/workers`, which answers the worker protocol. Its name is the file's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PinnedWorker(&'static str);

/// A tensor type as a reference reports it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are those of `TensorType`")]
pub struct TypeInfo {
    pub id: u32,
    pub name: String,
    pub block_len: usize,
    pub block_bytes: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub row_header_bytes: usize,
}

fn is_zero(bytes: &usize) -> bool {
    *bytes == 0
}

impl PinnedWorker {
    /// Every one, in order of name.
    pub fn all() -> impl Iterator<Item = Self> {
        let names = WORKERS.files().filter_map(|file| file.path().to_str());
        names.filter(|name| [".py", ".c", ".cpp"].iter().any(|ending| name.ends_with(ending))).map(Self)
    }

    /// The one of this name.
    pub fn named(name: &str) -> Result<Self> {
        let found = Self::all().find(|worker| worker.0 == name);
        found.with_context(|| format!("there is no reference/workers/{name}, in Python, C or C++"))
    }

    /// The file's name.
    pub const fn name(self) -> &'static str {
        self.0
    }

    /// All that its answers depend on: its own code, and the pins of what it calls.
    pub fn source(self) -> String {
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
    pub fn build(self) -> Result<Built> {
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
            vec![self.compile(&[])?.into()]
        };
        Ok(Built { command, source: self.source() })
    }

    /// Builds it as a shared library with `probe_decode`, unless it is Python.
    pub fn probe(self) -> Result<Option<PathBuf>> {
        (!self.is_python()).then(|| self.compile(&["-shared"])).transpose()
    }

    /// The types whose geometry it states, in the word `sizes=NAME:ID:VALUES:BYTES:ROW_HEADER_BYTES,...` of its hello.
    pub fn types(self, built: &Built) -> Result<Vec<TypeInfo>> {
        let shell = Shell::new()?;
        let output = shell.cmd(&built.command[0]).args(&built.command[1..]).stdin("hello\n").quiet().read();
        let output = output.ok().with_context(|| format!("{self} fails"))?;
        let hello = output.lines().find(|line| line.starts_with("@ok"));
        let hello = hello.with_context(|| format!("{self} does not answer hello with @ok"))?;
        let sizes = hello.split_whitespace().filter_map(|word| word.strip_prefix("sizes="));
        let mut types = BTreeMap::new();
        for size in sizes.flat_map(|list| list.split(',')) {
            let info = TypeInfo::parse(size);
            let info =
                info.with_context(|| format!("{self} says {size:?}, not NAME:ID:VALUES:BYTES:ROW_HEADER_BYTES"))?;
            types.insert(info.id, info);
        }
        Ok(types.into_values().collect())
    }

    fn compile(self, link_flags: &[&str]) -> Result<PathBuf> {
        if let Some(obstacle) = self.obstacle() {
            bail!(obstacle);
        }
        let words = |list: fn(&'static WorkerPin) -> &'static Vec<String>| -> Vec<&str> {
            self.pin().into_iter().flat_map(list).map(String::as_str).collect()
        };
        let flags = [crate::ggml::EXACT, &words(|pin| &pin.flags)].concat();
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
        String::from_utf8_lossy(WORKERS.get_file(self.0).expect("it was listed").contents()).replace("\r\n", "\n")
    }
}

impl TypeInfo {
    fn parse(size: &str) -> Option<Self> {
        let (name, numbers) = size.split_once(':')?;
        let numbers: Vec<usize> = numbers.split(':').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [id, block_len @ (1..), block_bytes, row_header_bytes] = numbers[..] else { return None };
        Some(Self {
            id: id.try_into().ok()?,
            name: name.to_ascii_uppercase(),
            block_len,
            block_bytes,
            row_header_bytes,
        })
    }
}

impl fmt::Display for PinnedWorker {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.0)
    }
}
