//! What no single trial can show: which types a subject supports, and what it computes in.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use gguf_exact::TensorType;
use ggufcheck_corpus::{Task, Tier};

use crate::compare::Grading;
use crate::finding::gist;
use crate::outcome::Realism;
use crate::{Failure, Grade, Outcome, Status};

/// An outcome, and who was asked in which way.
pub struct Sitting {
    pub subject: usize,
    pub way: &'static str,
    pub outcome: Outcome,
}

/// Makes due what a subject supports or `required` names, grades each outcome, and keeps the worst for each trial.
pub fn settle(mut sittings: Vec<Sitting>, required: &[TensorType]) -> Vec<Outcome> {
    hold_to_support(&mut sittings);
    grade(&mut sittings);
    let (mut outcomes, mut places) = (Vec::<Outcome>::new(), HashMap::new());
    for Sitting { outcome, .. } in sittings {
        match places.entry(outcome.trial.clone()) {
            Entry::Vacant(entry) => {
                entry.insert(outcomes.len());
                outcomes.push(outcome);
            }
            Entry::Occupied(entry) if weight(&outcome) > weight(&outcomes[*entry.get()]) => {
                outcomes[*entry.get()] = outcome
            }
            Entry::Occupied(_) => {}
        }
    }
    require(&mut outcomes, required);
    outcomes
}

/// Once any part of a type is answered, all of it is due.
fn hold_to_support(sittings: &mut [Sitting]) {
    let compared =
        sittings.iter().filter(|it| it.outcome.was_compared() && (it.outcome.is_about_type || !it.outcome.is_file()));
    let (mut answered, mut known) = (HashSet::new(), HashSet::new());
    for Sitting { subject, way, outcome } in compared {
        answered.extend((!outcome.is_file()).then_some((*subject, *way, outcome.ty)));
        known.extend(matches!(outcome.task, Task::Read | Task::Dequantize).then_some((*subject, outcome.ty)));
    }
    for Sitting { subject, way, outcome } in sittings.iter_mut().filter(|it| it.outcome.ty.is_some()) {
        let Status::Unsupported(reason) = outcome.status.clone() else { continue };
        outcome.status = match outcome.is_file() {
            true if known.contains(&(*subject, outcome.ty)) => Status::Fail(Failure::Rejected(reason)),
            false if !answered.contains(&(*subject, *way, outcome.ty)) => continue,
            false if outcome.tier == Tier::Disputed => Status::Declined(reason),
            false => Status::Fail(Failure::Incomplete(reason)),
            true => continue,
        };
    }
}

fn grade(sittings: &mut [Sitting]) {
    let key = |it: &Sitting| (it.subject, it.way, it.outcome.ty, it.outcome.is_about_type);
    let lapse = |it: &Sitting| (key(it), gist(&it.outcome.status.to_string()));
    let (mut gradings, mut odd_lapses) = (HashMap::<_, Grading>::new(), HashSet::new());
    for sitting in sittings.iter().filter(|it| it.outcome.status.is_bad()) {
        match sitting.outcome.status.mismatch() {
            Some(mismatch) => gradings.entry(key(sitting)).or_default().add(mismatch.grading),
            None => odd_lapses.extend((sitting.outcome.realism == Realism::Odd).then(|| lapse(sitting))),
        }
    }
    for sitting in sittings {
        let arithmetic = gradings.get(&key(sitting)).map(Grading::arithmetic).unwrap_or_default();
        // A subject that fails on odd scales alone fails in the same way on a tensor that has some.
        let is_odd = match sitting.outcome.realism {
            Realism::Mixed => sitting.outcome.status.is_bad() && odd_lapses.contains(&lapse(sitting)),
            realism => realism == Realism::Odd,
        };
        let grade = match &mut sitting.outcome.status {
            Status::Pass => Grade::Exact,
            Status::Fail(Failure::Values(mismatch)) => {
                mismatch.arithmetic = arithmetic;
                mismatch.grade()
            }
            Status::Fail(Failure::OtherBlocks(found)) => found.grade(),
            Status::Fail(Failure::UndeclaredF32) => Grade::Close,
            Status::Fail(Failure::Header(differences)) if differences.iter().all(|it| it.is_extreme) => Grade::Edge,
            status if status.is_bad() => Grade::Wrong,
            _ => continue,
        };
        sitting.outcome.grade = Some(if is_odd { grade.min(Grade::Edge) } else { grade });
    }
}

/// A failure outweighs a pass, and a pass what was not tried.
fn weight(outcome: &Outcome) -> (Option<Grade>, bool) {
    (outcome.grade, !matches!(outcome.status, Status::Skipped(_)))
}

/// A required type is due for the first task that the subject takes by type.
fn require(outcomes: &mut [Outcome], required: &[TensorType]) {
    let task = outcomes.iter().filter(|it| it.is_about_type && !it.is_file()).map(|it| it.task).min();
    let is_asked = |it: &Outcome| it.is_about_type && (Some(it.task) == task || it.is_file());
    let answered: HashSet<_> =
        outcomes.iter().filter(|it| is_asked(it) && !it.is_file() && it.was_compared()).map(|it| it.ty).collect();
    for outcome in outcomes.iter_mut().filter(|it| is_asked(it) && !answered.contains(&it.ty)) {
        if let (Status::Unsupported(reason), true) =
            (&outcome.status, outcome.ty.is_some_and(|ty| required.contains(&ty)))
        {
            (outcome.status, outcome.grade) = (Status::Fail(Failure::Required(reason.clone())), Some(Grade::Wrong));
        }
    }
}
