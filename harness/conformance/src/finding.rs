//! Failures that have one cause.

use gguf_exact::TensorType;
use ggufcheck_corpus::Task;
use itertools::Itertools;
use serde::Serialize;

use crate::compare::Lane;
use crate::outcome::type_name;
use crate::{Grade, Outcome};

/// Failures that have one cause.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// The worst of their grades.
    pub grade: Grade,
    /// What the worst of them was asked.
    pub task: Task,
    /// The type that all of them are about.
    #[serde(rename = "type", serialize_with = "type_name", skip_serializing_if = "Option::is_none")]
    pub ty: Option<TensorType>,
    /// What explains them.
    pub cause: Cause,
    /// The fields that are misread or differ.
    pub fields: Vec<&'static str>,
    /// The cause in words, or else the evidence.
    pub title: String,
    /// The trials, with the one that shows it best first.
    pub trials: Vec<String>,
    /// That one in full.
    pub example: String,
    /// One of its blocks that differs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub map: Option<LaneMap>,
    /// The command that reruns it.
    pub rerun: Option<String>,
}

/// What explains a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    /// The references differ, so the subject is not at fault.
    References,
    /// The blocks are taken for another type's.
    TypeId,
    /// Blocks are taken to have another size.
    BlockSize,
    /// The data is read from another place.
    ShiftedData,
    /// Something else in the header is misread.
    Header,
    /// The values or codes of a block are in another order.
    LaneOrder,
    /// Entries of a table differ.
    Codebook,
    /// Fields are misread.
    Field,
    /// Some of the answer is missing, unwritten or repeated.
    Incomplete,
    /// No experiment explains the values.
    Unknown,
    /// Sound files are rejected.
    Refusal,
    /// The subject ended, broke the protocol or reported an error.
    Crash,
    /// The subject took too long.
    Timeout,
    /// Bad files are accepted.
    Acceptance,
    /// The order, width or range of the arithmetic differs.
    Arithmetic,
}

/// One block, lane by lane.
#[derive(Clone, Debug, Serialize)]
pub struct LaneMap {
    /// Its index in its tensor.
    pub block: u64,
    /// Each lane's grade, its right value and the subject's.
    pub lanes: Vec<(Grade, String, String)>,
}

impl Finding {
    pub(crate) fn new(failures: &[&Outcome], cause: Cause, title: impl Into<String>) -> Self {
        // A header before what follows from it, and plain scales before odd ones.
        let rank = |outcome: &&&Outcome| {
            let conditions = outcome.status.mismatch().into_iter().flat_map(|mismatch| mismatch.lanes.keys());
            let oddest = conditions.map(|(_, condition)| condition.len()).max();
            (std::cmp::Reverse(outcome.grade), outcome.follows_from.is_some(), !outcome.is_about_type, oddest)
        };
        let example = *failures.iter().min_by_key(rank).expect("a finding has a failure");
        let others = failures.iter().filter(|outcome| outcome.trial != example.trial);
        let types = failures.iter().map(|outcome| outcome.ty.filter(|_| example.is_about_type));
        Self {
            grade: example.grade.unwrap_or(Grade::Wrong),
            task: example.task,
            ty: { types }.all_equal_value().ok().flatten(),
            cause,
            fields: Vec::new(),
            title: title.into(),
            trials: [&example].into_iter().chain(others).map(|outcome| outcome.trial.clone()).collect(),
            example: example.describe(),
            map: LaneMap::of(example),
            rerun: None,
        }
    }
}

impl LaneMap {
    fn of(outcome: &Outcome) -> Option<Self> {
        let (ty, mismatch) = (outcome.ty.filter(|ty| ty.block_len() > 1)?, outcome.status.mismatch()?);
        let (first, sample) = (mismatch.first.as_ref()?, mismatch.sample.as_ref()?);
        let start = (first.element - sample.first) as usize - first.lane;
        let lane = |(lane, &actual): (usize, &f32)| {
            let right = Lane::of(ty, &first.block_bytes, lane);
            let expected = outcome.precision.round(right.expected as f32);
            let grade = match actual {
                _ if actual.to_bits() == expected.to_bits() || (actual.is_nan() && expected.is_nan()) => Grade::Exact,
                _ if right.allows(actual.into(), mismatch.arithmetic) => Grade::Close,
                _ => mismatch.grade(),
            };
            (grade, format!("{expected:?}"), format!("{actual:?}"))
        };
        let lanes = sample.actual.get(start..start + ty.block_len())?.iter().enumerate().map(lane).collect();
        Some(Self { block: first.block, lanes })
    }
}

/// A finding for each cause and title that `explain` gives.
pub(crate) fn grouped(failures: &[&Outcome], explain: impl Fn(&Outcome) -> (Cause, String)) -> Vec<Finding> {
    let groups = failures.iter().copied().into_group_map_by(|outcome| explain(outcome));
    groups.into_iter().map(|((cause, title), failures)| Finding::new(&failures, cause, title)).collect()
}

/// A subject's message without the numbers and temporary paths that differ from file to file.
pub(crate) fn gist(message: &str) -> String {
    let word = |word: &str| {
        let bare = word.trim_matches(|it: char| it.is_ascii_punctuation() && it != '/');
        match bare.starts_with(|it: char| it.is_ascii_digit()) {
            _ if word.contains("ggufcheck-") || word.contains(".gguf") => "FILE".into(),
            true => word.replace(bare, "N"),
            false => word.to_owned(),
        }
    };
    format!("{:.200}", message.split_whitespace().map(word).join(" "))
}

/// The line of a log that says why a program ended: where Rust panicked and why, or else the last that names an error.
pub(crate) fn last_words(log: &str) -> String {
    let lines = log.lines().map(str::trim).filter(|line| !line.is_empty()).collect_vec();
    if let Some((at, (_, place))) =
        lines.iter().enumerate().find_map(|(at, line)| Some((at, line.split_once("panicked at ")?)))
    {
        let file = place.rsplit(['/', '\\']).next().unwrap_or_default();
        return format!("{file} {}", gist(lines.get(at + 1).unwrap_or(&"")));
    }
    let names_error = |line: &&&str| {
        ["Error", "error", "Exception", "ssert"].iter().any(|word| line.contains(word)) && !line.starts_with("at ")
    };
    lines.iter().rfind(names_error).or(lines.last()).map(|line| gist(line)).unwrap_or_default()
}
