//! How one trial went.

use std::collections::BTreeSet;
use std::fmt;

use gguf_exact::{Escaped, TensorType};
use ggufcheck_corpus::{Case, Task, Tier};
use ggufcheck_reference::Reference;
use itertools::Itertools;
use serde::{Serialize, Serializer};

pub use crate::compare::Grade;
use crate::compare::{Coverage, HeaderDifference, Mismatch, OtherBlocks};
use crate::dump::Precision;

/// One trial: a file's verdict and header, or one tensor.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The case's name, and for a tensor a slash and the tensor's.
    pub trial: String,
    /// The case's name.
    pub case: String,
    /// What it says something about.
    pub task: Task,
    /// The case's tier.
    pub tier: Tier,
    /// The type of the tensor, or the type that the file is about.
    #[serde(rename = "type", serialize_with = "type_name")]
    pub ty: Option<TensorType>,
    /// How it went.
    #[serde(flatten)]
    pub status: Status,
    /// What it costs, if it passed or failed.
    pub grade: Option<Grade>,
    /// The references that it was compared with.
    pub references: BTreeSet<Reference>,
    /// Values compared.
    pub values: u64,
    /// What the subject declared that it decodes into.
    #[serde(skip_serializing_if = "Precision::is_exact")]
    pub precision: Precision,
    /// Why a reference was left out, or what else to know about it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub notes: BTreeSet<(Reference, String)>,
    /// Which optional parts of the header the subject gave.
    #[serde(flatten)]
    pub coverage: Coverage,
    /// The first and the last that the subject printed, if the trial went wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// Whether it speaks for its type. A tensor in a file that tests the container does not.
    #[serde(skip)]
    pub is_about_type: bool,
    /// Whether real models hold what it tries.
    #[serde(skip)]
    pub(crate) realism: Realism,
    /// The fault in the header that makes this tensor's failure no news.
    #[serde(skip)]
    pub follows_from: Option<HeaderDifference>,
}

/// How much of a trial's input real models hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Realism {
    Real,
    Mixed,
    Odd,
}

/// How a trial went.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", content = "detail", rename_all = "kebab-case")]
pub enum Status {
    /// Something was compared, and all of it is equal.
    Pass,
    /// The file is disputed, and the subject refused it or its values, as it may.
    Declined(String),
    /// Something is wrong.
    Fail(Failure),
    /// The subject does none of this, for its own reason.
    Unsupported(String),
    /// The subject gave no answer.
    Crash(String),
    /// The subject took too long.
    Timeout(String),
    /// The trial could not be run.
    Skipped(Skip),
}

/// What is wrong.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Failure {
    /// A must-accept file was refused, for this reason.
    Rejected(String),
    /// A must-reject file was accepted.
    Accepted,
    /// The metadata or the tensor table differs.
    Header(Vec<HeaderDifference>),
    /// The tensor is not in the dump.
    Missing,
    /// There is no answer, for this reason, though the subject supports the type.
    Incomplete(String),
    /// There is no answer, for this reason, though the type is required.
    Required(String),
    /// A worker answered `@error`.
    Error(String),
    /// The answer is too short or too long.
    WrongSize {
        /// In bytes.
        expected: u64,
        /// In bytes.
        actual: u64,
        /// How the first values compare.
        #[serde(skip)]
        start: Box<Mismatch>,
    },
    /// Integers or F64 were given as the right f32s, without saying so.
    UndeclaredF32,
    /// Values differ.
    Values(Box<Mismatch>),
    /// A quantizer's blocks differ.
    OtherBlocks(Box<OtherBlocks>),
    /// Values differ, and only the digest of the right ones is at hand.
    Digest,
    /// The references differ from each other or from our reader. It is no fault of the subject's.
    References(String),
}

/// Why a trial could not be run.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Skip {
    /// The trial of its file says why.
    #[strum(to_string = "the file was not read")]
    FileUnread,
    /// There is no right answer to compare with.
    #[strum(to_string = "no reference can check it")]
    NoReference,
    /// There is nothing to compare.
    #[strum(to_string = "it holds no values")]
    Empty,
    /// The subject is not asked again.
    #[strum(to_string = "the last requests of this kind all timed out")]
    GivenUp,
    /// Something that it needs is not to be had.
    #[strum(to_string = "{0}")]
    Unavailable(String),
}

impl Outcome {
    /// The trial of a case's file, before it is run.
    pub(crate) fn of(case: &Case, task: Task) -> Self {
        Self {
            trial: case.name.clone(),
            case: case.name.clone(),
            task,
            tier: case.tier,
            ty: case.ty,
            status: Status::Skipped(Skip::FileUnread),
            grade: None,
            references: BTreeSet::new(),
            values: 0,
            precision: Precision::default(),
            notes: BTreeSet::new(),
            coverage: Coverage::default(),
            output: String::new(),
            is_about_type: false,
            realism: if case.realistic { Realism::Real } else { Realism::Odd },
            follows_from: None,
        }
    }

    /// Whether the trial is about a file, not a tensor.
    pub fn is_file(&self) -> bool {
        self.trial == self.case
    }

    /// Whether anything that the subject said was compared with a reference.
    pub fn was_compared(&self) -> bool {
        !self.references.is_empty()
    }
}

impl Status {
    /// Whether this is a failure, a crash or a time-out.
    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Fail(_) | Self::Crash(_) | Self::Timeout(_))
    }

    /// The word for it in a list of known failures.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Declined(_) => "declined",
            Self::Skipped(_) => "skipped",
            Self::Unsupported(_) => "unsupported",
            Self::Crash(_) => "crash",
            Self::Timeout(_) => "timeout",
            Self::Fail(Failure::Rejected(_)) => "rejected",
            Self::Fail(Failure::Accepted) => "accepted",
            Self::Fail(Failure::Header(_)) => "header",
            Self::Fail(Failure::Missing) => "missing",
            Self::Fail(Failure::Incomplete(_)) => "incomplete",
            Self::Fail(Failure::Required(_)) => "required",
            Self::Fail(Failure::Error(_)) => "error",
            Self::Fail(Failure::WrongSize { .. }) => "wrong-size",
            Self::Fail(Failure::UndeclaredF32) => "as-f32",
            Self::Fail(Failure::References(_)) => "references",
            Self::Fail(Failure::OtherBlocks(_)) => "other-blocks",
            Self::Fail(Failure::Digest) => "wrong-value",
            Self::Fail(Failure::Values(mismatch)) => mismatch.class().map_or("pass", Into::into),
        }
    }

    /// How the values differ, if that is the failure.
    pub fn mismatch(&self) -> Option<&Mismatch> {
        if let Self::Fail(Failure::Values(mismatch)) = self { Some(mismatch) } else { None }
    }
}

impl From<Mismatch> for Status {
    fn from(mismatch: Mismatch) -> Self {
        if mismatch.class().is_some() { Self::Fail(Failure::Values(mismatch.into())) } else { Self::Pass }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pass => f.write_str("passes"),
            Self::Declined(reason) => write!(f, "declined: {reason}"),
            Self::Unsupported(reason) => write!(f, "unsupported: {reason}"),
            Self::Crash(how) => write!(f, "crashed: {how}"),
            Self::Timeout(how) => write!(f, "timed out: {how}"),
            Self::Skipped(reason) => write!(f, "skipped: {reason}"),
            Self::Fail(failure) => failure.fmt(f),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 3;
        match self {
            Self::Rejected(reason) => write!(f, "rejected: {reason}"),
            Self::Accepted => f.write_str("accepted, but must be rejected"),
            Self::Header(lines) if lines.len() > SHOWN => {
                write!(f, "{}\nand {} more differences", lines[..SHOWN].iter().format("\n"), lines.len() - SHOWN)
            }
            Self::Header(lines) => lines.iter().format("\n").fmt(f),
            Self::Missing => f.write_str("it is missing from the dump"),
            Self::Incomplete(reason) => write!(f, "no answer, though the type is supported: {reason}"),
            Self::Required(reason) => write!(f, "no answer, though the type is required: {reason}"),
            Self::Error(message) => write!(f, "error: {message}"),
            Self::WrongSize { expected, actual, .. } => write!(f, "the answer takes {actual} bytes, not {expected}"),
            Self::UndeclaredF32 => f.write_str(r#"the values are right as f32, but lack "precision": "f32""#),
            Self::Values(mismatch) => mismatch.fmt(f),
            Self::OtherBlocks(found) => found.fmt(f),
            Self::Digest => f.write_str(
                "the values do not have the recorded digest; `cargo xtask record --check` gets the full ones",
            ),
            Self::References(how) => f.write_str(how),
        }
    }
}

impl Serialize for Skip {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub(crate) fn type_name<S: Serializer>(ty: &Option<TensorType>, serializer: S) -> Result<S::Ok, S::Error> {
    ty.map(TensorType::name).serialize(serializer)
}

impl Outcome {
    /// A failure in full and safe to print: what differs, the block with its fields decoded, and the subject's log.
    pub fn describe(&self) -> String {
        let mut lines = vec![format!("{}: {}", self.trial, both_ends(&self.status.to_string()))];
        let first = self.status.mismatch().and_then(|mismatch| mismatch.first.as_ref());
        if let Some((ty, first)) =
            self.ty.zip(first).filter(|(ty, first)| first.block_bytes.len() == ty.standalone_bytes())
        {
            lines.push(format!("{ty} is {}", ty.formula()));
            for field in ty.fields().iter().filter(|field| ty.feeds(field, first.lane)) {
                let (item, show) = (ty.item_of(field, first.lane), |item| field.show(&first.block_bytes, item));
                lines.push(match field.count {
                    1 => format!("  {} = {}", field.name, show(0)),
                    2..=16 => format!(
                        "  {}[{item}] = {}, of {}",
                        field.name,
                        show(item),
                        (0..field.count).map(show).join(" ")
                    ),
                    _ => format!("  {}[{item}] = {}", field.name, show(item)),
                });
            }
            lines.push(format!("  block = {}", hex::encode(&first.block_bytes)));
        }
        lines.extend(both_ends(&self.output).lines().map(|line| format!("| {line}")));
        lines.iter().flat_map(|part| part.lines()).map(|line| Escaped::new(line).cut(700)).join("\n")
    }
}

fn both_ends(text: &str) -> String {
    const SHOWN: usize = 5;
    let mut lines = text.lines().collect_vec();
    if lines.len() > 2 * SHOWN + 1 {
        lines.splice(SHOWN..lines.len() - SHOWN, ["..."]);
    }
    lines.join("\n")
}
