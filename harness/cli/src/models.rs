//! What the commands on whole models share.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use clap::builder::styling::{AnsiColor, Style};
use gguf_exact::Model;
use ggufcheck_analysis::{Error, Problem, Progress, Severity, View, Watch};
use serde::Serialize;
use tabwriter::TabWriter;

use crate::{Finding, output, signals};

pub const HEADING: Style = Style::new().bold();
pub const LOST_PAGE: &str = "an input changed while it was being read, or its disk failed";

/// The models that were opened. Nothing is printed of one that has changed.
static INPUTS: RwLock<Watch> = RwLock::new(Watch::new());

#[derive(clap::Args)]
pub struct Stored {
    /// Take each tensor as ggml decodes it: apply no separate scale, and restore no shape
    #[arg(long)]
    stored: bool,
}

impl Stored {
    pub fn view(&self) -> View {
        if self.stored { View::Stored } else { View::Weights }
    }
}

pub fn open(path: &Path) -> Result<Model> {
    Ok(ggufcheck_analysis::open(path).inspect(watch)?)
}

pub fn watch(model: &Model) {
    INPUTS.write().expect("watching does not panic").add(model);
}

/// Fails if what was read cannot be trusted.
pub fn check_inputs() -> Result<()> {
    INPUTS.read().expect("watching does not panic").check()?;
    ensure!(!signals::LOST_PAGE.load(Ordering::SeqCst), LOST_PAGE);
    Ok(())
}

/// Runs a command. If an input changes meanwhile, that is the error, however the command ended.
pub fn guarded(command: impl FnOnce() -> Result<Finding>) -> Result<Finding> {
    signals::survive_lost_pages();
    let show_panic = panic::take_hook();
    panic::set_hook(Box::new(move |panic| check_inputs().map_or((), |()| show_panic(panic))));
    match panic::catch_unwind(AssertUnwindSafe(command)) {
        Ok(Ok(finding)) => Ok(finding),
        failed => check_inputs().and_then(|()| failed.unwrap_or_else(|panic| panic::resume_unwind(panic))),
    }
}

/// Like [`output::print`], but prints nothing if an input has changed by the time that all of it is made.
pub fn print(json: bool, result: &impl Serialize, text: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut whole = Vec::new();
    output::render(&mut whole, json, result, text)?;
    check_inputs()?;
    output::print(false, &(), |out| out.write_all(&whole))
}

/// Runs a job under a progress bar.
pub fn watched<T>(job: impl FnOnce(Progress) -> T) -> T {
    watched_until(&AtomicBool::new(false), job)
}

/// Runs a job under a progress bar, and asks it to end once `stop` is set.
pub fn watched_until<T>(stop: &AtomicBool, job: impl FnOnce(Progress) -> T) -> T {
    const STEPS: f64 = 1e4;
    let bar = output::progress(STEPS as u64);
    job(&|done| {
        bar.set_position((done * STEPS) as u64);
        let must_stop = stop.load(Ordering::Relaxed) || signals::LOST_PAGE.load(Ordering::Relaxed);
        if must_stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })
}

/// Makes a bad file a finding, as against a job that could not be done.
pub fn conclude(json: bool, result: Result<Finding>) -> Result<Finding> {
    let Err(error) = &result else { return result };
    match error.downcast_ref() {
        Some(Error::BadFile(problem)) => {
            anstream::eprintln!("error: {problem}");
            output::print(json, &serde_json::json!({ "problems": [problem] }), |_| Ok(()))?;
            Ok(Finding::Fault)
        }
        _ => result,
    }
}

pub fn write_problems(out: &mut dyn Write, problems: &[Problem]) -> io::Result<()> {
    problems.iter().try_for_each(|problem| {
        let colour = if problem.severity == Severity::Error { AnsiColor::Red } else { AnsiColor::Yellow };
        let style = colour.on_default().bold();
        writeln!(out, "{style}{}:{style:#} {problem}", problem.severity)
    })
}

/// Lines up the tab-separated cells that `rows` writes.
pub fn table(out: &mut dyn Write, rows: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut table = TabWriter::new(out);
    rows(&mut table)?;
    table.flush()
}

/// A figure, or a question mark if the file does not give it.
pub fn known(figure: Option<impl ToString>) -> String {
    figure.map_or_else(|| "?".into(), |figure| figure.to_string())
}
