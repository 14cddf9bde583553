//! What the header alone shows.

use std::collections::{HashMap, HashSet};

use gguf_exact::{Cause, Gguf, Model, Tensor, Warning, WarningKind};
use serde::Serialize;

use super::{Kind, LlamaCpp, layout};
use crate::{Problem, Severity, llama_cpp, plural};

/// What ggml's reader will do with a model's files. It does not look at the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Ggml {
    /// It will load them.
    Accepts,
    /// It may refuse them, or load them and misread them.
    Unknown,
    /// It will not load them, or a shard is missing.
    Refuses,
}

pub(crate) struct Structure {
    pub problems: Vec<Problem>,
    pub ggml: Ggml,
    pub llama_cpp: LlamaCpp,
    /// For each shard, whether its data is not where its table says.
    pub misplaced: Vec<bool>,
}

impl Structure {
    pub fn of(model: &Model, faults: &[gguf_exact::Error]) -> Self {
        let verdicts = faults.iter().map(|fault| match fault.cause() {
            Cause::NulInKey | Cause::SizeOverflow => Ggml::Unknown,
            Cause::TruncatedData { .. } if model.tensors().any(size_wraps_in_ggml) => Ggml::Unknown,
            _ => Ggml::Refuses,
        });
        let mut ggml = verdicts.max().unwrap_or(Ggml::Accepts);
        let mut llama_cpp = if faults.is_empty() { LlamaCpp::NoFaultFound } else { LlamaCpp::Refuses };
        let causes: HashMap<_, _> = faults.iter().rev().map(|fault| (fault.path(), fault.cause())).collect();
        let (mut problems, mut misplaced) = (Vec::new(), HashSet::new());
        for shard in model.shards() {
            if let Some(layout) = layout::explain(shard, causes.get(&shard.path()).copied()) {
                if layout.severity == Severity::Error {
                    misplaced.insert(shard.path());
                    ggml = ggml.max(Ggml::Unknown);
                }
                problems.push(layout);
            }
            problems.extend(unswappable(shard));
        }
        let architecture = model.get("general.architecture").and_then(|name| name.as_string());
        let is_foreign = architecture.is_some_and(|name| llama_cpp::find("architecture", name).is_none());
        // These limits are ggml's and llama.cpp's own, and say nothing against a file that is not for them.
        let is_excused = |kind| match kind {
            WarningKind::SplitKey => is_foreign,
            WarningKind::ManyDimensions | WarningKind::LongTensorName => {
                is_foreign && Kind::of(model) == Kind::Diffusion
            }
            _ => false,
        };
        for (shard, warning) in model.warnings() {
            if warning.kind.ggml_refuses() {
                ggml = Ggml::Refuses;
            }
            llama_cpp = llama_cpp.max(match warning.kind.llama_cpp() {
                gguf_exact::LlamaCpp::Loads => LlamaCpp::NoFaultFound,
                gguf_exact::LlamaCpp::MayAbort => LlamaCpp::MayRefuse,
                gguf_exact::LlamaCpp::Refuses => LlamaCpp::Refuses,
            });
            // Padding is lost along with whatever else is, and misplaced bytes are odd in every way.
            let is_cut = matches!(causes.get(&shard.path()), Some(Cause::TruncatedData { .. }));
            if !(misplaced.contains(&shard.path()) || is_cut && warning.kind == WarningKind::MissingPadding) {
                problems.push(problem(shard, &warning, is_excused(warning.kind)));
            }
        }
        let faults = faults.iter().filter(|fault| !misplaced.contains(&fault.path())).map(Problem::from);
        let problems = faults.chain(problems).collect();
        let misplaced = model.shards().iter().map(|shard| misplaced.contains(&shard.path())).collect();
        Self { problems, ggml, llama_cpp, misplaced }
    }
}

/// ggml multiplies a row's length by the bytes of a block before it divides by the values of one.
fn size_wraps_in_ggml(tensor: Tensor) -> bool {
    tensor.ty().is_ok_and(|ty| tensor.row_len().checked_mul(ty.block_bytes() as u64).is_none())
}

/// The tensors of a big-endian file whose types have no agreed layout in that order.
fn unswappable(shard: &Gguf) -> Option<Problem> {
    let errors = shard.tensors().filter_map(|tensor| tensor.blocks(0..0).err());
    let mut errors = errors.filter(|error| matches!(error.cause(), Cause::BigEndianUndefined(_)));
    let first = errors.next()?;
    Some(undecodable(&first, 1 + errors.count() as u64))
}

fn undecodable(first: &gguf_exact::Error, count: u64) -> Problem {
    let problem = Problem::from(first);
    Problem { message: format!("{problem}; {} cannot be decoded", plural(count, "tensor")), count, ..problem }
}

fn problem<'a>(shard: &'a Gguf, warning: &Warning, is_excused: bool) -> Problem {
    use WarningKind::{ForkType, OtherGeometry, UnknownType};
    let Warning { kind, offset, count, .. } = *warning;
    // The tensor's own error names the id, and the forks that use it.
    let its_error = |tensor: Tensor| {
        let error = tensor.ty().err()?;
        let own = match error.cause() {
            Cause::OtherGeometry { .. } => OtherGeometry,
            _ if tensor.fork().is_some() => ForkType,
            _ => UnknownType,
        };
        (own == kind).then_some(error)
    };
    if matches!(kind, UnknownType | OtherGeometry | ForkType) {
        let mut errors = shard.tensors().filter_map(its_error);
        if let Some(first) = errors.next() {
            return Problem { kind: kind.to_string(), ..undecodable(&first, 1 + errors.count() as u64) };
        }
    }
    let of_a_fork = |tensor: Tensor<'a>| Some((tensor, tensor.type_name()?, tensor.fork()?));
    if let Some((tensor, ty, fork)) = (kind == ForkType).then(|| shard.tensors().find_map(of_a_fork)).flatten() {
        let what =
            format!("{ty} is a type of {fork}, which ggml will not load ({} in all)", plural(count, "such tensor"));
        return Problem { count, ..Problem::in_tensor(Severity::Error, &kind.to_string(), tensor, what) };
    }
    let is_refused = kind.llama_cpp() == gguf_exact::LlamaCpp::Refuses;
    let severity = if is_refused && !is_excused { Severity::Error } else { Severity::Warning };
    Problem { offset: Some(offset), count, ..Problem::new(severity, &kind.to_string(), shard.path(), warning) }
}
