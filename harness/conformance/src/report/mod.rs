//! The one report, as text, JSON, JUnit XML or a page.

mod findings;
mod grid;
#[cfg(feature = "full")]
mod html;
#[cfg(feature = "full")]
mod junit;
mod notes;
mod text;

use std::collections::BTreeMap;
use std::ops::Deref;

use ggufcheck_corpus::Task;
use ggufcheck_reference::Reference;
pub use grid::{Row, Tally};
use serde::Serialize;

use crate::policy::Ruling;
use crate::words::thousands;
use crate::{Finding, Grade, Known, Outcome, Policy, Run, Verdict};

/// What a run found, and whether it passes.
#[derive(Debug)]
pub struct Report {
    run: Run,
    policy: Policy,
    ruling: Ruling,
    /// The command that reruns a trial, with `{}` for its name.
    rerun: Option<String>,
    findings: std::sync::OnceLock<Vec<Finding>>,
}

/// A report as JSON and the page show it.
#[derive(Serialize)]
struct View<'a> {
    passed: bool,
    headline: String,
    conclusion: String,
    subject: &'a str,
    references: BTreeMap<Reference, &'a str>,
    grade: Option<Grade>,
    grades: BTreeMap<Task, BTreeMap<String, Grade>>,
    total: Tally,
    tasks: Vec<Task>,
    types: Vec<Row>,
    tiers: Vec<Row>,
    unsupported: Vec<String>,
    notes: Vec<String>,
    findings: &'a [Finding],
    surprises: &'a Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blessed: Option<&'a [String]>,
    trials: &'a [Outcome],
}

impl Deref for Report {
    type Target = Run;

    fn deref(&self) -> &Run {
        &self.run
    }
}

impl Report {
    pub(crate) fn new(run: Run, policy: Policy) -> Self {
        Self { ruling: policy.rule(&run), run, policy, rerun: None, findings: Default::default() }
    }

    /// Gives each finding the command that reruns it, with `{}` for a trial's name.
    pub fn with_rerun(self, command: String) -> Self {
        Self { rerun: Some(command), findings: Default::default(), ..self }
    }

    /// Judges the run by a list of known failures.
    pub fn expect(&mut self, known: &Known) {
        self.policy.known = Some(known.clone());
        self.ruling = self.policy.rule(&self.run);
    }

    /// Whether the run passes, fails or is incomplete.
    pub fn verdict(&self) -> Verdict {
        self.ruling.verdict
    }

    /// Whether the run passes.
    pub fn passed(&self) -> bool {
        self.verdict() == Verdict::Pass
    }

    /// The worst grade of any trial.
    pub fn grade(&self) -> Option<Grade> {
        self.outcomes.iter().filter_map(|outcome| outcome.grade).max()
    }

    /// With a list of known failures, how the run departs from it.
    pub fn surprises(&self) -> Option<&[String]> {
        self.ruling.surprises.as_deref()
    }

    /// Whether this trial keeps the run from passing.
    pub fn objects_to(&self, outcome: &Outcome) -> bool {
        self.ruling.objections.contains_key(&outcome.trial)
    }

    /// How this trial departs from the list of known failures, if there is one and it does.
    pub(crate) fn surprise_of(&self, outcome: &Outcome) -> Option<&str> {
        self.ruling.objections.get(&outcome.trial)?.as_deref()
    }

    fn blessed(&self) -> Option<&[String]> {
        self.policy.known.as_ref()?.changes()
    }

    /// The last line of the report.
    pub fn conclusion(&self) -> String {
        let values = match Tally::of(&self.outcomes).values {
            0 if self.gave_no_values() => "it gave no values".into(),
            count => format!("{} values compared", thousands(count)),
        };
        let gaps = Some(self.not_covered()).filter(|gaps| !gaps.is_empty());
        let gaps = gaps.map(|gaps| format!("; not covered: {}", gaps.join("; "))).unwrap_or_default();
        let total = if self.outcomes.is_empty() { "no trials".into() } else { self.in_words(&self.outcomes) };
        format!("{}: {total}; {values}{gaps}", self.ruling.summary)
    }

    fn view(&self) -> View<'_> {
        View {
            passed: self.passed(),
            headline: self.headline(),
            conclusion: self.conclusion(),
            subject: &self.subject,
            references: self.references.iter().map(|(&reference, identity)| (reference, &*identity.version)).collect(),
            grade: self.grade(),
            grades: self.grades(),
            total: Tally::of(&self.outcomes),
            tasks: self.grades().into_keys().collect(),
            types: self.rows_by_type(),
            tiers: self.rows_by_tier(),
            unsupported: self.unsupported(),
            notes: self.notes(),
            findings: self.findings(),
            surprises: &self.ruling.surprises,
            blessed: self.blessed(),
            trials: &self.outcomes,
        }
    }
}

impl Serialize for Report {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.view().serialize(serializer)
    }
}
