//! The task `quantize`: from floats and perhaps their importance, blocks. Other bytes may be about as good.

use anyhow::{Context, Result};
use gguf_exact::{Gguf, quantize};
use ggufcheck_corpus::Case;
use ggufcheck_corpus::weights::{IMPORTANCE, REAL};
use itertools::Itertools;

use super::Examiner;
use crate::compare::{OtherBlocks, Weights};
use crate::dump::{Bytes, TensorDump};
use crate::judge::Judge;
use crate::subject::{Abilities, Lapse, Offer, Subject, ask};
use crate::words::{counted, listed};
use crate::{Cause, Failure, Finding, Grade, Outcome, Status, TensorType};

pub struct Quantize;

/// One tensor of a case.
struct Request {
    ty: TensorType,
    columns: usize,
    values: Vec<f32>,
    importance: Option<Vec<f32>>,
}

impl Request {
    fn of(file: Option<&Gguf>, tensor: &TensorDump) -> Result<Self> {
        let floats = |name: &[u8]| file.and_then(|file| file.tensor(name)).map(|tensor| tensor.to_vec()).transpose();
        Ok(Self {
            ty: tensor.known_type().context("a case is of a type that we have")?,
            columns: tensor.ne[0] as usize,
            values: floats(&tensor.name.0)?.with_context(|| format!("the case has no tensor {}", tensor.name))?,
            importance: floats(&[&tensor.name.0[..], IMPORTANCE.as_bytes()].concat())?,
        })
    }

    fn size(&self) -> usize {
        self.values.len() / self.columns * self.ty.row_bytes(self.columns)
    }

    fn ours(&self, importance: Option<&[f32]>) -> Option<Vec<u8>> {
        let mut blocks = vec![0; self.size()];
        quantize(self.ty, &self.values, self.columns, importance, &mut blocks).ok().map(|()| blocks)
    }

    /// The reference's blocks. If there are none to compare with, the trial has been told why.
    fn right(&self, judge: &mut Judge, index: usize, given: Option<&Bytes>) -> Result<Option<Bytes>> {
        let ours = || self.ours(self.importance.as_deref());
        judge.right(index, 0..self.size() as u64, &ours, &|| Some(given?.to_vec()))
    }

    fn judge(&self, judge: &mut Judge, index: usize, given: Result<Bytes, Status>) -> Result<Status> {
        let has_answer = judge.expected().answering(index).next().is_some();
        let given = match given {
            // Where the reference gives up, so may anybody, if they say so.
            Err(Status::Fail(Failure::Error(message))) if !has_answer => return Ok(Status::Declined(message)),
            Err(status) => return Ok(status),
            Ok(given) => given,
        };
        let right = if has_answer { self.right(judge, index, Some(&given))? } else { None };
        if has_answer && right.as_ref().is_none_or(|right| *right == given) {
            return Ok(Status::Pass);
        }
        let weights = Weights {
            ty: self.ty,
            columns: self.columns,
            values: &self.values,
            importance: self.importance.as_deref(),
            are_real: judge.expected().tensors()[index].name.0 == REAL,
        };
        let ignores_importance = self.importance.is_some() && self.ours(None).is_some_and(|plain| *plain == *given);
        let found = OtherBlocks { ignores_importance, ..OtherBlocks::of(weights, right.as_deref(), &given)? };
        Ok(if found.grade() == Grade::Exact { Status::Pass } else { Status::Fail(Failure::OtherBlocks(found.into())) })
    }
}

impl Examiner for Quantize {
    fn offer(&self, abilities: &Abilities, case: &Case) -> (&'static str, Offer) {
        match (case.weighted, &abilities.imatrix) {
            (false, _) => ("quantize", abilities.quantize.clone()),
            // So that the report says what was left out.
            (true, Offer::Nothing) if abilities.quantize != Offer::Nothing => ("imatrix", Offer::Declared(Vec::new())),
            (true, offer) => ("imatrix", offer.clone()),
        }
    }

    fn examine(&self, judge: &mut Judge, subject: &dyn Subject, _: &Abilities) -> Result<()> {
        for (index, tensor) in judge.expected().tensors().iter().enumerate() {
            let request @ Request { ty, columns, values, importance } = &Request::of(judge.file, tensor)?;
            let reply = ask(|| subject.quantize(*ty, *columns, values, importance.as_deref()))?;
            let given =
                reply.answer.map_err(Status::from).and_then(|data| match (request.size() as u64, data.size()) {
                    (expected, actual) if expected == actual => data.all().map_err(|lapse: Lapse| lapse.into()),
                    (expected, actual) => {
                        Err(Status::Fail(Failure::WrongSize { expected, actual, start: Box::default() }))
                    }
                });
            let compared = if given.is_ok() { values.len() as u64 } else { 0 };
            let status = request.judge(judge, index, given)?;
            judge.conclude(index, status, &reply.log).values = compared;
        }
        Ok(())
    }

    fn findings(&self, failures: &[&Outcome]) -> Vec<Finding> {
        failures.iter().copied().into_group_map_by(|outcome| outcome.ty).into_values().map(|it| finding(&it)).collect()
    }

    #[cfg(feature = "full")]
    fn reference(&self, reference: crate::Reference) -> Result<Box<dyn Subject>> {
        let command = [reference.build()?.command, vec!["--quantize".into()]].concat();
        // ggml takes many seconds to set up a grid type.
        Ok(Box::new(crate::Adapter::new(reference, command, 20 * super::REFERENCE_TIMEOUT)))
    }

    #[cfg(feature = "full")]
    fn canonical(&self, _: &TensorDump, answer: &[u8]) -> Vec<u8> {
        answer.into()
    }

    /// The small set has the first rows of each tensor, for a type that rounds and one that searches.
    #[cfg(feature = "full")]
    fn vectors(&self, judge: &mut Judge, small: bool) -> Result<Vec<super::Vector>> {
        let is_sample = [TensorType::Q4_0, TensorType::Q4_K].map(Some).contains(&judge.case.ty);
        let mut vectors = Vec::new();
        for (index, tensor) in judge.expected().tensors().iter().enumerate() {
            let (request, name) = (Request::of(judge.file, tensor)?, tensor.name.0.to_string());
            let most_rows = match &*name {
                _ if !small => usize::MAX,
                REAL if !judge.case.weighted || request.ty.needs_importance() => 1,
                _ if !is_sample || judge.case.weighted != name.starts_with("importance") => continue,
                "ties" if request.ty == TensorType::Q4_0 => 15,
                "carry" | "three-rows-of-one-block" => usize::MAX,
                "ordinary" if request.ty == TensorType::Q4_K => 16,
                _ => 1,
            };
            let Some(right) = request.right(judge, index, None)? else { continue };
            let (Request { ty, columns, values, importance }, rows) = (request, most_rows.min(tensor.ne[1] as usize));
            let parts = vec![
                ("input", Some(bytemuck::cast_slice(&values[..rows * columns]).into())),
                ("importance", importance.map(|importance| bytemuck::cast_slice(&importance).into())),
                ("blocks", Some(right[..rows * ty.row_bytes(columns)].into())),
            ];
            vectors.push(super::Vector {
                name,
                tensor: TensorDump { ne: vec![columns as u64, rows as u64], ..tensor.clone() },
                parts,
            });
        }
        Ok(vectors)
    }
}

fn finding(failures: &[&Outcome]) -> Finding {
    let ty = failures[0].ty.expect("a case is of a type that we have");
    let others = failures.iter().filter_map(|outcome| match &outcome.status {
        Status::Fail(Failure::OtherBlocks(found)) => Some(&**found),
        _ => None,
    });
    let worst = failures.iter().filter_map(|outcome| outcome.grade).max();
    let ignores_importance = others.clone().filter(|found| found.ignores_importance).count() * 2 > failures.len();
    let of_worst = others.filter(|found| Some(found.grade()) == worst);
    let fields = of_worst.clone().flat_map(|found| &found.fields).copied().unique().collect_vec();
    let differ = if fields.is_empty() {
        String::new()
    } else {
        format!("; they differ in {}", listed(fields.iter().map(|it| format!("`{it}`")), "and"))
    };
    // The other tensors are made to trip quantizers, and say nothing of how good one is.
    let ratios = failures.iter().filter_map(|outcome| match &outcome.status {
        Status::Fail(Failure::OtherBlocks(found)) if outcome.trial.rsplit('/').next() == Some(REAL) => {
            Some(found.errors[0] / found.errors[1])
        }
        _ => None,
    });
    let ratio = ratios
        .reduce(f64::max)
        .map(|ratio| format!(", with {:.3} times ggml's RMS error on real weights", ratio.sqrt()));
    let ratio = ratio.unwrap_or_default();
    let (cause, how) = match of_worst.map(|found| found.wrong).sum1::<usize>() {
        None => (Cause::Unknown, "the blocks are not ggml's, or have the wrong size".into()),
        Some(0) if worst == Some(Grade::Wrong) => {
            (Cause::Arithmetic, format!("codes are rounded to one side, not to the nearest{ratio}"))
        }
        Some(0) => (Cause::Arithmetic, format!("other blocks that are about as good{ratio}{differ}")),
        Some(wrong) => {
            let cause = if fields.len() == 1 && ty.fields().len() > 1 { Cause::Field } else { Cause::Unknown };
            (cause, format!("far worse than ggml or not finite in {}{differ}", counted(wrong, "block")))
        }
    };
    let remark = if ignores_importance { "the importance is ignored; " } else { "" };
    Finding { fields, ..Finding::new(failures, cause, format!("{ty} quantizer: {remark}{how}")) }
}
