//! Reading a list of format 1, which has fewer words and was made from fewer cases, to mean what it meant.

use ggufcheck_corpus::values::slug;

use super::{Entry, Lines, case_of};
use crate::{Outcome, Run};

pub const BLIND_SPOTS: &str = "the list of known failures has no `format 2` line, so it cannot notice what is newly \
                               declined, skipped, rounded or not reported; `--bless` adds that";

/// The folders of a type's cases in format 1.
const FOLDERS: [&str; 2] = ["values", "big"];
/// The later cases that hold what an earlier one does, and so go as that one does.
const LIKE: [(&str, &str); 1] = [("accept/written-", "accept/everything")];

pub fn admits(lines: &Lines, listed: &Entry, found: &Entry, outcome: &Outcome) -> bool {
    let has_line = |case: &str, is_wanted: &dyn Fn(&str) -> bool| {
        lines
            .0
            .iter()
            .any(|(trial, (_, line))| trial.starts_with(case) && case_of(trial) == case && is_wanted(line.entry.kind))
    };
    let type_has = |is_wanted: &dyn Fn(&str) -> bool| {
        outcome.ty.is_some_and(|ty| FOLDERS.iter().any(|folder| has_line(&format!("{folder}/{}", slug(ty)), is_wanted)))
    };
    let is_newer = !FOLDERS.iter().any(|folder| outcome.case.starts_with(&format!("{folder}/")));
    let earlier = LIKE.iter().find(|(later, _)| outcome.case.starts_with(later));
    match (listed.kind, found.kind) {
        (listed, found) if listed == found => true,
        (_, "skipped" | "missing") | ("pass", "declined") => true,
        ("unsupported", "incomplete" | "declined") | ("wrong-value" | "wrong-size", "as-f32") => true,
        ("unsupported", "rejected") => outcome.is_about_type,
        // A function's panic was its file's crash.
        ("pass", _) if lines.0.get(&outcome.case).is_some_and(|(_, line)| line.entry.kind == "crash") => {
            !outcome.is_file()
        }
        ("pass", "unsupported") if is_newer => type_has(&|kind| kind != "pass"),
        ("pass", _) if is_newer && outcome.is_about_type => type_has(&|kind| !["pass", "unsupported"].contains(&kind)),
        ("pass", found) => earlier.is_some_and(|(_, earlier)| has_line(earlier, &|kind| kind == found)),
        _ => false,
    }
}

/// Whether a line is about a trial that functions got in format 1, when they stood behind our reader.
pub fn was_asked(trial: &str, run: &Run) -> bool {
    let (case, reads) = (case_of(trial), run.outcomes.iter().any(Outcome::is_file));
    !reads && run.why.keys().any(|name| name.eq_ignore_ascii_case(&case))
}
