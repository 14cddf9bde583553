//! Any command as a subject, through the adapter protocol.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use memmap2::Mmap;
use tempfile::TempDir;

use super::Subject;
use super::process::Process;
use crate::Dump;
use crate::dump::{Bytes, Contents};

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
        let folder = TempDir::with_prefix("ggufcheck-").context("cannot make a temporary folder")?;
        let mut process = Process::start(&self.command, &[file, folder.path()], None)?;
        let status = process.wait(self.timeout)?;
        let output = process.end();
        let read = match status {
            None => return Ok(Dump::TimedOut { output }),
            Some(status) if !status.success() => Err(anyhow!("it ended with {status}")),
            Some(_) => read(folder.path()),
        };
        Ok(match read {
            Ok(Dump::Accepted(contents)) => Dump::Accepted(Contents { output, ..contents }),
            Ok(Dump::Rejected { reason }) => Dump::rejected(format!("{}\n{output}", reason.0).trim()),
            Ok(other) => other,
            Err(error) => Dump::Crashed { reason: format!("{error:#}"), output },
        })
    }
}

fn read(folder: &Path) -> Result<Dump> {
    let Some(json) = map(&folder.join("dump.json")).context("dump.json")? else { bail!("it wrote no dump.json") };
    ensure!(json.len() <= LARGEST_JSON, "dump.json is larger than {} MiB", LARGEST_JSON >> 20);
    let mut dump =
        Dump::parse(&json).map_err(|error| locate(&json).unwrap_or(error)).context("dump.json is not valid")?;
    if let Dump::Accepted(contents) = &mut dump {
        for (index, tensor) in contents.tensors.iter_mut().enumerate() {
            let name = format!("{index}.bin");
            tensor.values = map(&folder.join(&name)).context(name)?;
        }
    }
    Ok(dump)
}

/// The fault in an accepting dump with its place, which serde loses while it looks for the verdict.
fn locate(json: &[u8]) -> Option<anyhow::Error> {
    let json = serde_json::from_slice::<serde_json::Value>(json).ok().filter(|json| json["verdict"] == "ok")?;
    serde_path_to_error::deserialize::<_, Contents>(json).err().map(|error| anyhow!("{error}"))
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
