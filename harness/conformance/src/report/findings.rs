//! Failures grouped by cause.

use std::fmt::Display;

use itertools::Itertools;
use serde::Serialize;

use super::diagnose::{diagnose, urgency};
use super::table::{is_about_type, is_graph};
use super::{Report, describe};
use crate::{Failure, Outcome, Status};

/// Failures that seem to have one cause.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// The cause, or where the error lives.
    pub title: String,
    /// The trials.
    pub trials: Vec<String>,
    /// One of them in full.
    pub example: String,
    /// The command that reruns that one.
    pub rerun: Option<String>,
}

impl Report {
    /// The failures, crashes and time-outs, grouped by cause.
    pub fn findings(&self) -> Vec<Finding> {
        self.findings_among(|_| true)
    }

    pub(super) fn findings_among(&self, wanted: impl Fn(&Outcome) -> bool) -> Vec<Finding> {
        let cause = |outcome: &&Outcome| match (&outcome.status, outcome.ty) {
            (Status::Fail(Failure::Values(_) | Failure::Digest), Some(ty)) if is_about_type(outcome) => {
                ty.name().to_owned()
            }
            (Status::Fail(_), _) if is_graph(outcome) => "Graphs differ from ggml's".into(),
            (Status::Fail(Failure::Values(_) | Failure::Digest), _) => {
                "Values are wrong in files that test the container".into()
            }
            (Status::Fail(Failure::Rejected(_)), _) => "Sound files are rejected".into(),
            (Status::Fail(Failure::Accepted), _) => "Bad files are accepted".into(),
            (Status::Fail(Failure::WrongSize { .. }), _) => "Values have the wrong size".into(),
            (Status::Fail(Failure::Header(lines)), _) => header_cause(&lines[0]),
            (Status::Crash(reason), _) if reason.starts_with("it ended") => format!("It crashes: {reason}"),
            (Status::Crash(reason), _) => format!("It crashes: {}", reason.split(':').next().unwrap_or_default()),
            _ => "It times out".into(),
        };
        let bad = self.outcomes.iter().filter(|outcome| outcome.status.is_bad() && wanted(outcome));
        let mut groups = bad.clone().into_group_map_by(cause);
        let in_order = bad.map(|outcome| cause(&outcome)).unique();
        in_order.map(|cause| self.finding(groups.remove(&cause).expect("each cause has a group"), cause)).collect()
    }

    fn finding(&self, group: Vec<&Outcome>, mut title: String) -> Finding {
        if let Some(ty) = group[0].ty.filter(|ty| ty.name() == title) {
            let tensors = self.outcomes.iter().filter(|outcome| is_about_type(outcome) && outcome.ty == Some(ty));
            let clauses = diagnose(ty, &tensors.collect_vec());
            title = format!("{ty}: {}", if clauses.is_empty() { "wrong values".into() } else { clauses.join("; ") });
        }
        // The failure that the title starts with, on the plainest numbers.
        let rank = |outcome: &&&Outcome| {
            let gravest = outcome.status.mismatch().and_then(|mismatch| mismatch.lanes.keys().next());
            let plainest =
                gravest.map(|(class, condition)| (urgency(*class, [condition].into_iter()), condition.len()));
            (plainest.is_none(), plainest, outcome.trial.ends_with("/random"))
        };
        let chosen = group.iter().min_by_key(rank).expect("a group is not empty");
        let why = self.why.get(&chosen.case).filter(|_| !is_about_type(chosen)).map(|why| format!("\nThe case: {why}"));
        Finding {
            title,
            trials: group.iter().map(|outcome| outcome.trial.clone()).collect(),
            example: describe(chosen) + &why.unwrap_or_default(),
            rerun: self.rerun.as_ref().map(|command| command.replacen("{}", &chosen.trial, 1)),
        }
    }
}

/// What differs, without the name of the key or tensor and without the values.
fn header_cause(difference: &str) -> String {
    let what = difference.split(" is ").next().unwrap_or_default();
    match (what.split(' ').next(), what.rsplit_once("\": ")) {
        (Some("key" | "a"), _) => "Metadata differs".into(),
        (Some("tensor"), Some((_, field))) => format!("Tensors' `{field}` differs"),
        (Some("tensor" | "the"), _) => "The list of tensors differs".into(),
        _ => format!("`{what}` differs"),
    }
}

/// The first few of a list, and how many more there are.
pub(super) fn some_of(items: impl ExactSizeIterator<Item = impl Display>, shown: usize) -> String {
    let more = items.len().saturating_sub(shown);
    items.take(shown).join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
