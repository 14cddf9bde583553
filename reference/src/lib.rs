//! The references, which are ggml, gguf-py and the workers for other formats: their pins, their builds, and the dumps recorded from them.
//!
//! This crate never imports the implementation under test. Fetching and compiling need its feature `build`.

pub mod cache;
#[cfg(feature = "build")]
mod compiler;
#[cfg(feature = "build")]
pub mod ggml;
#[cfg(feature = "build")]
pub mod gguf_py;
#[cfg_attr(not(feature = "build"), expect(dead_code))]
mod pins;
mod quirks;
#[cfg(feature = "build")]
mod source;
mod worker;

use std::ffi::OsString;
use std::fmt;

#[cfg(feature = "build")]
use anyhow::Context;
use anyhow::Result;
use include_dir::{Dir, include_dir};
pub use quirks::{Quirk, quirk, quirks};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use worker::{PinnedWorker, TypeInfo};

/// The variable that replaces the pinned ggml with a `FOLDER` or a `GIT_URL#REVISION`.
pub const GGML_OVERRIDE: &str = "GGUFCHECK_GGML";
/// How the name of a source starts if it is not the pin.
pub const LOCAL_PREFIX: &str = "unpinned ";

/// An implementation whose results are the standard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reference {
    /// The C library.
    Ggml,
    /// The Python package `gguf`.
    GgufPy,
    /// The only reference for the formats that name it.
    #[serde(skip)]
    Worker(PinnedWorker),
}

/// A reference that has been built and can be run.
pub struct Built {
    /// The adapter or worker: a program and its first arguments.
    pub command: Vec<OsString>,
    /// Exactly which source it was built from.
    pub source: String,
}

impl Reference {
    /// Those that read GGUF files, and have ggml's types.
    pub const ALL: [Self; 2] = [Self::Ggml, Self::GgufPy];

    /// Fetches and builds the adapter, unless the cache has it.
    #[cfg(feature = "build")]
    pub fn build(self) -> Result<Built> {
        match self {
            Self::Ggml => ggml::adapter(),
            Self::GgufPy => gguf_py::adapter(),
            Self::Worker(worker) => worker.build(),
        }
        .with_context(|| format!("cannot build {self}"))
    }

    /// The [`Built::source`] that the pins ask for.
    pub fn pinned_source(self) -> String {
        match self {
            Self::Ggml => pins::PINS.ggml.to_string(),
            Self::GgufPy => pins::PINS.gguf_py_source(),
            Self::Worker(worker) => worker.source(),
        }
    }

    /// Why this machine cannot run it, if it cannot.
    pub fn obstacle(self) -> Option<String> {
        if let Self::Worker(worker) = self { worker.obstacle() } else { None }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Ggml => "ggml",
            Self::GgufPy => "gguf-py",
            Self::Worker(worker) => worker.name(),
        })
    }
}

impl Serialize for Reference {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A file of `reference/dumps`, which travels inside the binary.
pub fn recorded(path: &str) -> Option<&'static [u8]> {
    static DUMPS: Dir = include_dir!("$CARGO_MANIFEST_DIR/dumps");
    DUMPS.get_file(path).map(|file| file.contents())
}

/// A SHA-256 digest in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The command that a variable such as `$CC` holds, which may have arguments: `ccache gcc`.
#[cfg(feature = "build")]
fn command_in<'s>(shell: &'s xshell::Shell, variable: &str, default: &str) -> xshell::Cmd<'s> {
    let line = shell.var(variable).ok().filter(|line| !line.trim().is_empty()).unwrap_or(default.into());
    // A path may have spaces too.
    let words = if shell.path_exists(&line) { vec![&*line] } else { line.split_whitespace().collect() };
    shell.cmd(words[0]).args(&words[1..])
}

/// Fails with one plain message if a program that a build needs cannot be run.
#[cfg(feature = "build")]
fn require(command: xshell::Cmd, what: &str) -> Result<String> {
    let shown = command.to_string();
    command.quiet().ignore_stderr().read().ok().with_context(|| format!("{what} is needed, but `{shown}` fails"))
}

/// Runs a build step, and shows its output only if it fails.
pub fn run(command: xshell::Cmd) -> Result<()> {
    let shown = command.to_string();
    let output = command.quiet().ignore_status().output()?;
    anyhow::ensure!(output.status.success(), "`{shown}` failed:\n{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
