//! Any command as a subject, through the adapter protocol.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;

use super::Subject;
use super::process::Process;
use crate::Dump;
use crate::dump::Bytes;

/// Parsing takes several times this much memory.
const LARGEST_JSON: usize = 64 << 20;

/// A command that is run as `COMMAND FILE OUTDIR` for each file.
pub struct Adapter {
    name: String,
    command: Vec<OsString>,
    timeout: Duration,
}

impl Adapter {
    /// An adapter from a program and its first arguments. `timeout` is for each file.
    pub fn new(name: impl ToString, command: Vec<OsString>, timeout: Duration) -> Self {
        Self { name: name.to_string(), command, timeout }
    }

    /// Splits a command line into words as a POSIX shell would. No shell runs it.
    pub fn parse(line: &str, timeout: Duration) -> Result<Self> {
        let words = if Path::new(line).is_file() { Some(vec![line.into()]) } else { shlex::split(line) };
        let words = words.with_context(|| format!("the adapter command {line:?} has an unclosed quote"))?;
        ensure!(!words.is_empty(), "the adapter command is empty");
        Ok(Self::new(line, words.into_iter().map(OsString::from).collect(), timeout))
    }
}

impl Subject for Adapter {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn dump(&self, file: &Path) -> Result<Dump> {
        let folder = tempfile::tempdir()?;
        let mut process = Process::start(&self.command, &[file, folder.path()], None)?;
        let status = process.wait(self.timeout)?;
        let output = process.end();
        let read = match status {
            None => return Ok(Dump::TimedOut { output }),
            Some(status) if !status.success() => Err(anyhow::anyhow!("it ended with {status}")),
            Some(_) => read(folder.path()),
        };
        Ok(match read {
            Ok(Dump::Accepted(contents)) => Dump::Accepted(crate::dump::Contents { output, ..contents }),
            Ok(other) => other,
            Err(error) => Dump::Crashed { reason: format!("{error:#}"), output },
        })
    }
}

fn read(folder: &Path) -> Result<Dump> {
    let Some(json) = map(&folder.join("dump.json")).context("dump.json")? else { bail!("it wrote no dump.json") };
    ensure!(json.len() <= LARGEST_JSON, "dump.json is larger than {} MiB", LARGEST_JSON >> 20);
    let mut dump = Dump::parse(&json).context("dump.json is not valid")?;
    if let Dump::Accepted(contents) = &mut dump {
        for (index, tensor) in contents.tensors.iter_mut().enumerate() {
            let name = format!("{index}.bin");
            tensor.values = map(&folder.join(&name)).context(name)?;
        }
    }
    Ok(dump)
}

/// Maps a file rather than reading it, so that one of any size costs nothing until its size has been checked.
#[expect(unsafe_code)]
fn map(path: &Path) -> io::Result<Option<Bytes>> {
    match path.metadata().map(|metadata| metadata.is_file()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(false) => Err(io::Error::other("not a regular file")),
        // SAFETY: the adapter and its children have been ended, and nobody else knows this folder.
        _ => Ok(Some(Bytes::from_owner(unsafe { Mmap::map(&File::open(path)?) }?))),
    }
}
