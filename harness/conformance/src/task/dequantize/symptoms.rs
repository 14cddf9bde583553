//! Where in a block the differences lie, and under which scales.

use std::collections::{BTreeMap, BTreeSet};

use gguf_exact::{FloatClass, Kind, TensorType};
use itertools::Itertools;

use crate::Grade;
use crate::compare::{Arithmetic, Condition, Mismatch};
use crate::words::{listed, runs};

/// What narrows down the differences of one grade, with `; ` in front.
pub fn describe(ty: TensorType, mismatches: &[&Mismatch], grade: Grade) -> String {
    let mut lanes = BTreeMap::<&Condition, BTreeSet<usize>>::new();
    for mismatch in mismatches {
        for (([least, in_f32], condition), more) in &mismatch.lanes {
            if grade == if mismatch.arithmetic == Arithmetic::F32 { *in_f32 } else { *least } {
                lanes.entry(condition).or_default().extend(more);
            }
        }
    }
    let clause = match lanes.get(&Condition::new()) {
        Some(plain) => sub_blocks(ty, plain).or_else(|| some_lanes(ty, plain)).filter(|_| grade == Grade::Wrong),
        // Few tensors have an odd scale, and in those a lane stands for a code.
        None => (!lanes.is_empty()).then(|| format!("only when {}", conditions(lanes.keys().copied().collect()))),
    };
    clause.map(|clause| format!("; {clause}")).unwrap_or_default()
}

/// Which sub-blocks, if the lanes are some whole ones.
fn sub_blocks(ty: TensorType, lanes: &BTreeSet<usize>) -> Option<String> {
    let scales = ty.fields().iter().filter(|field| matches!(field.kind, Kind::Scale(_) | Kind::SubScale));
    let sub_len = ty.block_len() / scales.map(|field| field.count).max().unwrap_or(1);
    let subs = lanes.iter().map(|lane| lane / sub_len).dedup().collect_vec();
    (subs.len() * sub_len == lanes.len() && lanes.len() < ty.block_len())
        .then(|| format!("only sub-block{} {}", if subs.len() == 1 { "" } else { "s" }, listed(subs, "and")))
}

/// Which lanes, if they are few runs and not all.
fn some_lanes(ty: TensorType, lanes: &BTreeSet<usize>) -> Option<String> {
    const MOST_RUNS: usize = 8;
    let len = ty.block_len();
    // The shortest period with which the lanes repeat.
    let repeats = |period: &usize| (0..len).all(|lane| lanes.contains(&lane) == lanes.contains(&(lane % period)));
    let period = (1..len).filter(|period| len.is_multiple_of(*period)).find(repeats).unwrap_or(len);
    let (first, of_every) =
        (lanes.range(..period).copied(), if period < len { format!(" of every {period}") } else { String::new() });
    let (plural, runs) = (if first.clone().count() == 1 { "" } else { "s" }, runs(first));
    (lanes.len() < len && runs.len() <= MOST_RUNS)
        .then(|| format!("only lane{plural} {}{of_every}", listed(runs, "and")))
}

/// The conditions that are enough on their own: one that holds a simpler one adds nothing.
fn conditions(all: Vec<&Condition>) -> String {
    let implied = |condition: &Condition| {
        all.iter().any(|other| other.len() < condition.len() && other.iter().all(|part| condition.contains(part)))
    };
    let word = |class: FloatClass| if class == FloatClass::Nan { "NaN".into() } else { class.to_string() };
    let show = |condition: &&Condition| {
        condition.iter().map(|&(field, class)| format!("`{field}` is {}", word(class))).join(" and ")
    };
    listed(all.iter().filter(|condition| !implied(condition)).map(show), "or")
}
