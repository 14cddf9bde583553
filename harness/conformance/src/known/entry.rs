//! How a trial goes, as a line of a list says it.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use strum::VariantArray;

use crate::compare::{Aspect, Class};
use crate::{Failure, Grade, Outcome, Precision, Skip, Status};

const PASS: &str = "pass";
/// Beside the classes of values that differ.
const KINDS: &str = "pass unsupported declined skipped crash timeout error rejected accepted header missing incomplete \
                     wrong-size as-f32 other-blocks";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub kind: &'static str,
    /// If a line gives none, any will do.
    grade: Option<Grade>,
    /// The parts of the header that differ. If a line gives none, any will do.
    differing: BTreeSet<Aspect>,
    /// What the values are declared to be rounded to.
    rounded: Option<Precision>,
    /// The parts of the header that are left out here, though not everywhere.
    omitted: BTreeSet<Aspect>,
}

impl Default for Entry {
    fn default() -> Self {
        Self::plain(PASS)
    }
}

pub fn aspect(word: &str) -> Option<Aspect> {
    Aspect::VARIANTS.iter().copied().find(|aspect| word.eq_ignore_ascii_case(aspect.into()))
}

impl Entry {
    fn plain(kind: &'static str) -> Self {
        Self { kind, grade: None, differing: BTreeSet::new(), rounded: None, omitted: BTreeSet::new() }
    }

    /// `None` for a trial that says nothing of the subject.
    pub fn of(outcome: &Outcome, unreported: &BTreeSet<Aspect>) -> Option<Self> {
        let differing = match &outcome.status {
            Status::Skipped(Skip::FileUnread | Skip::NoReference | Skip::Empty) => return None,
            Status::Fail(Failure::Required(_)) => return Some(Self::plain("unsupported")),
            Status::Fail(Failure::Header(differences)) => differences.iter().map(|it| it.aspect).collect(),
            _ => BTreeSet::new(),
        };
        Some(Self {
            kind: outcome.status.kind(),
            grade: outcome.grade.filter(|_| outcome.status.is_bad()),
            differing,
            rounded: Some(outcome.precision).filter(|precision| !precision.is_exact()),
            omitted: &outcome.coverage.not_reported - unreported,
        })
    }

    pub fn parse(kind: &str, details: &[&str]) -> Result<Self> {
        let kinds = KINDS.split(' ').chain(Class::VARIANTS.iter().map(Into::into));
        let found = kinds.clone().find(|known| known.eq_ignore_ascii_case(kind));
        let mut entry =
            Self::plain(found.with_context(|| format!("{kind:.40?} is not one of {}", kinds.format(", ")))?);
        for word in details.iter().map(|word| word.to_lowercase()) {
            match (&*word, word.parse(), aspect(&word), word.strip_prefix("no-").and_then(aspect)) {
                ("f16", ..) => entry.rounded = Some(Precision::F16),
                ("bf16", ..) => entry.rounded = Some(Precision::Bf16),
                (_, Ok(grade), ..) => entry.grade = Some(grade),
                (_, _, Some(aspect), _) => _ = entry.differing.insert(aspect),
                (.., Some(aspect)) => _ = entry.omitted.insert(aspect),
                _ => bail!("{word:.40?} is no grade, precision or part of a header; a comment starts with #"),
            }
        }
        Ok(entry)
    }

    /// Whether a trial that goes as `found` keeps to this line. A model that could not be had may turn up.
    pub fn admits(&self, found: &Self) -> bool {
        let is_as_bad = self.grade.is_none_or(|_| self.grade == found.grade)
            && (self.differing.is_empty() || self.differing == found.differing);
        (self.kind == found.kind && is_as_bad && self.reports_as(found))
            || (self.kind == "skipped" && found.kind == PASS)
    }

    /// Whether both declare the same precision and leave out the same.
    pub fn reports_as(&self, other: &Self) -> bool {
        (self.rounded, &self.omitted) == (other.rounded, &other.omitted)
    }

    /// What sets it apart from a plain pass, if it is no failure.
    pub fn news(&self) -> String {
        match self.rounded {
            _ if self.kind != PASS => self.kind.into(),
            Some(precision) => format!("declared as {}", <&str>::from(precision)),
            None => format!("without {}", self.omitted.iter().format(", ")),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.kind)?;
        let words = self.grade.map(<&str>::from).into_iter().chain(self.differing.iter().map(Into::into));
        words.chain(self.rounded.map(Into::into)).try_for_each(|word| write!(f, " {word}"))?;
        self.omitted.iter().try_for_each(|aspect| write!(f, " no-{aspect}"))
    }
}
