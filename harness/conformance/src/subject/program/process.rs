//! A child process that cannot outlive, outwait or flood its parent.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeReader, PipeWriter, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use process_wrap::std::{ChildWrapper, CommandWrap};

use crate::subject::check_interrupt;

/// How much of each end of a process's output is kept. A Rust panic says why at the start, and Python at the end.
const KEPT_BYTES: usize = 1000;

/// A running process, which is ended with all its children when dropped.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    /// What it prints.
    pub log: Log,
    /// Disconnects once nothing more can be printed.
    logging: Receiver<()>,
}

/// The first and the last bytes that were written to it.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Ends>>);

#[derive(Default)]
struct Ends {
    start: Vec<u8>,
    end: VecDeque<u8>,
    written: usize,
}

impl Process {
    /// Starts a command. Its stdout is kept with its stderr, unless it has somewhere else to go.
    pub fn start(
        words: &[OsString],
        arguments: &[&Path],
        stdin: Option<PipeReader>,
        stdout: Option<PipeWriter>,
    ) -> Result<Self> {
        let (mut stderr, stderr_writer) = io::pipe()?;
        let stdout = stdout.map_or_else(|| stderr_writer.try_clone(), Ok)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(arguments);
        command.stdin(stdin.map_or_else(Stdio::null, Stdio::from)).stdout(stdout).stderr(stderr_writer);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        let child = command.spawn().with_context(|| format!("cannot start {:?}{}", words[0], hint(&words[0])))?;

        let (log, (done, logging)) = (Log::default(), mpsc::channel());
        let mut sink = log.clone();
        thread::spawn(move || drop((io::copy(&mut stderr, &mut sink), done)));
        Ok(Self { child, log, logging })
    }

    /// How it ended, or `None` if it is still running after `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<ExitStatus>> {
        let start = Instant::now();
        loop {
            check_interrupt()?;
            let status = self.child.try_wait()?;
            if status.is_some() || start.elapsed() >= timeout {
                return Ok(status);
            }
            thread::sleep((start.elapsed() / 16).clamp(Duration::from_micros(200), Duration::from_millis(20)));
        }
    }

    /// Ends it, and gives the first and the last that it printed.
    pub fn end(&mut self) -> String {
        _ = self.child.start_kill();
        // A child that left the group may hold the pipe open for ever.
        _ = self.logging.recv_timeout(Duration::from_secs(1));
        self.log.take()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}

fn hint(program: &OsStr) -> String {
    match program.to_string_lossy() {
        name if name.contains('=') => " (no shell runs the command; put `env` before it)".into(),
        name if !name.contains('/') && Path::new(program).is_file() => format!(" (did you mean ./{name}?)"),
        _ => String::new(),
    }
}

impl Log {
    fn ends(&self) -> MutexGuard<'_, Ends> {
        self.0.lock().expect("writing to a log does not panic")
    }

    /// Bytes written since it was last taken.
    pub fn written(&self) -> usize {
        self.ends().written
    }

    /// Gives what it holds, and starts again.
    pub fn take(&self) -> String {
        let Ends { mut start, end, written } = std::mem::take(&mut *self.ends());
        start.extend(if written > 2 * KEPT_BYTES { "\n...\n" } else { "" }.bytes().chain(end));
        String::from_utf8_lossy(&start).trim().into()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Ends { start, end, written } = &mut *self.ends();
        let (first, rest) = bytes.split_at(bytes.len().min(KEPT_BYTES - start.len()));
        start.extend(first);
        end.extend(&rest[rest.len().saturating_sub(KEPT_BYTES)..]);
        end.drain(..end.len().saturating_sub(KEPT_BYTES));
        *written += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
