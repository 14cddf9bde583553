//! What a run found, before any policy is applied.

use std::collections::{BTreeMap, BTreeSet};

use ggufcheck_corpus::{Task, Tier};
use ggufcheck_reference::Reference;

use crate::record::Identity;
use crate::{Outcome, Status};

/// A subject's trials.
#[derive(Debug, Default)]
pub struct Run {
    /// What was tested.
    pub subject: String,
    /// What it was compared with.
    pub references: BTreeMap<Reference, Identity>,
    /// Every trial, in corpus order.
    pub outcomes: Vec<Outcome>,
    /// The trials of the cases that ran that a filter left out.
    pub left_out: BTreeSet<String>,
    /// Whether a filter chose the trials.
    pub is_filtered: bool,
    /// Why each case exists, run or not.
    pub why: BTreeMap<String, String>,
    /// What was declared or required, but has no trials.
    pub unknown: Vec<String>,
}

impl Run {
    /// Refusing files is no achievement, unless only such files were asked for.
    pub fn compared_something(&self) -> bool {
        let only_bad_files = self.outcomes.iter().all(|outcome| outcome.tier == Tier::MustReject);
        self.outcomes.iter().any(|it| it.was_compared() || (only_bad_files && matches!(it.status, Status::Pass)))
    }

    /// Whether the subject was asked for values, and gave none.
    pub fn gave_no_values(&self) -> bool {
        let mut tensors = self.outcomes.iter().filter(|outcome| !outcome.is_file());
        tensors.clone().any(|it| matches!(it.status, Status::Unsupported(_))) && !tensors.any(Outcome::was_compared)
    }

    /// The tasks that the subject took.
    pub fn tasks(&self) -> BTreeSet<Task> {
        self.outcomes.iter().map(|outcome| outcome.task).collect()
    }
}
