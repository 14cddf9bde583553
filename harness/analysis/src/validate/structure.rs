//! What the header alone shows.

use gguf_exact::{Cause, Gguf, Model, Tensor, Warning, WarningKind};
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
            Cause::TruncatedData { .. } if model.tensors().any(size_wraps_in_ggml) => Ggml::Unknown,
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
            problems.extend(unswappable(shard));
        }
        Self { problems, ggml }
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

fn problem(shard: &Gguf, warning: &Warning) -> Problem {
    let Warning { kind, offset, count, .. } = *warning;
    // The tensor's own error names the id, and the forks that use it.
    if kind == WarningKind::UnknownType
        && let Some(error) = shard.tensors().find_map(|tensor| tensor.ty().err())
    {
        return Problem { kind: kind.to_string(), ..undecodable(&error, count) };
    }
    let severity = if kind.ggml_refuses() { Severity::Error } else { Severity::Warning };
    Problem { offset: Some(offset), count, ..Problem::new(severity, &kind.to_string(), shard.path(), warning) }
}
