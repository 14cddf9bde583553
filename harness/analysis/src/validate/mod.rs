//! Is a model sound, and will ggml load it?

mod non_finite;
mod screen;
mod structure;
mod zeros;

use std::path::Path;

use gguf_exact::{Gguf, Model};
use rayon::prelude::*;
use serde::Serialize;

use self::non_finite::NonFinite;
use self::screen::Screen;
pub use self::structure::Ggml;
pub(crate) use self::structure::Structure;
use crate::source::Source;
use crate::work::Work;
use crate::{Error, Problem, Progress, Result, Severity, open_partial};

/// What a check found.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// Whether no problem is an error.
    pub sound: bool,
    /// What ggml's reader will do.
    pub ggml: Ggml,
    /// Tensors in the tables that could be read.
    pub tensors: usize,
    /// Those whose data was checked. One of the problems says why the others could not be.
    pub tensors_checked: usize,
    /// Errors, then warnings.
    pub problems: Vec<Problem>,
}

/// Opens and checks a model. A bad file gives a report; only a file that cannot be read gives an error.
pub fn validate(path: &Path, progress: Progress) -> Result<Report> {
    match open_partial(path) {
        Ok((model, faults)) => check(&model, &faults, progress),
        Err(Error::BadFile(problem)) => {
            Ok(Report { sound: false, ggml: Ggml::Refuses, tensors: 0, tensors_checked: 0, problems: vec![*problem] })
        }
        Err(error) => Err(error),
    }
}

/// Checks an open model. `faults` are those from [`Model::open_partial`]; after [`Model::open`] there are none.
pub fn check(model: &Model, faults: &[gguf_exact::Error], progress: Progress) -> Result<Report> {
    let decodable = |shard| Gguf::tensors(shard).filter_map(|tensor| Source::new(tensor).ok()).collect();
    let shards: Vec<Vec<Source>> = model.shards().iter().map(decodable).collect();
    let work = Work::new(progress, shards.iter().flatten().map(Source::len));
    let (Structure { mut problems, ggml }, payload) = rayon::join(
        || Structure::of(model, faults),
        || shards.iter().map(|sources| check_payload(sources, &work)).collect::<Result<Vec<_>>>(),
    );
    problems.extend(payload?.into_iter().flatten());
    problems.sort_by_key(|problem| problem.severity);
    Ok(Report {
        sound: problems.iter().all(|problem| problem.severity != Severity::Error),
        ggml,
        tensors: model.shards().iter().map(|shard| shard.tensors().len()).sum(),
        tensors_checked: shards.iter().map(Vec::len).sum(),
        problems,
    })
}

/// One pass over the tensors of a shard.
fn check_payload(sources: &[Source], work: &Work) -> Result<Vec<Problem>> {
    let check_tensor = |source: &Source| {
        let screen = Screen::new(source.ty);
        let (non_finite, runs) = work.fold(
            0..source.len(),
            &|values| Ok((NonFinite::find(source, &screen, values.clone()), zeros::find(source, values))),
            &|first, second| (first.0.merge(second.0), zeros::join(first.1, second.1)),
        )?;
        Ok((non_finite.problem(source), runs))
    };
    let (problems, runs): (Vec<_>, Vec<_>) = sources.par_iter().map(check_tensor).collect::<Result<_>>()?;
    Ok(problems.into_iter().flatten().chain(zeros::problems(sources, runs.concat())).collect())
}

impl Problem {
    /// A problem in a tensor's data.
    fn in_data(severity: Severity, kind: &str, source: &Source, offset: u64, what: &str) -> Self {
        let tensor = crate::Text::new(source.tensor.name()).to_string();
        let block = (offset - source.tensor.offset()) / source.ty.block_bytes() as u64;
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
