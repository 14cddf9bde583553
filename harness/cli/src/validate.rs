//! `ggufcheck validate`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail};
use ggufcheck_analysis::validate::{Batch, Fidelity, Ggml, Grade, Kind, LlamaCpp, Options, Outcome, Report, junit};
use ggufcheck_analysis::{Imatrix, Output, Severity, plural, significant};

use crate::models::{HEADING, LOST_PAGE, guarded, open, print, table, watched, write_problems};
use crate::{Finding, signals};

/// Check that models are sound, that ggml and llama.cpp will load them, and that they are true to their source
#[derive(clap::Args)]
pub struct Args {
    /// GGUF files, any shards of split models, or folders to look through
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also check that each tensor is a quantization of this model's
    #[arg(long, value_name = "FILE")]
    original: Option<PathBuf>,
    /// The importance matrix that the original was quantized with
    #[arg(long, value_name = "FILE", requires = "original")]
    imatrix: Option<PathBuf>,
    /// Print JSON: an object for one file, and else an array of them
    #[arg(long)]
    json: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "OUT")]
    junit: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Finding> {
    guarded(|| validate(args))
}

fn validate(args: &Args) -> Result<Finding> {
    let report_file = || args.junit.as_deref().map(|path| Output::report(path, &[])).transpose();
    report_file()?;
    let is_single = matches!(&args.paths[..], [path] if !path.is_dir());
    let original = args.original.as_deref().map(open).transpose().context("cannot use the original")?;
    let imatrix = args.imatrix.as_ref().map(Imatrix::open).transpose()?;
    let options = Options { original: original.as_ref(), imatrix: imatrix.as_ref() };
    let (mut batch, mut outcomes) = (Batch::new(&args.paths)?, Vec::new());
    while let Some(mut outcome) = watched(|progress| batch.check_next(options, progress)) {
        if signals::LOST_PAGE.swap(false, Ordering::SeqCst) {
            let (Outcome::Checked(Report { file, .. }) | Outcome::NotChecked { file, .. }) = outcome;
            outcome = Outcome::NotChecked { error: format!("{file}: {LOST_PAGE}"), file };
        }
        match &outcome {
            Outcome::Checked(report) if !args.json => print(false, &(), |out| write_report(out, report, is_single))?,
            Outcome::NotChecked { error, .. } if !is_single => anstream::eprintln!("error: {error}"),
            _ => {}
        }
        outcomes.push(outcome);
    }
    report_file()?.map(|file| file.write(&junit(&outcomes))).transpose()?;

    let count =
        |sound| outcomes.iter().filter(|&one| matches!(one, Outcome::Checked(report) if report.sound == sound)).count();
    let (sound, unsound) = (count(true), count(false));
    match &outcomes[..] {
        [Outcome::NotChecked { error, .. }] if is_single => bail!("{error}"),
        [only] if is_single => print(args.json, only, |_| Ok(()))?,
        all => print(args.json, &all, |out| writeln!(out, "\n{sound} of {} sound.", plural(all.len(), "model")))?,
    }
    match outcomes.len() - sound - unsound {
        0 => Ok(Finding::of(unsound == 0)),
        unchecked => bail!("{} could not be checked", plural(unchecked, "model")),
    }
}

fn write_report(out: &mut dyn Write, report: &Report, is_single: bool) -> io::Result<()> {
    report.original.iter().filter(|_| is_single).try_for_each(|original| write_inexact(out, original))?;
    write_problems(out, &report.problems)?;
    if !is_single {
        write!(out, "{}: ", report.file)?;
    }
    write!(out, "{HEADING}{}{HEADING:#}", if report.sound { "Sound" } else { "Not sound" })?;
    let warnings = report.problems.iter().filter(|problem| problem.severity == Severity::Warning).count();
    if report.sound && warnings > 0 {
        write!(out, ", with {}", plural(warnings, "warning"))?;
    }
    let loads = match (report.ggml, report.llama_cpp) {
        (Ggml::Refuses, Some(LlamaCpp::NoFaultFound | LlamaCpp::MayRefuse)) => {
            "ggml's reader refuses it only if it reads the data, which llama.cpp does itself"
        }
        (Ggml::Refuses, _) => "ggml will not load it",
        (Ggml::Unknown, _) => "ggml's reader may refuse it or misread it",
        (Ggml::Accepts, Some(LlamaCpp::Refuses)) => "ggml's reader will accept it, but llama.cpp will not load it",
        (Ggml::Accepts, Some(LlamaCpp::MayRefuse)) => "ggml's reader will accept it, but llama.cpp may not run it",
        (Ggml::Accepts, _) => "ggml's reader will accept it",
    };
    write!(out, ": {loads}.")?;
    if report.tensors > 0 {
        write!(out, " Data checked in {} of {}.", report.tensors_checked, plural(report.tensors, "tensor"))?;
    }
    if let Some(kind) = report.kind.filter(|&kind| kind != Kind::Model && (report.sound || kind != Kind::Other)) {
        write!(out, " It is {kind}.")?;
    }
    writeln!(out)?;
    report.original.iter().try_for_each(|original| write_grades(out, original))
}

fn write_inexact(out: &mut dyn Write, original: &Fidelity) -> io::Result<()> {
    let inexact = original.tensors.iter().filter(|tensor| tensor.grade != Grade::Exact);
    let mut measured = inexact.filter_map(|tensor| Some((tensor, tensor.figures?))).peekable();
    if measured.peek().is_none() {
        return Ok(());
    }
    writeln!(out, "{HEADING}Tensors that are not exactly ggml's quantization of the original{HEADING:#}")?;
    table(out, |out| {
        writeln!(out, "  name\ttype\tgrade\terror\tggml's\tblocks that differ")?;
        measured.try_for_each(|(tensor, figures)| {
            let [error, usual] = [figures.error, figures.ggml_error].map(significant);
            write!(out, "  {}\t{}\t{}\t{error}\t{usual}\t", tensor.name, tensor.ty, tensor.grade)?;
            writeln!(out, "{} of {}", figures.blocks_differing, figures.blocks)
        })
    })?;
    writeln!(out)
}

fn write_grades(out: &mut dyn Write, Fidelity { file, tensors }: &Fidelity) -> io::Result<()> {
    let count = |grade| tensors.iter().filter(|tensor| tensor.grade == grade).count();
    write!(
        out,
        "Against {file}: {} of {} are exactly what ggml makes",
        count(Grade::Exact),
        plural(tensors.len(), "tensor")
    )?;
    for (grade, words) in [(Grade::Close, "close"), (Grade::Wrong, "wrong"), (Grade::NotCompared, "not compared")] {
        if count(grade) > 0 {
            write!(out, ", {} {words}", count(grade))?;
        }
    }
    writeln!(out, ".")
}
