//! What the header alone shows.

use gguf_exact::{Cause, Gguf, Model, Warning, WarningKind};
use serde::Serialize;

use crate::{Problem, Severity, plural};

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
}

impl Structure {
    pub fn of(model: &Model, faults: &[gguf_exact::Error]) -> Self {
        let verdicts = faults.iter().map(|fault| match fault.cause() {
            Cause::NulInKey | Cause::SizeOverflow => Ggml::Unknown,
            _ => Ggml::Refuses,
        });
        let mut ggml = verdicts.max().unwrap_or(Ggml::Accepts);
        let mut problems: Vec<_> = faults.iter().map(Problem::from).collect();
        for shard in model.shards() {
            let is_damaged = faults
                .iter()
                .any(|fault| fault.path() == shard.path() && matches!(fault.cause(), Cause::TruncatedData { .. }));
            for warning in shard.warnings() {
                if warning.kind.ggml_refuses() {
                    ggml = Ggml::Refuses;
                }
                // A file that is cut short has lost its padding too.
                if !(is_damaged && warning.kind == WarningKind::MissingPadding) {
                    problems.push(problem(shard, &warning));
                }
            }
        }
        Self { problems, ggml }
    }
}

fn problem(shard: &Gguf, warning: &Warning) -> Problem {
    let Warning { kind, offset, count, .. } = *warning;
    // The tensor's own error names the id, and the forks that use it.
    if kind == WarningKind::UnknownType
        && let Some(error) = shard.tensors().find_map(|tensor| tensor.ty().err())
    {
        let message = format!("{}; {} cannot be decoded", Problem::from(&error), plural(count, "tensor"));
        return Problem { kind: kind.to_string(), message, count, ..Problem::from(&error) };
    }
    let severity = if kind.ggml_refuses() { Severity::Error } else { Severity::Warning };
    Problem { offset: Some(offset), count, ..Problem::new(severity, &kind.to_string(), shard.path(), warning) }
}
