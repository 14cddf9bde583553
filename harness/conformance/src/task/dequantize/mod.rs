//! The task `dequantize`: from blocks, floats. A cause is named only if it reproduces what the subject gave.

mod blocks;
mod evidence;
mod fields;
mod mistakes;
mod symptoms;
#[cfg(feature = "full")]
pub mod vectors;

use anyhow::{Context, Result};
use ggufcheck_corpus::Case;
use itertools::Itertools;

use self::evidence::Evidence;
use super::Examiner;
use crate::compare::{Arithmetic, Class, Mismatch};
use crate::judge::Judge;
use crate::subject::{Abilities, Offer, Rows, Subject, ask};
use crate::{Cause, Failure, Finding, Grade, Outcome, Status};

/// A request holds about this many values, in whole rows.
const REQUEST: u64 = 1 << 22;

pub struct Dequantize;

/// A cause, the fields that it lies in, and the same in words.
pub type Explanation = (Cause, Vec<&'static str>, String);

impl Examiner for Dequantize {
    fn offer(&self, abilities: &Abilities, _: &Case) -> (&'static str, Offer) {
        ("dequantize", abilities.dequantize.clone())
    }

    fn examine(&self, judge: &mut Judge, subject: &dyn Subject, _: &Abilities) -> Result<()> {
        for index in 0..judge.expected().tensors().len() {
            if !judge.can_check(index) {
                continue;
            }
            let tensor = judge.our_tensor(index).with_context(|| format!("cannot read {}", judge.path.display()))?;
            let (ty, columns, all) = (tensor.ty()?, tensor.row_len(), tensor.n_values());
            let step = (REQUEST / columns).max(1) * columns;
            for range in (0..all).step_by(step as usize).map(|start| start..all.min(start + step)) {
                let (blocks, columns) = (tensor.blocks(range.clone())?, columns as usize);
                let reply = ask(|| subject.dequantize(Rows { ty, columns, bytes: &ty.to_rows(&blocks, columns) }))?;
                judge.values(index, range, reply.answer, &reply.log, false)?;
            }
        }
        Ok(())
    }

    fn findings(&self, failures: &[&Outcome]) -> Vec<Finding> {
        let by_type = failures.iter().copied().into_group_map_by(|outcome| outcome.ty);
        let finding = |failures: Vec<&Outcome>| {
            let (cause, fields, how) = explain(&failures.iter().copied().filter(|it| it.is_about_type).collect_vec());
            let name = failures[0].ty.map_or("A type that we lack", |ty| ty.name());
            Finding { fields, ..Finding::new(&failures, cause, format!("{name}: {how}")) }
        };
        by_type.into_values().map(finding).collect()
    }

    #[cfg(feature = "full")]
    fn vectors(&self, judge: &mut Judge, small: bool) -> Result<Vec<super::Vector>> {
        if small { vectors::few(judge) } else { vectors::all(judge) }
    }
}

/// Explains the worst of one type's failures.
pub fn explain(failures: &[&Outcome]) -> Explanation {
    let (mut mismatches, mut sizes) = (Vec::new(), Vec::new());
    for outcome in failures {
        match &outcome.status {
            Status::Fail(Failure::Values(mismatch)) => mismatches.push(&**mismatch),
            Status::Fail(Failure::WrongSize { expected, actual, start }) => {
                mismatches.extend(start.class().map(|_| &**start));
                sizes.push((*expected, *actual));
            }
            _ => {}
        }
    }
    let without_fields = |cause, how: &str| (cause, Vec::new(), how.to_owned());
    let Some(ty) = failures[0].ty else { return without_fields(Cause::Unknown, "wrong values") };
    let is_f16 = mismatches
        .iter()
        .all(|it| !it.is_beyond_overflow && (it.arithmetic == Arithmetic::F16 || it.grading.fits(Arithmetic::F16)));
    let stops_short = sizes.iter().all(|(right, given)| given < right) && sizes.iter().any(|&(_, given)| given > 0);
    match mismatches.iter().map(|mismatch| mismatch.grade()).max().unwrap_or_default() {
        Grade::Wrong => {
            mismatches.retain(|mismatch| mismatch.grade() == Grade::Wrong);
            let (evidence, symptoms) =
                (Evidence::gather(ty, &mismatches), symptoms::describe(ty, &mismatches, Grade::Wrong));
            let (cause, fields, how) = match evidence.as_ref().and_then(experiment) {
                Some((Cause::Field, fields, how)) => (Cause::Field, fields, format!("{how}{symptoms}")),
                Some(found) => found,
                None => {
                    let pattern = evidence.map(|evidence| evidence.pattern()).unwrap_or_default();
                    without_fields(Cause::Unknown, &format!("wrong values{symptoms}{pattern}"))
                }
            };
            match mismatches.iter().any(|mismatch| mismatch.is_misdescribed) {
                true => (
                    cause,
                    fields,
                    format!("its fields or formula are wrong. Beside them, the reference has this: {how}"),
                ),
                false => (cause, fields, how),
            }
        }
        _ if stops_short => without_fields(Cause::Incomplete, "the values are right, but stop short"),
        _ if !sizes.is_empty() => without_fields(Cause::Unknown, "the values have the wrong size"),
        Grade::Exact if failures.iter().all(|it| matches!(it.status, Status::Fail(Failure::UndeclaredF32))) => {
            without_fields(Cause::Arithmetic, r#"given as f32, which is right if the tensor says "precision": "f32""#)
        }
        Grade::Exact => without_fields(Cause::Unknown, "wrong values"),
        Grade::Close => without_fields(Cause::Arithmetic, &harmless(&mismatches)),
        Grade::Edge if is_f16 && mismatches.iter().any(|it| it.overflows) => {
            without_fields(Cause::Arithmetic, "right for f16 arithmetic, which overflows past 65504")
        }
        Grade::Edge => {
            let symptoms = symptoms::describe(ty, &mismatches, Grade::Edge);
            let has_close =
                mismatches.iter().flat_map(|it| it.lanes.keys()).any(|([least, _], _)| *least == Grade::Close);
            let rest = if has_close { format!("; otherwise {}", harmless(&mismatches)) } else { String::new() };
            without_fields(Cause::Unknown, &format!("wrong on blocks that real models do not hold{symptoms}{rest}"))
        }
    }
}

/// From the causes that leave least to chance to those that leave most.
fn experiment(evidence: &Evidence) -> Option<Explanation> {
    let experiments = [
        blocks::shifted_data,
        blocks::other_type,
        blocks::other_block_size,
        blocks::lane_order,
        fields::known_mistake,
        blocks::unwritten,
        fields::other_item,
        fields::codebook,
        fields::any_misreading,
    ];
    // Nothing but zeros can come of almost any mistake.
    let says_something = evidence.spots.iter().any(|spot| spot.actual() != 0.0);
    experiments.iter().filter(|_| says_something).find_map(|experiment| experiment(evidence))
}

fn harmless(mismatches: &[&Mismatch]) -> String {
    let is_sign = |mismatch: &&Mismatch| mismatch.counts.keys().all(|&class| class == Class::SignOfZero);
    match mismatches[0].arithmetic {
        Arithmetic::F32 if mismatches.iter().filter(|it| it.grade() == Grade::Close).all(is_sign) => {
            "only the sign of zero differs".into()
        }
        Arithmetic::F32 => "right for f32 arithmetic in another order".into(),
        coarser => format!("right for {coarser} arithmetic"),
    }
}
