//! Is a model sound, will it load, and is it true to its source?

mod batch;
mod holes;
mod junit;
mod kind;
mod layout;
mod loader;
mod non_finite;
mod original;
mod screen;
mod shards;
mod structure;
mod zeros;

use std::path::Path;

use gguf_exact::{Cause, Gguf, Model, Tensor};
use rayon::prelude::*;
use serde::Serialize;

pub use self::batch::{Batch, Outcome};
pub use self::junit::junit;
pub use self::kind::Kind;
pub(crate) use self::layout::check_layout;
use self::non_finite::NonFinite;
pub use self::original::{Fidelity, Figures, Grade, TensorFidelity};
use self::screen::Screen;
pub use self::structure::Ggml;
pub(crate) use self::structure::Structure;
use crate::open::path_of;
use crate::source::Source;
use crate::work::Work;
use crate::{Error, Imatrix, Problem, Progress, Result, Severity, Text, Watch, open_partial};

/// What a check found.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// The path of the file, or of the first shard, escaped.
    pub file: String,
    /// Whether no problem is an error.
    pub sound: bool,
    /// What it is for; unknown if a header or shard is lost.
    pub kind: Option<Kind>,
    /// What ggml's reader will do.
    pub ggml: Ggml,
    /// What llama.cpp's loader will make of its keys and tensors; unknown unless it is a whole [`Kind::Model`].
    pub llama_cpp: Option<LlamaCpp>,
    /// Tensors in the tables that could be read.
    pub tensors: usize,
    /// Those whose data was checked. One of the problems says why the others could not be.
    pub tensors_checked: usize,
    /// Errors, then warnings.
    pub problems: Vec<Problem>,
    /// How it stands to its original, if one was given and the data can be found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub original: Option<Fidelity>,
}

/// What llama.cpp's loader will make of a model. Only running it can show that it loads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum LlamaCpp {
    /// No rule was broken.
    NoFaultFound,
    /// A warning names something that it may refuse.
    MayRefuse,
    /// It will not load the model.
    Refuses,
}

/// What a model is compared with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The model that it was quantized from.
    pub original: Option<&'a Model>,
    /// The importances that it was quantized with.
    pub imatrix: Option<&'a Imatrix>,
}

impl Report {
    fn unopened(path: &Path, problem: Problem) -> Self {
        Self {
            file: Text::path(path).to_string(),
            sound: false,
            kind: None,
            ggml: Ggml::Refuses,
            llama_cpp: None,
            tensors: 0,
            tensors_checked: 0,
            problems: vec![problem],
            original: None,
        }
    }
}

/// Opens and checks a model. A bad file gives a report; only a file that cannot be read gives an error.
pub fn validate(path: &Path, progress: Progress) -> Result<Report> {
    match open_partial(path) {
        Ok((model, faults)) => check(&model, &faults, progress),
        Err(Error::BadFile(problem)) => Ok(Report::unopened(path, *problem)),
        Err(error) => Err(error),
    }
}

/// Checks an open model. `faults` are those from [`Model::open_partial`]; after [`Model::open`] there are none.
pub fn check(model: &Model, faults: &[gguf_exact::Error], progress: Progress) -> Result<Report> {
    check_against(model, faults, Options::default(), progress)
}

/// Like [`check`], and also compares the model with its original.
pub fn check_against(
    model: &Model,
    faults: &[gguf_exact::Error],
    options: Options,
    progress: Progress,
) -> Result<Report> {
    let models: Vec<_> = [model].into_iter().chain(options.original).collect();
    Watch::during(&models, || report(model, faults, options, progress))
}

fn report(model: &Model, faults: &[gguf_exact::Error], options: Options, progress: Progress) -> Result<Report> {
    let decodable = |shard| Gguf::tensors(shard).filter_map(|tensor| Source::stored(tensor).ok()).collect();
    let shards: Vec<Vec<Source>> = model.shards().iter().map(decodable).collect();
    // Quantizing takes so much longer that the bar shows only that.
    let lengths = || shards.iter().flatten().map(Source::len);
    let at_start = |_| progress(0.0);
    let work = Work::new(if options.original.is_some() { &at_start } else { progress }, lengths());
    let context = holes::Context::of(model, &shards);
    let is_whole = faults.iter().all(|fault| matches!(fault.cause(), Cause::TruncatedData { .. }));
    let by_the_loader = || {
        let kind = is_whole.then(|| Kind::of(model));
        (kind, kind.map(|kind| loader::check(model, kind)).unwrap_or_default())
    };
    let ((Structure { mut problems, ggml, llama_cpp, misplaced }, (kind, mistakes)), payload) = rayon::join(
        || rayon::join(|| Structure::of(model, faults), by_the_loader),
        || shards.par_iter().map(|sources| check_payload(sources, &context, &work)).collect::<Result<Vec<_>>>(),
    );
    let llama_cpp = llama_cpp.max(match mistakes.iter().map(|mistake| mistake.severity).min() {
        Some(Severity::Error) => LlamaCpp::Refuses,
        Some(Severity::Warning) => LlamaCpp::MayRefuse,
        None => LlamaCpp::NoFaultFound,
    });
    problems.extend(mistakes.into_iter().chain(shards::misfit(model)));
    let original = options.original.filter(|_| !misplaced.contains(&true));
    let mut tensors_checked = 0;
    // Data that is not where the table says is full of faults that have one cause.
    for ((found, sources), _) in payload?.into_iter().zip(&shards).zip(misplaced).filter(|(_, misplaced)| !misplaced) {
        problems.extend(found);
        tensors_checked += sources.len();
    }
    let work = if original.is_some() { Work::new(progress, lengths()) } else { work };
    let compared = original.map(|original| original::compare([model, original], options.imatrix, is_whole, &work));
    let (original, faithless) = compared.transpose()?.unzip();
    problems.extend(faithless.into_iter().flatten());
    work.finish()?;
    problems.sort_by_key(|problem| problem.severity);
    Ok(Report {
        file: Text::path(path_of(model)).to_string(),
        sound: problems.iter().all(|problem| problem.severity != Severity::Error),
        kind,
        ggml,
        llama_cpp: (kind == Some(Kind::Model)).then_some(llama_cpp),
        tensors: model.shards().iter().map(|shard| shard.tensors().len()).sum(),
        tensors_checked,
        problems,
        original,
    })
}

/// Whether llama-quantize noted that it used an imatrix.
fn had_imatrix(model: &Model) -> bool {
    model.metadata().any(|(key, _)| key.starts_with(b"quantize.imatrix."))
}

/// One pass over the tensors of a shard.
fn check_payload<'a>(sources: &'a [Source<'a>], context: &holes::Context<'a>, work: &Work) -> Result<Vec<Problem>> {
    let check_tensor = |source: &'a Source<'a>| {
        let screen = Screen::new(source.ty);
        let (non_finite, runs) = work.fold(
            0..source.len(),
            &|values| Ok((NonFinite::find(source, &screen, values.clone()), zeros::find(source, values))),
            &|first, second| (first.0.merge(second.0), zeros::join(first.1, second.1)),
        )?;
        Ok((non_finite.problem(source), (runs, zeros::is_all_zero(source).then_some(source))))
    };
    let (problems, (runs, zero)): (Vec<_>, (Vec<_>, Vec<_>)) =
        sources.par_iter().map(check_tensor).collect::<Result<_>>()?;
    let zeros = holes::problems(sources, runs.concat(), zero.into_iter().flatten().collect(), context);
    Ok(problems.into_iter().flatten().chain(zeros).collect())
}

impl Problem {
    /// A problem with a tensor as a whole.
    fn in_tensor(severity: Severity, kind: &str, tensor: Tensor, what: impl std::fmt::Display) -> Self {
        let name = Text::new(tensor.name()).to_string();
        let problem = Self::new(severity, kind, tensor.file().path(), format_args!("tensor \"{name}\": {what}"));
        Self { offset: Some(tensor.offset()), tensor: Some(name), ..problem }
    }

    /// A problem in a tensor's data.
    fn in_data(severity: Severity, kind: &str, source: &Source, offset: u64, what: &str) -> Self {
        let (tensor, block) = (Text::new(source.tensor.name()).to_string(), source.block_at(offset));
        let what = format!("byte {offset}: tensor \"{tensor}\", {} {block}: {what}", unit(source));
        Self {
            offset: Some(offset),
            tensor: Some(tensor),
            block: Some(block),
            ..Self::new(severity, kind, source.tensor.file().path(), what)
        }
    }
}

/// What to call a block.
fn unit(source: &Source) -> &'static str {
    if source.ty.block_len() == 1 { "value" } else { "block" }
}
