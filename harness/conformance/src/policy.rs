//! The one rule for whether a run passes, for `cargo test`, the command, JUnit and Python alike.

use std::collections::HashMap;

use crate::words::counted;
use crate::{Failure, Grade, Known, Outcome, Run, Skip, Status};

/// What a run must show to pass.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The worst grade that passes.
    pub allow: Grade,
    /// Whether the subject reads only headers, so that giving no values is no failure.
    pub header_only: bool,
    /// Whether all must have been checked, as on a user's own model.
    pub must_be_whole: bool,
    /// The failures to expect.
    pub known: Option<Known>,
}

/// Whether a run passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It does.
    Pass,
    /// Something is wrong.
    Fail,
    /// Nothing is wrong, but something that had to be checked was not.
    Incomplete,
}

/// A policy's word on a run.
#[derive(Debug)]
pub struct Ruling {
    pub verdict: Verdict,
    /// How the last line of a report starts.
    pub summary: String,
    /// The trials that keep it from passing, each with how it departs from the list if that is why.
    pub objections: HashMap<String, Option<String>>,
    /// With a list of known failures, each way in which the run departs from it.
    pub surprises: Option<Vec<String>>,
}

impl Policy {
    /// Whether a trial went wrong, but no worse than is allowed.
    pub(crate) fn allows(&self, outcome: &Outcome) -> bool {
        outcome.status.is_bad() && outcome.grade <= Some(self.allow)
    }

    pub(crate) fn rule(&self, run: &Run) -> Ruling {
        let is_allowed = |outcome: &Outcome| self.allows(outcome);
        let departures = self.known.as_ref().map(|known| known.departures(run, &is_allowed));
        let cannot_be_known =
            |it: &Outcome| matches!(it.status, Status::Fail(Failure::Required(_) | Failure::References(_)));
        let fails =
            |it: &&Outcome| cannot_be_known(it) || (departures.is_none() && it.status.is_bad() && !is_allowed(it));
        let mut objections: HashMap<_, _> =
            run.outcomes.iter().filter(fails).map(|it| (it.trial.clone(), None)).collect();
        let has_failures = !objections.is_empty();
        objections
            .extend(departures.iter().flatten().filter_map(|it| Some((it.trial.clone()?, Some(it.message.clone())))));
        let surprises = departures.map(|all| all.into_iter().map(|it| it.message).collect::<Vec<_>>());
        let is_unchecked = |outcome: &Outcome| match &outcome.status {
            Status::Unsupported(_) => !self.header_only || outcome.is_file(),
            Status::Skipped(reason) => *reason != Skip::Empty,
            status => matches!(status, Status::Declined(_)),
        };
        let is_incomplete = self.must_be_whole && run.outcomes.iter().any(is_unchecked);
        let (verdict, summary) = match &surprises {
            _ if has_failures => (Verdict::Fail, "FAILED".into()),
            // A list that the run keeps to names each tensor that has no values, and so declares as much.
            None if run.gave_no_values() && run.compared_something() && !self.header_only => {
                (Verdict::Fail, "FAILED, because it gave no values and is not declared a header-only reader".into())
            }
            _ if is_incomplete => (Verdict::Incomplete, "INCOMPLETE".into()),
            _ if !run.compared_something() => (Verdict::Fail, "FAILED, because nothing was compared".into()),
            Some(all) if !all.is_empty() => (
                Verdict::Fail,
                format!("FAILED, with {} from the list of known failures", counted(all.len(), "departure")),
            ),
            Some(_) => (Verdict::Pass, "ok, as the list of known failures says".into()),
            None if run.outcomes.iter().any(is_allowed) => (Verdict::Pass, format!("ok, allowing {}", self.allow)),
            None => (Verdict::Pass, "ok".into()),
        };
        Ruling { verdict, summary, objections, surprises }
    }
}
