//! Counts by type and by tier.

use std::collections::BTreeMap;
use std::fmt;

use gguf_exact::TensorType;
use ggufcheck_corpus::Tier;
use ggufcheck_reference::Reference;
use itertools::Itertools;
use serde::Serialize;

use super::Report;
use crate::{Outcome, Status};

/// How some trials went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "they count each `Status`")]
pub struct Tally {
    pub passed: usize,
    pub failed: usize,
    pub crashed: usize,
    pub timed_out: usize,
    pub unsupported: usize,
    pub declined: usize,
    pub skipped: usize,
    /// Values compared.
    pub values: u64,
}

/// The trials of one type or tier.
#[derive(Debug, Serialize)]
pub struct Row {
    /// The type or tier.
    pub name: String,
    /// How they went.
    pub tally: Tally,
    /// The tally in words.
    pub result: String,
    /// Values compared with each reference.
    pub values: BTreeMap<Reference, u64>,
}

impl Tally {
    pub(crate) fn of<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Self {
        let mut tally = Self::default();
        for outcome in outcomes {
            tally.values += outcome.values;
            *match outcome.status {
                Status::Pass => &mut tally.passed,
                Status::Declined(_) => &mut tally.declined,
                Status::Fail(_) => &mut tally.failed,
                Status::Unsupported(_) => &mut tally.unsupported,
                Status::Crash(_) => &mut tally.crashed,
                Status::Timeout => &mut tally.timed_out,
                Status::Skipped(_) => &mut tally.skipped,
            } += 1;
        }
        tally
    }

    /// Failures, crashes and time-outs.
    pub fn bad(&self) -> usize {
        self.failed + self.crashed + self.timed_out
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let counts = [
            (self.passed, "passed"),
            (self.failed, "failed"),
            (self.crashed, "crashed"),
            (self.timed_out, "timed out"),
            (self.unsupported, "unsupported"),
            (self.declined, "declined"),
            (self.skipped, "skipped"),
        ];
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).format(", ").fmt(f)
    }
}

impl Report {
    /// A row for each type. The tensors of files that are about the container count by tier instead.
    pub fn rows_by_type(&self) -> Vec<Row> {
        let of_type = |ty| self.row(ty, |outcome| is_about_type(outcome) && outcome.ty == Some(ty));
        TensorType::ALL.iter().copied().filter_map(of_type).collect()
    }

    /// A row for each tier of the files that are about the container, one for the headers of whole models, and one for the graphs.
    pub fn rows_by_tier(&self) -> Vec<Row> {
        let of_tier = |tier| self.row(tier, |outcome| is_container(outcome) && outcome.tier == tier);
        let tiers = [Tier::MustAccept, Tier::MustReject, Tier::Disputed].into_iter().filter_map(of_tier);
        let headers =
            self.row("headers", |outcome| !is_container(outcome) && !is_graph(outcome) && outcome.ty.is_none());
        tiers.chain(headers).chain(self.row("graphs", is_graph)).collect()
    }

    fn row(&self, name: impl ToString, belongs: impl Fn(&Outcome) -> bool) -> Option<Row> {
        let outcomes = self.outcomes.iter().filter(|outcome| belongs(outcome)).collect_vec();
        let compared = |reference| {
            outcomes
                .iter()
                .filter(|outcome| outcome.references.contains(&reference))
                .map(|outcome| outcome.values)
                .sum()
        };
        let (tally, values) = (
            Tally::of(outcomes.iter().copied()),
            Reference::ALL.map(|reference| (reference, compared(reference))).into(),
        );
        (!outcomes.is_empty()).then(|| Row { name: name.to_string(), result: tally.to_string(), tally, values })
    }
}

pub(super) fn is_about_type(outcome: &Outcome) -> bool {
    outcome.ty.is_some() && !is_container(outcome) && !is_graph(outcome)
}

pub(super) fn is_graph(outcome: &Outcome) -> bool {
    outcome.case.starts_with(ggufcheck_corpus::graphs::FOLDER)
}

fn is_container(outcome: &Outcome) -> bool {
    ["accept/", "reject/", "disputed/"].iter().any(|folder| outcome.case.starts_with(folder))
}

/// A count with its digits in groups.
pub(super) fn thousands(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}
