//! One running worker: a request goes in as a line, and an answer comes out as one.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Read, Write};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::Program;
use super::process::{Log, Process};
use crate::subject::{Lapse, Reply, check_interrupt};

/// More output than this over one request is taken for an endless loop.
const FLOOD: usize = 256 << 20;
const LONGEST_LINE: u64 = 1 << 16;
/// How long a worker gets to end once its stdin has.
const GRACE: Duration = Duration::from_secs(2);

pub struct Session {
    requests: Option<PipeWriter>,
    answers: Receiver<Result<String, String>>,
    process: Process,
}

impl Session {
    pub fn start(program: &Program) -> Result<Self> {
        let ((stdin, requests), (lines, stdout)) = (io::pipe()?, io::pipe()?);
        let process = Process::start(&program.command, &[], Some(stdin), Some(stdout))?;
        let ((sender, answers), log) = (mpsc::sync_channel(2), process.log.clone());
        thread::spawn(move || sort_lines(lines, &sender, log));
        Ok(Self { requests: Some(requests), answers, process })
    }

    /// Whether it can take another request: it has not ended, and has no answer waiting that nobody asked for.
    pub fn is_ready(&self) -> bool {
        self.requests.is_some() && self.answers.try_recv() == Err(mpsc::TryRecvError::Empty)
    }

    /// Gives what follows `@ok`.
    pub fn ask(&mut self, request: &str, timeout: Duration) -> Result<Reply<String>> {
        // If it has ended, its stdout shows that too.
        _ = self.requests.as_mut().map(|pipe| pipe.write_all(format!("{request}\n").as_bytes()));
        let start = Instant::now();
        let lapse = loop {
            check_interrupt()?;
            match self.answers.recv_timeout(timeout.min(Duration::from_millis(20))) {
                Ok(answer) => return Ok(Reply { answer: answer.map_err(Lapse::Error), log: self.process.log.take() }),
                Err(RecvTimeoutError::Disconnected) => break self.how_it_ended(GRACE)?,
                // A child of its own may hold its stdout open.
                Err(_) if self.process.wait(Duration::ZERO)?.is_some() => match self.answers.recv_timeout(GRACE / 10) {
                    Ok(answer) => return Ok(Reply { answer: answer.map_err(Lapse::Error), log: self.process.end() }),
                    Err(_) => break self.how_it_ended(Duration::ZERO)?,
                },
                Err(_) if self.process.log.written() > FLOOD => {
                    break Lapse::Crashed(format!("it floods its output: over {} MiB with no answer", FLOOD >> 20));
                }
                Err(_) if start.elapsed() > timeout => break self.why_it_is_silent(timeout),
                Err(_) => {}
            }
        };
        self.requests = None;
        Ok(Reply { answer: Err(lapse), log: self.process.end() })
    }

    fn how_it_ended(&mut self, patience: Duration) -> Result<Lapse> {
        Ok(Lapse::Crashed(match self.process.wait(patience)? {
            Some(status) => format!("it ended with {status}"),
            None => "it closed its stdout".into(),
        }))
    }

    /// A worker that is only waiting for the next request ends when its stdin does, and its buffer then comes out.
    fn why_it_is_silent(&mut self, timeout: Duration) -> Lapse {
        let is_printing = self.process.log.written() > 1 << 20;
        self.requests = None;
        let late = self.answers.recv_timeout(GRACE.min(timeout));
        Lapse::TimedOut(match late {
            Ok(_) => format!(
                "its answer came only once its stdin was closed, after {timeout:?}. Unless it is that slow, it must \
                 end each answer with a line feed and flush stdout"
            ),
            Err(RecvTimeoutError::Disconnected) => "it wrote no line that starts with @ok or @error".into(),
            Err(_) if is_printing => format!("it floods its output, with no answer in {timeout:?}"),
            Err(_) => format!("it hangs, with no answer in {timeout:?}"),
        })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.requests.take().is_some() {
            _ = self.process.wait(GRACE);
        }
    }
}

/// Sends on the answers, and logs the rest.
fn sort_lines(stdout: PipeReader, answers: &SyncSender<Result<String, String>>, mut log: Log) -> io::Result<()> {
    let (mut stdout, mut line, mut starts_line) = (BufReader::new(stdout), Vec::new(), true);
    while stdout.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)? > 0 {
        match answer_in(&line).filter(|_| starts_line) {
            Some(answer) => _ = answers.send(answer),
            None => log.write_all(&line)?,
        }
        starts_line = line.ends_with(b"\n");
        line.clear();
    }
    Ok(())
}

/// What follows `@ok` or `@error`, if a line of a worker's is an answer.
pub fn answer_in(line: &[u8]) -> Option<Result<String, String>> {
    let text = String::from_utf8_lossy(line);
    // A progress bar leaves a carriage return behind it, and PowerShell starts with a byte order mark.
    let text = text.trim_end().rsplit(['\r', '\u{FEFF}']).next()?;
    match text.split_once([' ', '\t']).unwrap_or((text, "")) {
        ("@ok", rest) => Some(Ok(rest.into())),
        ("@error", rest) => Some(Err(rest.into())),
        _ => None,
    }
}
