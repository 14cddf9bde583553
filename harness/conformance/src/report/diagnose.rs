//! Saying where in a format an error lives, from the pattern of what fails and what passes.

use std::collections::{BTreeMap, BTreeSet};

use gguf_exact::{FloatClass, Kind, TensorType};
use itertools::Itertools;

use crate::compare::{Class, Condition};
use crate::{Outcome, Status};

/// The lanes that differ under each condition.
type Lanes<'a> = BTreeMap<&'a Condition, BTreeSet<usize>>;

/// One clause for each thing that narrows the error down. `outcomes` are all the trials of the type's tensors.
pub fn diagnose(ty: TensorType, outcomes: &[&Outcome]) -> Vec<String> {
    let mismatches = outcomes.iter().filter_map(|outcome| outcome.status.mismatch()).collect_vec();
    let mut by_class = BTreeMap::<Class, Lanes>::new();
    for ((class, condition), lanes) in mismatches.iter().flat_map(|mismatch| &mismatch.lanes) {
        by_class.entry(*class).or_default().entry(condition).or_default().extend(lanes);
    }
    let ulps = mismatches.iter().map(|mismatch| mismatch.largest_ulps).max().unwrap_or(0);
    let mut clauses = Vec::new();
    let order = |(class, lanes): &(&Class, &Lanes)| urgency(**class, lanes.keys().copied());
    for (&class, lanes) in by_class.iter().sorted_by_key(order) {
        let what = match class {
            Class::WrongValue => "wrong values".into(),
            Class::Nan => "NaN on one side".into(),
            Class::Infinity => "an infinity on one side".into(),
            Class::Rounding => format!("rounding, by up to {ulps} ULP (the order or width of the arithmetic differs)"),
            Class::SignOfZero => "the sign of zero".into(),
        };
        let plain = lanes.get(&Condition::new());
        let when = plain.is_none().then(|| conditions(lanes.keys().copied().collect()));
        if !clauses.is_empty() {
            clauses.push(format!("also {what}{}", when.map(|when| format!(", when {when}")).unwrap_or_default()));
            continue;
        }
        clauses.push(if class >= Class::Rounding && by_class.len() == 1 { format!("only {what}") } else { what });
        clauses.extend(match plain {
            Some(plain) => sub_blocks(ty, plain).or_else(|| some_lanes(ty, plain)),
            // Few tensors have an odd scale, and in those a lane stands for a code.
            None => sub_blocks(ty, &lanes.values().flatten().copied().collect()),
        });
        clauses.extend(when.map(|when| format!("only when {when}")));
        // Wrong values give all the other classes too, wherever they land on a zero or an edge.
        if class == Class::WrongValue && plain.is_some() {
            clauses.extend(fields(ty, outcomes));
            break;
        }
    }
    let fails = |name: &str| status_of(outcomes, name).is_some_and(Status::is_bad);
    if ty.block_len() > 1
        && fails("ordinary")
        && !mismatches.is_empty()
        && !mismatches.iter().any(|mismatch| mismatch.in_first_block)
    {
        clauses.push("never in a tensor's first block".into());
    }
    clauses
}

/// Sorts wrong values first, and then what real weights meet before what only odd scales bring out.
pub(super) fn urgency<'a>(class: Class, mut conditions: impl Iterator<Item = &'a Condition>) -> (bool, bool, Class) {
    let ordinary = conditions.any(|parts| parts.iter().all(|(_, float)| *float == FloatClass::Negative));
    (class != Class::WrongValue, !ordinary, class)
}

fn status_of<'a>(outcomes: &[&'a Outcome], tensor: &str) -> Option<&'a Status> {
    outcomes.iter().find(|outcome| outcome.trial.rsplit('/').next() == Some(tensor)).map(|outcome| &outcome.status)
}

/// Which sub-blocks, if the lanes are some whole ones.
fn sub_blocks(ty: TensorType, lanes: &BTreeSet<usize>) -> Option<String> {
    let scales = ty.fields().iter().filter(|field| matches!(field.kind, Kind::Scale(_) | Kind::SubScale));
    let sub_len = ty.block_len() / scales.map(|field| field.count).max().unwrap_or(1);
    let subs = lanes.iter().map(|lane| lane / sub_len).dedup().collect_vec();
    (subs.len() * sub_len == lanes.len() && lanes.len() < ty.block_len())
        .then(|| format!("only sub-block{} {}", plural(subs.len()), listed(subs, "and")))
}

/// Which lanes, unless it is all of them.
fn some_lanes(ty: TensorType, lanes: &BTreeSet<usize>) -> Option<String> {
    const MOST_RUNS: usize = 8;
    let len = ty.block_len();
    if lanes.len() == len {
        return None;
    }
    // The shortest period with which the lanes repeat.
    let repeats = |period: &usize| (0..len).all(|lane| lanes.contains(&lane) == lanes.contains(&(lane % period)));
    let period = (1..len).filter(|period| len.is_multiple_of(*period)).find(repeats).unwrap_or(len);
    let runs = lanes
        .range(..period)
        .map(|&lane| (lane, lane))
        .coalesce(|run, next| if run.1 + 1 == next.0 { Ok((run.0, next.1)) } else { Err((run, next)) });
    let runs = runs
        .map(|(first, last)| if first == last { first.to_string() } else { format!("{first} to {last}") })
        .collect_vec();
    let of_every = if period < len { format!(" of every {period}") } else { String::new() };
    Some(match runs.len() {
        ..=MOST_RUNS => format!("only lane{} {}{of_every}", plural(lanes.range(..period).count()), listed(runs, "and")),
        _ => format!("only {} of the {len} lanes", lanes.len()),
    })
}

/// The conditions that are enough on their own: one that holds a simpler one adds nothing.
fn conditions(all: Vec<&Condition>) -> String {
    let implied = |condition: &Condition| {
        all.iter().any(|other| other.len() < condition.len() && other.iter().all(|part| condition.contains(part)))
    };
    let word = |class: FloatClass| if class == FloatClass::Nan { "NaN".into() } else { class.to_string() };
    let simplest = all.iter().filter(|condition| !implied(condition));
    let shown = simplest
        .map(|condition| condition.iter().map(|&(field, class)| format!("`{field}` is {}", word(class))).join(" and "));
    listed(shown.collect(), "or")
}

/// The fields whose isolating tensors fail while the baseline passes.
fn fields(ty: TensorType, outcomes: &[&Outcome]) -> Option<String> {
    if !matches!(status_of(outcomes, "baseline")?, Status::Pass) {
        return Some("even when all codes and sub-scales are alike, so look at the scale and the formula".into());
    }
    let is_wrong = |tensor: String| {
        status_of(outcomes, &tensor).and_then(Status::mismatch).and_then(|mismatch| mismatch.class())
            == Some(Class::WrongValue)
    };
    let at_fault = |field: &&gguf_exact::Field| {
        ["only", "bits", "every"].iter().any(|kind| is_wrong(format!("{kind}.{}", field.name)))
    };
    let names = ty
        .fields()
        .iter()
        .filter(|field| field.kind.float().is_none())
        .filter(at_fault)
        .map(|field| format!("`{}`", field.name))
        .collect_vec();
    (!names.is_empty()).then(|| format!("in how {} is read or used", listed(names, "or")))
}

pub(super) fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

fn listed(mut items: Vec<impl std::fmt::Display>, conjunction: &str) -> String {
    let last = items.pop().map(|last| last.to_string()).unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.iter().format(", ")) }
}
