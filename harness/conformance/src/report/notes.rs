//! What qualifies a result: what was not covered, and why.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use gguf_exact::{Escaped, TensorType};
use ggufcheck_corpus::{Task, Tier};
use ggufcheck_reference::LOCAL_PREFIX;
use itertools::Itertools;

use super::Report;
use crate::compare::Aspect;
use crate::finding::gist;
use crate::words::{counted, some_of};
use crate::{Outcome, Skip, Status};

impl Report {
    /// For each task and type that has unsupported trials, the first of them. A refused file stands for its tensors.
    fn gaps(&self) -> BTreeMap<(Task, usize), &Outcome> {
        let answered: HashSet<_> =
            self.outcomes.iter().filter(|it| it.was_compared()).map(|it| (it.task, it.ty)).collect();
        let mut gaps = BTreeMap::new();
        for outcome in self.outcomes.iter().filter(|it| it.is_about_type && matches!(it.status, Status::Unsupported(_)))
        {
            let task = outcome.task.max(Task::Dequantize);
            let place = TensorType::ALL.iter().position(|&ty| Some(ty) == outcome.ty);
            if let Some(place) = place.filter(|_| !outcome.is_file() || !answered.contains(&(task, outcome.ty))) {
                gaps.entry((task, place)).or_insert(outcome);
            }
        }
        gaps
    }

    /// The types that a subject does not support, with its own reasons.
    pub fn unsupported(&self) -> Vec<String> {
        let reason = |outcome: &Outcome| match &outcome.status {
            Status::Unsupported(reason) => {
                let line = reason.lines().next().unwrap_or("no reason was given");
                gist(&outcome.ty.iter().fold(line.into(), |line: String, ty| line.replace(ty.name(), "TYPE")))
            }
            _ => String::new(),
        };
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for ((task, place), outcome) in self.gaps() {
            groups.entry((task, reason(outcome))).or_default().push(TensorType::ALL[place]);
        }
        let line = |((task, reason), types): ((Task, String), Vec<_>)| {
            let task = if task == Task::Dequantize { String::new() } else { format!(" for {task}") };
            format!("Unsupported{task}: {} ({})", types.iter().format(", "), Escaped::new(&reason))
        };
        groups.into_iter().map(line).collect()
    }

    /// What a pass would not vouch for.
    pub(super) fn not_covered(&self) -> Vec<String> {
        let (gaps, mut parts) = (self.gaps(), Vec::new());
        let answered: HashSet<_> =
            self.outcomes.iter().filter(|it| it.was_compared()).map(|it| (it.task, it.ty)).collect();
        for (task, gaps) in &gaps.keys().chunk_by(|(task, _)| *task) {
            let name = |&(_, place): &(Task, usize)| match TensorType::ALL[place] {
                ty if answered.contains(&(task, Some(ty))) => format!("{ty} in part"),
                ty => ty.to_string(),
            };
            parts.push(format!("{task} {}", gaps.map(name).format(", ")));
        }
        parts.extend((!self.outcomes.iter().any(Outcome::is_file)).then(|| "reading files".into()));
        let unreported: BTreeSet<Aspect> =
            self.outcomes.iter().flat_map(|it| &it.coverage.not_reported).copied().collect();
        parts.extend((!unreported.is_empty()).then(|| format!("the header's {}", unreported.iter().format(", "))));
        let is_lost = |it: &&Outcome| matches!(it.status, Status::Skipped(Skip::Unavailable(_) | Skip::GivenUp));
        let lost = self.outcomes.iter().filter(is_lost).map(|it| &it.case).unique();
        parts.extend([some_of(lost, 3), some_of(&self.unknown, 6)].into_iter().filter(|part| !part.is_empty()));
        parts.extend(self.is_filtered.then(|| "what the filter leaves out".into()));
        parts.iter().map(|part| Escaped::new(part).to_string()).collect()
    }

    /// What qualifies the figures: references left out, rounding, trials not run.
    pub fn notes(&self) -> Vec<String> {
        let (mut about, mut skipped) = (BTreeMap::<String, BTreeSet<&str>>::new(), BTreeMap::<_, usize>::new());
        for outcome in &self.outcomes {
            let place = outcome.ty.filter(|_| outcome.tier == Tier::MustAccept).map_or(&*outcome.case, |ty| ty.name());
            let mut note = |text: String, place| _ = about.entry(text).or_default().insert(place);
            if outcome.grade.is_some() || matches!(outcome.status, Status::Skipped(Skip::NoReference)) {
                outcome.notes.iter().for_each(|(reference, reason)| note(format!("{reference} {reason}"), place));
            }
            if let Some(ty) = outcome.ty.filter(|_| !outcome.precision.is_exact()) {
                let name = <&str>::from(outcome.precision);
                note(
                    format!("declared as {name}, so compared with the references' values rounded once to {name}"),
                    ty.name(),
                );
            }
            match &outcome.status {
                Status::Skipped(Skip::Unavailable(reason)) => note(format!("skipped: {reason}"), &outcome.case),
                Status::Skipped(reason) => *skipped.entry(reason).or_default() += 1,
                _ => {}
            }
        }
        let mut notes = about.iter().map(|(text, places)| format!("{}: {text}", some_of(places, 12))).collect_vec();
        notes.extend(
            skipped.into_iter().map(|(reason, count)| format!("{} skipped: {reason}", counted(count, "trial"))),
        );
        notes.extend(
            (!self.unknown.is_empty())
                .then(|| format!("declared or required, but there are no trials for: {}", some_of(&self.unknown, 40))),
        );
        notes.extend(self.policy.known.as_ref().and_then(|known| known.blind_spots()).map(Into::into));
        notes.extend(self.references.iter().flat_map(|(&reference, identity)| identity.types_we_lack(reference)));
        let unpinned = self.references.iter().filter(|(_, identity)| identity.source.starts_with(LOCAL_PREFIX));
        notes.extend(unpinned.map(|(reference, identity)| format!("{reference} is an {}", identity.source)));
        notes.iter().map(|note| Escaped::new(note).to_string()).collect()
    }
}
