//! Results to stdout, and progress to stderr.

use std::io::{self, BufWriter, ErrorKind, Write};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

/// Prints a result as JSON, or else as `text` writes it. Colours are dropped unless a terminal wants them.
///
/// A reader that closes the pipe has seen enough: that is no error, and leaves the exit status as it would be.
pub fn print(json: bool, result: &impl Serialize, text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    to_stdout(anstream::stdout().lock(), |out| render(out, json, result, text))
}

pub fn render(
    out: &mut dyn Write,
    json: bool,
    result: &impl Serialize,
    text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    if !json {
        return text(out);
    }
    serde_json::to_writer_pretty(EscapeControls(&mut *out), result)?;
    writeln!(out)
}

pub fn to_stdout(stdout: impl Write, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(stdout);
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to stdout"),
    }
}

/// JSON allows DEL and the C1 controls as they are, but a terminal acts on them, and the colour filter drops DEL.
struct EscapeControls<W>(W);

impl<W: Write> Write for EscapeControls<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        // serde_json writes whole characters.
        let mut rest = str::from_utf8(json).map_err(io::Error::other)?;
        while let Some((at, control)) = rest.char_indices().find(|(_, c)| ('\x7f'..='\u{9f}').contains(c)) {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(control))?;
            rest = &rest[at + control.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes()).map(|()| json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A bar that shows only on a terminal, and clears itself when dropped.
pub fn progress(len: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent}% {eta} left").expect("the template is valid");
    ProgressBar::new(len).with_style(style).with_finish(ProgressFinish::AndClear)
}
