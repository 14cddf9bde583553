//! How one trial went.

use std::collections::BTreeSet;
use std::fmt;

use gguf_exact::TensorType;
use ggufcheck_corpus::Tier;
use ggufcheck_reference::Reference;
use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::compare::{HeaderComparison, Mismatch};
use crate::dump::Precision;

/// One trial: a file's verdict and header, or one tensor's values.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// The case's name, and for a tensor a slash and the tensor's.
    pub trial: String,
    /// The case's name.
    pub case: String,
    /// The case's tier.
    pub tier: Tier,
    /// The type of the tensor, or the type that the file is about.
    #[serde(rename = "type", serialize_with = "type_name")]
    pub ty: Option<TensorType>,
    /// How it went.
    #[serde(flatten)]
    pub status: Status,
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
    /// The optional parts of the header that the subject left out.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub not_reported: BTreeSet<&'static str>,
    /// The first and the last that the subject printed, if the trial went wrong.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub output: String,
}

/// How a trial went.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "status", content = "detail", rename_all = "kebab-case")]
pub enum Status {
    /// All that was compared is equal.
    Pass,
    /// The file is disputed, and the subject refused it, as it may.
    Declined(String),
    /// Something is wrong.
    Fail(Failure),
    /// The subject does not do this.
    Unsupported(String),
    /// The subject gave no verdict.
    Crash(String),
    /// The subject took too long.
    Timeout,
    /// The trial could not be run.
    Skipped(String),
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
    Header(Vec<String>),
    /// There are too few or too many values.
    WrongSize {
        /// In bytes.
        expected: u64,
        /// In bytes.
        actual: u64,
    },
    /// Values differ.
    Values(Box<Mismatch>),
    /// Values differ, and only the digest of the right ones is at hand.
    Digest,
}

impl Outcome {
    pub(crate) fn new(trial: String, case: String, tier: Tier, ty: Option<TensorType>, status: Status) -> Self {
        let (references, values, precision, notes, not_reported, output) = Default::default();
        Self { trial, case, tier, ty, status, references, values, precision, notes, not_reported, output }
    }

    /// Takes in how the header compares with one reference's.
    pub(crate) fn add_header(&mut self, reference: Reference, found: HeaderComparison) {
        self.references.insert(reference);
        self.not_reported.extend(found.not_reported);
        let earlier = if let Status::Fail(Failure::Header(lines)) = &self.status { &lines[..] } else { &[] };
        let differences = earlier.iter().chain(&found.differences).unique().cloned().collect_vec();
        if !differences.is_empty() {
            self.status = Status::Fail(Failure::Header(differences));
        }
    }

    /// Keeps the first thing that is not a pass.
    pub(crate) fn worsen(&mut self, status: Status) {
        if matches!(self.status, Status::Pass) {
            self.status = status;
        }
    }

    /// Whether the trial is about a file, not a tensor.
    pub fn is_file(&self) -> bool {
        self.trial == self.case
    }
}

impl Status {
    /// Whether this is a failure, a crash or a time-out.
    pub fn is_bad(&self) -> bool {
        matches!(self, Self::Fail(_) | Self::Crash(_) | Self::Timeout)
    }

    /// Whether the subject ran to its end.
    pub(crate) fn is_verdict(&self) -> bool {
        !matches!(self, Self::Crash(_) | Self::Timeout | Self::Skipped(_))
    }

    /// The word for it in a list of known failures, or `None` if it needs no line there.
    pub fn kind(&self) -> Option<&'static str> {
        Some(match self {
            Self::Pass | Self::Declined(_) | Self::Skipped(_) => return None,
            Self::Unsupported(_) => "unsupported",
            Self::Crash(_) => "crash",
            Self::Timeout => "timeout",
            Self::Fail(Failure::Rejected(_)) => "rejected",
            Self::Fail(Failure::Accepted) => "accepted",
            Self::Fail(Failure::Header(_)) => "header",
            Self::Fail(Failure::WrongSize { .. }) => "wrong-size",
            Self::Fail(Failure::Digest) => "wrong-value",
            Self::Fail(Failure::Values(mismatch)) => mismatch.class()?.into(),
        })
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
        const SHOWN: usize = 3;
        match self {
            Self::Pass => f.write_str("passes"),
            Self::Declined(reason) | Self::Fail(Failure::Rejected(reason)) => write!(f, "rejected: {reason}"),
            Self::Unsupported(reason) => write!(f, "unsupported: {reason}"),
            Self::Crash(reason) => write!(f, "crashed: {reason}"),
            Self::Timeout => f.write_str("timed out"),
            Self::Skipped(reason) => write!(f, "skipped: {reason}"),
            Self::Fail(Failure::Accepted) => f.write_str("accepted, but must be rejected"),
            Self::Fail(Failure::Header(lines)) if lines.len() > SHOWN => {
                write!(f, "{}\nand {} more differences", lines[..SHOWN].iter().format("\n"), lines.len() - SHOWN)
            }
            Self::Fail(Failure::Header(lines)) => lines.iter().format("\n").fmt(f),
            Self::Fail(Failure::WrongSize { expected, actual }) => {
                write!(f, "the values take {actual} bytes, not {expected}")
            }
            Self::Fail(Failure::Values(mismatch)) => mismatch.fmt(f),
            Self::Fail(Failure::Digest) => f.write_str(
                "the values do not have the recorded digest; `cargo xtask record --check` gets the full ones",
            ),
        }
    }
}

fn type_name<S: Serializer>(ty: &Option<TensorType>, serializer: S) -> Result<S::Ok, S::Error> {
    ty.map(TensorType::name).serialize(serializer)
}
