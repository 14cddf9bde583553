//! An implementer's list of all that is not a plain pass.
//!
//! ```text
//! format 2
//! tasks read dequantize
//! unreported nb version
//! values/q4_k/*        wrong-value wrong   # every tensor of the case
//! values/q4_k/baseline pass                # but this one
//! reject/duplicate-key accepted edge
//! ```

mod bless;
mod entry;
mod format_1;
mod parse;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use entry::Entry;
use ggufcheck_corpus::Task;
use itertools::Itertools;

use crate::compare::Aspect;
use crate::{Outcome, Run};

/// The version of the lists that are written. A release must go on reading every earlier one.
const FORMAT: u32 = 2;

/// A list of known failures.
#[derive(Clone, Debug, Default)]
pub struct Known {
    path: PathBuf,
    format: u32,
    /// The tasks that the subject takes.
    tasks: BTreeSet<Task>,
    /// The parts of a header that it never reports.
    unreported: BTreeSet<Aspect>,
    lines: BTreeMap<String, Line>,
    /// Comments before the first blank line, or all of them if there are no other lines.
    heading: String,
    /// Comments behind the last line.
    ending: String,
    changes: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default)]
struct Line {
    number: usize,
    entry: Entry,
    above: String,
    beside: String,
}

/// One way in which a run departs from the list.
pub(crate) struct Departure {
    pub trial: Option<String>,
    pub message: String,
}

/// The lines by the names that the run gives its trials, whatever letter case the list has them in.
struct Lines<'a>(HashMap<String, (&'a String, &'a Line)>);

impl<'a> Lines<'a> {
    fn of(known: &'a Known, run: &Run) -> Self {
        let trials = run.outcomes.iter().flat_map(|it| [it.trial.clone(), it.case.clone(), format!("{}/*", it.case)]);
        let names: BTreeSet<_> = trials.chain(run.left_out.iter().cloned()).collect();
        let by_lower: HashMap<_, _> = names.iter().map(|name| (name.to_lowercase(), name)).collect();
        // Some trials differ only in letter case, so the exact name comes first.
        let proper =
            |name: &String| names.get(name).or(by_lower.get(&name.to_lowercase()).copied()).unwrap_or(name).clone();
        Self(known.lines.iter().map(|(name, line)| (proper(name), (name, line))).collect())
    }

    /// The line that speaks of a trial, and how the list names it.
    fn speaking_of(&self, outcome: &Outcome) -> Option<(&'a String, &'a Line)> {
        let all_of_case = || self.0.get(&format!("{}/*", outcome.case)).filter(|_| !outcome.is_file());
        self.0.get(&outcome.trial).or_else(all_of_case).copied()
    }
}

impl Known {
    /// After [`bless`](Self::bless), the lines that went, each behind a `-`, and those that came, behind a `+`.
    pub fn changes(&self) -> Option<&[String]> {
        self.changes.as_deref()
    }

    /// What the list cannot notice, if it is of an earlier format.
    pub(crate) fn blind_spots(&self) -> Option<&'static str> {
        (self.format < FORMAT).then_some(format_1::BLIND_SPOTS)
    }

    /// Every way in which a run departs from the list. A failure that `is_allowed` needs no line.
    pub(crate) fn departures(&self, run: &Run, is_allowed: &dyn Fn(&Outcome) -> bool) -> Vec<Departure> {
        let lines = Lines::of(self, run);
        let of_trial = |outcome: &Outcome| {
            let found = Entry::of(outcome, &self.unreported)?;
            let line = lines.speaking_of(outcome).map(|(_, line)| line);
            let listed = line.map_or_else(Entry::default, |line| line.entry.clone());
            let is_expected = listed.admits(&found)
                || (is_allowed(outcome) && listed.reports_as(&found))
                || (self.format == 1 && format_1::admits(&lines, &listed, &found, outcome));
            let how = match line.filter(|line| line.entry != Entry::default()) {
                _ if is_expected => return None,
                Some(line) if found == Entry::default() => format!("passes, but line {} says {listed}", line.number),
                Some(line) => format!("{found}, but line {} says {listed}", line.number),
                None if outcome.status.is_bad() => format!("new failure, {found}"),
                None => format!("newly {}", found.news()),
            };
            Some(Departure { trial: Some(outcome.trial.clone()), message: format!("{}: {how}", outcome.trial) })
        };
        let whole = self.of_subject(run).into_iter().chain(self.stale(&lines, run));
        run.outcomes
            .iter()
            .filter_map(of_trial)
            .chain(whole.map(|message| Departure { trial: None, message }))
            .collect()
    }

    fn of_subject(&self, run: &Run) -> Vec<String> {
        let reported =
            run.outcomes.iter().flat_map(|it| &it.coverage.reported).filter(|it| self.unreported.contains(it));
        let reported = reported.unique().map(|aspect| format!("{aspect}: now reported, but listed as unreported"));
        let tasks = if run.is_filtered { self.tasks.clone() } else { run.tasks() };
        let dropped =
            self.tasks.difference(&tasks).map(|task| format!("{task}: the subject no longer takes this task"));
        let added = tasks.difference(&self.tasks).filter(|_| !self.tasks.is_empty());
        reported.chain(dropped).chain(added.map(|task| format!("{task}: a task that is not listed"))).collect()
    }

    /// The lines that speak of no trial. Only a whole run can show that.
    fn stale(&self, lines: &Lines, run: &Run) -> Vec<String> {
        let used: HashSet<_> =
            run.outcomes.iter().filter_map(|it| lines.speaking_of(it)).map(|(name, _)| name).collect();
        let is_stale = |name: &String| {
            !(run.is_filtered || used.contains(name) || self.format == 1 && format_1::was_asked(name, run))
        };
        let stale = self.lines.iter().filter(|(name, _)| is_stale(name));
        stale.map(|(name, line)| format!("{name}: stale, line {} speaks of no trial that ran", line.number)).collect()
    }
}

fn case_of(trial: &str) -> String {
    trial.split('/').take(2).join("/")
}
