//! What is different between two sets of dumps, as after moving a pin.

use ggufcheck_corpus::Case;
use itertools::Itertools;

use super::{Identity, Record, Records, references_of};
use crate::compare::{Scope, compare_headers};

/// A line for each change of source, type, verdict, header or values.
pub fn changes(cases: &[&Case], old: &Records, new: &Records) -> Vec<String> {
    let mut lines = Vec::new();
    for reference in cases.iter().flat_map(|case| references_of(case)).unique() {
        let (Ok(before), Ok(after)) = (old.identity(reference), new.identity(reference)) else { continue };
        let of_cases = cases.iter().filter_map(|case| {
            let after = new.record(reference, &case.name).ok()?;
            let change =
                old.record(reference, &case.name).map_or(Some("new case".into()), |before| of_case(&before, &after))?;
            Some(format!("{}: {change}", case.name))
        });
        lines.extend(
            of_identity(&before, &after).into_iter().chain(of_cases).map(|line| format!("{reference}: {line}")),
        );
    }
    lines
}

fn of_identity(before: &Identity, after: &Identity) -> Vec<String> {
    let only_in = |what: &str, one: &Identity, other: &Identity| {
        one.types
            .iter()
            .filter(|info| !other.types.contains(info))
            .map(|info| format!("{what} type {info}"))
            .collect_vec()
    };
    let source = (before.source != after.source)
        .then(|| format!("{} becomes {}, from {}", before.version, after.version, after.source));
    [Vec::from_iter(source), only_in("removed", before, after), only_in("new", after, before)].concat()
}

fn of_case(before: &Record, after: &Record) -> Option<String> {
    if before.file_sha256 != after.file_sha256 {
        return Some("the file has changed".into());
    }
    let Some((before, after)) = before.dump.contents().zip(after.dump.contents()) else {
        let (was, is) = (before.dump.verdict(), after.dump.verdict());
        return (was != is).then(|| format!("changed verdict: \"{was}\" becomes \"{is}\""));
    };
    let changed = before.tensors.iter().zip(&after.tensors).filter(|(one, other)| one.sha256 != other.sha256);
    let changed = changed.map(|(tensor, _)| &tensor.name).join(", ");
    let values = (!changed.is_empty()).then(|| format!("changed values in {changed}"));
    let [before, after] = [before, after].map(|contents| contents.clone().map_tensors(|digested| digested.tensor));
    compare_headers(&before, &after, Scope::SameFile)
        .differences
        .first()
        .map(|first| format!("changed header: {first}"))
        .or(values)
}
