//! The one report, as text, JSON, JUnit XML or a page.

mod diagnose;
mod findings;
mod html;
mod junit;
mod table;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
pub use findings::Finding;
use ggufcheck_corpus::Tier;
use ggufcheck_reference::{LOCAL_PREFIX, Reference};
use itertools::Itertools;
use serde::Serialize;
pub use table::{Row, Tally};
pub use text::{describe, printable};

use crate::known::{Known, replace};
use crate::record::Identity;
use crate::{Outcome, Status};

/// What a run found.
#[derive(Debug)]
pub struct Report {
    /// What was tested.
    pub subject: String,
    /// What it was compared with.
    pub references: BTreeMap<Reference, Identity>,
    /// Every trial, in corpus order.
    pub outcomes: Vec<Outcome>,
    /// What the trials' names were chosen by.
    pub filter: String,
    /// Why each case exists.
    pub why: BTreeMap<String, String>,
    /// With a list of known failures, how the run departs from it.
    pub surprises: Option<Vec<String>>,
    /// The command that reruns a trial, with `{}` for its name.
    pub rerun: Option<String>,
    /// Whether a trial that is skipped or unsupported keeps the run from passing, as on a user's own model.
    pub must_be_whole: bool,
}

/// A report as JSON and the page show it.
#[derive(Serialize)]
struct View<'a> {
    passed: bool,
    conclusion: String,
    subject: &'a str,
    references: BTreeMap<Reference, String>,
    total: Tally,
    types: Vec<Row>,
    tiers: Vec<Row>,
    notes: Vec<String>,
    findings: Vec<Finding>,
    surprises: &'a Option<Vec<String>>,
    trials: &'a [Outcome],
}

impl Report {
    pub(crate) fn new(subject: String, references: BTreeMap<Reference, Identity>, outcomes: Vec<Outcome>) -> Self {
        Self {
            subject,
            references,
            outcomes,
            filter: String::new(),
            why: BTreeMap::new(),
            surprises: None,
            rerun: None,
            must_be_whole: false,
        }
    }

    /// Judges the run by a list of known failures.
    pub fn expect(&mut self, known: &Known) {
        self.surprises = Some(known.check(self));
    }

    /// How this trial departs from the list of known failures, if there is one and it does.
    fn surprise_of(&self, outcome: &Outcome) -> Option<&str> {
        let mut surprises = self.surprises.iter().flatten().map(String::as_str);
        surprises.find(|surprise| surprise.strip_prefix(&outcome.trial).is_some_and(|rest| rest.starts_with(": ")))
    }

    /// Whether nothing is wrong, but something that had to be checked was not.
    pub fn is_incomplete(&self) -> bool {
        let total = Tally::of(&self.outcomes);
        self.must_be_whole && total.bad() == 0 && total.passed < self.outcomes.len()
    }

    /// Whether the run is good: something was compared, and nothing went wrong that is not known.
    pub fn passed(&self) -> bool {
        let no_failure = || !self.outcomes.iter().any(|outcome| outcome.status.is_bad());
        self.compared_something()
            && !self.is_incomplete()
            && self.surprises.as_ref().map_or_else(no_failure, Vec::is_empty)
    }

    /// Refusing files is no achievement, unless only such files were asked for.
    pub(crate) fn compared_something(&self) -> bool {
        let only_bad_files = self.outcomes.iter().all(|outcome| outcome.tier == Tier::MustReject);
        self.outcomes
            .iter()
            .any(|outcome| !outcome.references.is_empty() || (only_bad_files && matches!(outcome.status, Status::Pass)))
    }

    /// The last line of the report.
    pub fn conclusion(&self) -> String {
        let total = Tally::of(&self.outcomes);
        let verdict = match &self.surprises {
            _ if self.is_incomplete() => "INCOMPLETE".into(),
            None if total.bad() > 0 => "FAILED".into(),
            _ if !self.compared_something() => "FAILED, because nothing was compared".into(),
            Some(surprises) if surprises.is_empty() => "ok, as the list of known failures says".into(),
            Some(surprises) => {
                let (count, plural) = (surprises.len(), diagnose::plural(surprises.len()));
                format!("FAILED, with {count} departure{plural} from the list of known failures")
            }
            None => "ok".to_owned(),
        };
        format!("{verdict}: {total}; {} values compared", table::thousands(total.values))
    }

    /// What qualifies the figures: references left out, rounding, parts not reported, cases not run.
    pub fn notes(&self) -> Vec<String> {
        let mut about = BTreeMap::<String, BTreeSet<String>>::new();
        let mut skipped_files = BTreeSet::new();
        for outcome in &self.outcomes {
            let place = match outcome.ty {
                Some(ty) if outcome.tier == Tier::MustAccept => ty.name(),
                _ => &outcome.case,
            };
            let mut note = |text: String, place: &str| about.entry(text).or_default().extend([place.into()]);
            outcome.notes.iter().for_each(|(reference, reason)| note(format!("{reference} {reason}"), place));
            if let Some(ty) = outcome.ty.filter(|_| !outcome.precision.is_exact()) {
                note(
                    format!(
                        "declared as {0}, so compared with the references' values rounded once to {0}",
                        outcome.precision
                    ),
                    ty.name(),
                );
            }
            if let (Status::Skipped(reason), true) = (&outcome.status, outcome.is_file()) {
                note(format!("skipped: {reason}"), &outcome.case);
                skipped_files.insert(&outcome.case);
            }
        }
        let mut notes = about
            .iter()
            .map(|(text, places)| format!("{}: {text}", findings::some_of(places.iter(), 12)))
            .collect_vec();
        let skipped_tensors = self.outcomes.iter().filter_map(|outcome| match &outcome.status {
            Status::Skipped(reason) if !outcome.is_file() && !skipped_files.contains(&outcome.case) => Some(reason),
            _ => None,
        });
        for (count, reason) in skipped_tensors.sorted().dedup_with_count() {
            notes.push(format!("{count} tensor{} skipped: {reason}", diagnose::plural(count)));
        }
        let not_reported: BTreeSet<_> = self.outcomes.iter().flat_map(|outcome| &outcome.not_reported).collect();
        if !not_reported.is_empty() {
            notes.push(format!("not reported, so not compared: {}", not_reported.iter().format(", ")));
        }
        notes.extend(self.references.iter().flat_map(|(&reference, identity)| identity.types_we_lack(reference)));
        let unpinned = self.references.iter().filter(|(_, identity)| identity.source.starts_with(LOCAL_PREFIX));
        notes.extend(unpinned.map(|(reference, identity)| format!("{reference} is an {}", identity.source)));
        notes
    }

    fn view(&self) -> View<'_> {
        View {
            passed: self.passed(),
            conclusion: self.conclusion(),
            subject: &self.subject,
            references: self
                .references
                .iter()
                .map(|(&reference, identity)| (reference, identity.version.clone()))
                .collect(),
            total: Tally::of(&self.outcomes),
            types: self.rows_by_type(),
            tiers: self.rows_by_tier(),
            notes: self.notes(),
            findings: self.findings(),
            surprises: &self.surprises,
            trials: &self.outcomes,
        }
    }

    /// Writes JUnit XML.
    pub fn write_junit(&self, path: &Path) -> Result<()> {
        replace(path, junit::render(self)?)
    }

    /// Writes one self-contained page.
    pub fn write_html(&self, path: &Path) -> Result<()> {
        replace(path, html::render(&self.view())?)
    }
}

impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}
