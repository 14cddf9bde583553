//! Grades and counts, by type and by kind of file.

use std::collections::BTreeMap;
use std::fmt;

use gguf_exact::TensorType;
use ggufcheck_corpus::{Task, Tier};
use ggufcheck_reference::Reference;
use itertools::Itertools;
use serde::Serialize;

use super::Report;
use crate::{Grade, Outcome, Status};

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

/// The trials of one type, or of one kind of file.
#[derive(Debug, Serialize)]
pub struct Row {
    /// The type or the kind.
    pub name: String,
    /// The worst grade.
    pub grade: Option<Grade>,
    /// The same for each task that has one.
    pub grades: BTreeMap<Task, Grade>,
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
                Status::Timeout(_) => &mut tally.timed_out,
                Status::Skipped(_) => &mut tally.skipped,
            } += 1;
        }
        tally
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
    /// Each type's grade in each task that has one.
    pub fn grades(&self) -> BTreeMap<Task, BTreeMap<String, Grade>> {
        let mut grades = BTreeMap::<_, BTreeMap<_, _>>::new();
        for row in self.rows_by_type() {
            row.grades
                .into_iter()
                .for_each(|(task, grade)| _ = grades.entry(task).or_default().insert(row.name.clone(), grade));
        }
        grades
    }

    /// A row for each type that has a grade.
    pub fn rows_by_type(&self) -> Vec<Row> {
        let by_type =
            self.outcomes.iter().filter(|outcome| outcome.is_about_type).into_group_map_by(|outcome| outcome.ty);
        let rows = TensorType::ALL.iter().filter_map(|&ty| Some(self.row(ty, by_type.get(&Some(ty))?)));
        rows.filter(|row| row.grade.is_some()).collect()
    }

    /// A row for each tier of the files that speak for no type, and one for each other task that has such.
    pub fn rows_by_tier(&self) -> Vec<Row> {
        let kind = |outcome: &&Outcome| {
            (outcome.task, if outcome.task == Task::Read { outcome.tier } else { Tier::MustAccept })
        };
        let kinds = self.outcomes.iter().filter(|outcome| !outcome.is_about_type).into_group_map_by(kind);
        let name = |(task, tier): (Task, Tier)| if task == Task::Read { tier.to_string() } else { task.to_string() };
        kinds
            .into_iter()
            .sorted_by_key(|(kind, _)| *kind)
            .map(|(kind, outcomes)| self.row(name(kind), &outcomes))
            .collect()
    }

    /// A tally, in which what the policy allows is not called a failure.
    pub(super) fn in_words<'a>(&self, outcomes: impl IntoIterator<Item = &'a Outcome>) -> String {
        let (allowed, others): (Vec<_>, Vec<_>) =
            outcomes.into_iter().partition(|it| self.policy.allows(it) && !self.objects_to(it));
        let parts =
            [(others.len(), Tally::of(others).to_string()), (allowed.len(), format!("{} allowed", allowed.len()))];
        parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, words)| words).join(", ")
    }

    fn row(&self, name: impl ToString, outcomes: &[&Outcome]) -> Row {
        let compared =
            |reference| outcomes.iter().filter(|it| it.references.contains(&reference)).map(|it| it.values).sum();
        let mut grades = outcomes.iter().filter_map(|it| Some((it.task, it.grade?))).into_grouping_map().max();
        // Among tensors that were decoded, those that were not read are as bad as what kept them from it.
        let unread = outcomes
            .chunk_by(|one, other| one.case == other.case)
            .filter(|case| case[0].is_file() && !case[0].was_compared());
        for (task, grade) in
            unread.filter_map(|case| Some((case.get(1)?.task, case[0].grade.filter(|_| case[0].status.is_bad())?)))
        {
            grades.entry(task).and_modify(|worst| *worst = grade.max(*worst));
        }
        let tally = Tally::of(outcomes.iter().copied());
        Row {
            name: name.to_string(),
            grade: grades.values().max().copied(),
            grades: grades.into_iter().collect(),
            result: self.in_words(outcomes.iter().copied()),
            tally,
            values: self.references.keys().map(|&reference| (reference, compared(reference))).collect(),
        }
    }
}
