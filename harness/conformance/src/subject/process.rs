//! A child process that cannot outlive, outwait or flood its parent.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, PipeWriter, Read};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use process_wrap::std::{ChildWrapper, CommandWrap};

/// How much of each end of a process's output is kept. A Rust panic says why at the start, and Python at the end.
const KEPT_BYTES: usize = 1000;

/// Setting this makes every run in progress end its adapters, remove its files and fail. It is for a Ctrl-C
/// handler: adapters are in process groups of their own, which the terminal does not signal.
pub fn interruption() -> Arc<AtomicBool> {
    static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
    FLAG.clone()
}

pub fn check_interrupt() -> Result<()> {
    ensure!(!interruption().load(Ordering::Relaxed), "interrupted");
    Ok(())
}

/// A running process, which is ended with all its children when dropped.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    output: Receiver<Vec<u8>>,
}

impl Process {
    /// Starts a command. Its stdout is kept with its stderr, unless it has somewhere else to go.
    pub fn start(words: &[OsString], arguments: &[&Path], stdout: Option<PipeWriter>) -> Result<Self> {
        let (log, log_writer) = io::pipe()?;
        let stdout = stdout.map_or_else(|| log_writer.try_clone(), Ok)?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(arguments).stdin(Stdio::null()).stdout(stdout).stderr(log_writer);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::std::JobObject);
        let child =
            command.spawn().with_context(|| format!("cannot start the adapter {:?}{}", words[0], hint(&words[0])))?;

        let (sender, output) = mpsc::channel();
        thread::spawn(move || sender.send(both_ends(log)));
        Ok(Self { child, output })
    }

    /// How it ended, or `None` if it is still running after `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Result<Option<ExitStatus>> {
        let start = Instant::now();
        loop {
            check_interrupt()?;
            let status = self.child.try_wait()?;
            if status.is_some() || start.elapsed() > timeout {
                return Ok(status);
            }
            thread::sleep((start.elapsed() / 16).clamp(Duration::from_micros(200), Duration::from_millis(20)));
        }
    }

    /// Ends it, and gives the first and the last that it printed.
    pub fn end(&mut self) -> String {
        _ = self.child.start_kill();
        // A child that left the group may hold the pipe open for ever.
        let output = self.output.recv_timeout(Duration::from_secs(1)).unwrap_or_default();
        String::from_utf8_lossy(&output).trim().into()
    }
}

fn hint(program: &OsStr) -> String {
    match program.to_string_lossy() {
        name if name.contains('=') => " (no shell runs the command; put `env` before it)".into(),
        name if !name.contains('/') && Path::new(program).is_file() => format!(" (did you mean ./{name}?)"),
        _ => String::new(),
    }
}

fn both_ends(mut log: impl Read) -> Vec<u8> {
    let (mut start, mut end, mut buffer, mut rest) = (Vec::new(), VecDeque::new(), vec![0; 1 << 16], 0);
    _ = log.by_ref().take(KEPT_BYTES as u64).read_to_end(&mut start);
    while let Ok(read @ 1..) = log.read(&mut buffer) {
        end.extend(&buffer[read.saturating_sub(KEPT_BYTES)..read]);
        end.drain(..end.len().saturating_sub(KEPT_BYTES));
        rest += read;
    }
    start.extend(if rest > KEPT_BYTES { "\n...\n" } else { "" }.bytes().chain(end));
    start
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
    }
}
