//! The adapter protocol.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, bail};

use super::process::Process;
use super::{HOPELESS, Program, opened, scratch};
use crate::subject::{Lapse, Opened, Reply, Subject, Wanted};

/// A command that is run as `COMMAND FILE OUTDIR` for each file.
pub struct Adapter {
    program: Program,
    timeouts: AtomicUsize,
    has_answered: AtomicBool,
}

impl Adapter {
    /// An adapter from a program and its first arguments. `timeout` is for each file.
    pub fn new(name: impl ToString, command: Vec<OsString>, timeout: Duration) -> Self {
        Self::of(Program { name: name.to_string(), command, timeout })
    }

    /// Splits a command line into words as a POSIX shell would. No shell runs it.
    pub fn parse(line: &str, timeout: Duration) -> Result<Self> {
        Program::parse(line, timeout).map(Self::of)
    }

    fn of(program: Program) -> Self {
        Self { program, timeouts: 0.into(), has_answered: false.into() }
    }

    /// An argument that looks like a file, is none, and is named in the complaint of an interpreter that started.
    fn missing_script(&self, log: &str) -> Option<&Path> {
        let words = self.program.command[1..].iter().map(Path::new);
        words.filter(|word| !word.to_string_lossy().starts_with('-') && !word.exists()).find(|word| {
            let name = word.file_name().unwrap_or_default().to_string_lossy();
            let is_named = log.split(['/', '\\', '\'', '"', ':', '\n']).any(|part| part.trim().ends_with(&*name));
            !name.is_empty() && is_named && !self.has_answered.load(Relaxed)
        })
    }
}

impl Subject for Adapter {
    fn name(&self) -> String {
        self.program.name.clone()
    }

    fn read(&self, file: &Path, _: Wanted) -> Result<Reply<Opened>> {
        if self.timeouts.load(Relaxed) >= HOPELESS && !self.has_answered.load(Relaxed) {
            return Ok(Lapse::GivenUp.into());
        }
        let (folder, timeout) = (scratch()?, self.program.timeout);
        let mut process = Process::start(&self.program.command, &[file, folder.path()], None, None)?;
        let status = process.wait(timeout)?;
        let log = process.end();
        let answer = match status {
            Some(status) if status.success() => opened(folder),
            Some(status) => match self.missing_script(&log).filter(|_| is_about_missing_file(&log)) {
                Some(script) => bail!("cannot start {:?}: there is no file {}", self.name(), script.display()),
                None => Err(Lapse::Crashed(format!("it ended with {status}"))),
            },
            None => {
                self.timeouts.fetch_add(1, Relaxed);
                Err(Lapse::TimedOut(format!("it was still running after {timeout:?}")))
            }
        };
        self.has_answered.fetch_or(answer.is_ok(), Relaxed);
        Ok(Reply { answer, log })
    }
}

/// As Python, Node.js, the shells, Ruby, Perl, Java, Deno and their kin put it.
fn is_about_missing_file(log: &str) -> bool {
    let phrases = ["no such file", "cannot find", "not found", "could not find", "unable to access", "no module named"];
    phrases.iter().any(|phrase| log.to_lowercase().contains(phrase))
}
