//! What the commands on whole models share.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use clap::builder::styling::{AnsiColor, Style};
use ggufcheck_analysis::{Error, Problem, Progress, Severity};
use tabwriter::TabWriter;

use crate::{Finding, output};

pub const HEADING: Style = Style::new().bold();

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
        if stop.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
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
