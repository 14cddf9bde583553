//! The findings, worst first, and what they mean for real models.

use std::cmp::Reverse;

use ggufcheck_corpus::Task;
use itertools::Itertools;

use super::Report;
use crate::finding::{gist, grouped, last_words};
use crate::words::{counted, listed, some_of};
use crate::{Cause, Failure, Finding, Grade, Outcome, Status, task};

impl Report {
    /// The failures, crashes and time-outs, grouped by cause, worst first.
    pub fn findings(&self) -> &[Finding] {
        self.findings.get_or_init(|| self.findings_among(|_| true))
    }

    pub(super) fn findings_among(&self, is_wanted: impl Fn(&Outcome) -> bool) -> Vec<Finding> {
        let bad = self.outcomes.iter().filter(|outcome| outcome.status.is_bad() && is_wanted(outcome));
        let (lapses, answers): (Vec<_>, Vec<_>) = bad.partition(|it| it.follows_from.is_none() && lapse(it).is_some());
        let mut findings = grouped(&lapses, |outcome| lapse(outcome).expect("they were chosen for it"));
        // What follows from a wrong header belongs to the reading of it, and a type's fault is no news in another file.
        let is_own = |it: &&&Outcome| it.task == Task::Dequantize && it.follows_from.is_none();
        let worst = answers.iter().filter(is_own).map(|it| (it.ty, it.grade)).into_grouping_map().max();
        let by_task = answers.iter().copied().into_group_map_by(|it| match it.task {
            Task::Dequantize if it.follows_from.is_some() => Task::Read,
            Task::Read if !it.is_file() && it.follows_from.is_none() && worst.get(&it.ty) >= Some(&it.grade) => {
                Task::Dequantize
            }
            task => task,
        });
        findings.extend(by_task.into_iter().flat_map(|(asked, failures)| task::of(asked).findings(&failures)));
        for finding in &mut findings {
            let case = finding.trials[0].split('/').take(2).join("/");
            finding
                .example
                .extend(self.why.get(&case).filter(|_| finding.ty.is_none()).map(|why| format!("\nThe case: {why}")));
            finding.rerun = self.rerun.as_ref().map(|command| command.replacen("{}", &finding.trials[0], 1));
        }
        findings.sort_by_key(|it| (Reverse(it.grade), it.cause, it.task, it.ty.map(|ty| ty.id()), it.title.clone()));
        findings
    }

    /// One sentence on whether real models are affected.
    pub fn headline(&self) -> String {
        let worst = self.outcomes.iter().filter(|outcome| outcome.grade == self.grade());
        let types = worst.clone().filter(|it| it.is_about_type).filter_map(|it| it.ty).unique().collect_vec();
        let files = worst.clone().filter(|it| !it.is_about_type).map(|it| &it.case).unique().count();
        let places =
            [Some(some_of(&types, 8)).filter(|it| !it.is_empty()), (files > 0).then(|| counted(files, "file"))];
        let places = listed(places.into_iter().flatten(), "and in");
        match self.grade() {
            _ if worst.clone().any(|it| matches!(it.status, Status::Fail(Failure::References(_)))) => {
                "The references disagree, so the right answer is not known.".into()
            }
            Some(Grade::Wrong) => format!("Real models are affected: something is wrong in {places}."),
            _ if !self.compared_something() => "Nothing was compared, so nothing is known of real models.".into(),
            Some(Grade::Edge) => {
                format!("Real models are not affected: what is wrong in {places} needs input that they do not hold.")
            }
            Some(Grade::Close) => {
                format!("Real models are not affected: what differs in {places} does so only as right code may.")
            }
            _ if self.gave_no_values() => "The headers that were compared are exact, but no values were given.".into(),
            _ => "Real models are not affected: all that was compared is exact.".into(),
        }
    }
}

/// Why there is no answer to judge, in the subject's own words.
fn lapse(outcome: &Outcome) -> Option<(Cause, String)> {
    let ty = outcome.ty.map_or("A type that we lack", |ty| ty.name());
    Some(match &outcome.status {
        Status::Crash(how) if how.starts_with("it ended") => (
            Cause::Crash,
            format!(
                "It crashes: {}",
                [how.clone(), last_words(&outcome.output)].iter().filter(|it| !it.is_empty()).format(": ")
            ),
        ),
        Status::Crash(how) => (Cause::Crash, format!("It crashes: {}", gist(how))),
        Status::Timeout(how) => (Cause::Timeout, format!("It times out: {how}")),
        Status::Fail(Failure::Error(message)) => (Cause::Crash, format!("It reports an error: {}", gist(message))),
        Status::Fail(Failure::Incomplete(_)) => (Cause::Incomplete, format!("{ty}: only some tensors get an answer")),
        Status::Fail(Failure::Required(reason)) => {
            (Cause::Incomplete, format!("{ty}: required, but unsupported: {}", gist(reason)))
        }
        Status::Fail(Failure::References(_)) => (Cause::References, "The references disagree".into()),
        _ => return None,
    })
}
