//! The task `matmul`: from blocks and floats, their product. Nothing in a case rounds, so there is one right answer.

use anyhow::{Context, Result};
use gguf_exact::{Gguf, Tensor, Term};
use ggufcheck_corpus::Case;
use ggufcheck_corpus::products::{CONSTANT, FIELD, INPUTS, RUN, extent};
use ggufcheck_corpus::rounding::never_rounds;
use itertools::Itertools;

use super::Examiner;
use crate::compare::{Arithmetic, Grading, LARGEST_F16, Mismatch, Origin, compare_values};
#[cfg(feature = "full")]
use crate::dump::TensorDump;
use crate::dump::{Bytes, Precision};
use crate::judge::Judge;
use crate::subject::{Abilities, Offer, Rows, Subject, ask};
use crate::{Cause, Failure, Finding, Grade, Outcome, Status, TensorType};

/// No formula takes more roundings than this, with one for the product and one for storing the sum.
const ROUNDINGS: f64 = 7.0;
const NARROW: [Arithmetic; 2] = [Arithmetic::F16, Arithmetic::Bf16];

pub struct Matmul;

/// One trial of a case.
struct Request<'a> {
    weights: Tensor<'a>,
    rows: Rows<'a>,
    inputs: Vec<f32>,
}

/// Little-endian sums, whose zeros have no sign.
fn canonical(sums: &[u8]) -> Vec<u8> {
    sums.as_chunks().0.iter().flat_map(|&sum| (f32::from_le_bytes(sum) + 0.0).to_le_bytes()).collect()
}

impl<'a> Request<'a> {
    fn of(file: Option<&'a Gguf>, name: &[u8]) -> Result<Self> {
        let tensor = |suffix: &str| file.and_then(|file| file.tensor([name, suffix.as_bytes()].concat()));
        let (weights, inputs) = tensor("").zip(tensor(INPUTS)).context("the case lacks a tensor of a trial")?;
        let rows = Rows { ty: weights.ty()?, columns: weights.row_len() as usize, bytes: weights.data()? };
        Ok(Self { weights, rows, inputs: inputs.to_vec()? })
    }

    fn batch(&self) -> usize {
        self.inputs.len() / self.rows.columns
    }

    fn size(&self) -> u64 {
        (size_of::<f32>() * self.rows.count() * self.batch()) as u64
    }

    /// The inputs that are not zero at a position of the batch, each with its column.
    fn live(&self, position: usize) -> Vec<(usize, f64)> {
        let input = self.inputs[position * self.rows.columns..][..self.rows.columns].iter();
        input.map(|&x| f64::from(x)).enumerate().filter(|&(_, x)| x != 0.0).collect()
    }

    /// The reference's sums. If there are none to compare with, the trial has been told why.
    fn right(&self, judge: &mut Judge, index: usize, given: Option<&[u8]>) -> Result<Option<Bytes>> {
        // These count only if they have the recorded digest.
        let ours = || {
            let (weights, mut sums) = (self.weights.to_vec::<f32>().ok()?, Vec::new());
            for live in (0..self.batch()).map(|position| self.live(position)) {
                let sum = |row: &[f32]| live.iter().map(|&(at, x)| f64::from(row[at]) * x).sum::<f64>() as f32;
                sums.extend(weights.chunks(self.rows.columns).flat_map(|row| sum(row).to_le_bytes()));
            }
            Some(canonical(&sums))
        };
        judge.right(index, 0..self.size(), &ours, &|| Some(given?.to_vec()))
    }

    /// Grades a sum that differs. A kernel in f16 or bf16 rounds each weight and product, and its result.
    fn grade(&self, row: usize, live: &[(usize, f64)], [right, given]: [f64; 2]) -> Grade {
        let Rows { ty, columns, bytes } = self.rows;
        let (mut size, mut is_plain, mut narrow_sums) = (0.0, live.len() == 1, NARROW.map(|it| (it, 0.0)));
        for &(column, x) in live {
            let block = &bytes[(row * columns + column) / ty.block_len() * ty.block_bytes()..][..ty.block_bytes()];
            let term = |term: &Term| term.value(block, column % ty.block_len());
            size += extent(ty.expression(), &|leaf| vec![term(leaf)]).0 * x.abs();
            is_plain = is_plain && never_rounds(ty.expression(), &term);
            let product = ty.expression().evaluate(&term, &|exact| exact) * x;
            narrow_sums = narrow_sums.map(|(arithmetic, sum)| (arithmetic, arithmetic.round(sum + product)));
        }
        let (error, bound) = ((given - right).abs(), ROUNDINGS * Arithmetic::Bf16.relative_error() * size);
        // A 16-bit sum that is far larger than its terms stops growing. Adding one at a time is the order that loses most.
        let is_stalled = narrow_sums.into_iter().any(|(arithmetic, sum)| {
            let lost = (sum - right).abs();
            lost.is_finite() && lost > bound && error <= lost + bound && arithmetic.holds(given)
        });
        let is_close = match is_plain {
            // One product of exact factors leaves nothing to round but itself.
            true => NARROW.iter().any(|arithmetic| arithmetic.round(right) == given),
            false => error <= bound,
        };
        let run_sum = live.iter().map(|(_, x)| x.abs()).take(RUN).sum::<f64>();
        let overflows = size.max(run_sum) > LARGEST_F16 && (!given.is_finite() || given.abs() == LARGEST_F16);
        match (is_close, overflows || is_stalled) {
            (true, _) => Grade::Close,
            (_, true) => Grade::Edge,
            _ => Grade::Wrong,
        }
    }

    /// How some sums differ, and in words where.
    fn compare(&self, right: &[u8], given: &[u8]) -> (Mismatch, String) {
        let (rows, mut mismatch) = (self.rows.count(), Mismatch::default());
        let origin = Origin { ty: None, first: 0, blocks: &[], offset: 0, columns: rows as u64 };
        compare_values(right, given, Precision::Native, origin, &mut mismatch);
        let floats = |sums| bytemuck::pod_collect_to_vec::<u8, f32>(sums).into_iter().map(f64::from);
        let differing =
            floats(right).zip(floats(given)).enumerate().filter(|(_, (right, given))| right != given).collect_vec();
        let mut worst = Grade::Close;
        for &(at, (right, given)) in &differing {
            if worst < Grade::Wrong {
                worst = worst.max(self.grade(at % rows, &self.live(at / rows), [right, given]));
            }
        }
        (mismatch.grading, mismatch.is_misdescribed) = (Grading::of(worst), false);

        let some = |noun, places: Vec<usize>, all: usize| match places.into_iter().sorted().dedup().collect_vec() {
            places if places.len() == all => format!("every {noun}"),
            places => {
                let more = if places.len() > 8 { ", ..." } else { "" };
                format!("{noun} {}{more} (there are {all})", places.iter().take(8).join(", "))
            }
        };
        let is_single =
            (0..self.batch()).all(|position| matches!(self.live(position)[..], [(at, _)] if at == position));
        let position = if is_single { "lane" } else { "batch position" };
        let in_rows = some("row", differing.iter().map(|(at, _)| at % rows).collect(), rows);
        let in_batch = some(position, differing.iter().map(|(at, _)| at / rows).collect(), self.batch());
        (mismatch, format!("with {} columns, {in_rows} differs at {in_batch}", self.rows.columns))
    }
}

impl Examiner for Matmul {
    fn offer(&self, abilities: &Abilities, _: &Case) -> (&'static str, Offer) {
        ("matmul", abilities.matmul.clone())
    }

    fn examine(&self, judge: &mut Judge, subject: &dyn Subject, _: &Abilities) -> Result<()> {
        for (index, tensor) in judge.expected().tensors().iter().enumerate() {
            let request = Request::of(judge.file, &tensor.name.0)?;
            let reply = ask(|| subject.matmul(request.rows, &request.inputs))?;
            let given = reply.answer.map_err(Status::from).and_then(|sums| match (request.size(), sums.data.size()) {
                (expected, actual) if expected == actual => Ok(canonical(&sums.data.all().map_err(Status::from)?)),
                (expected, actual) => Err(Status::Fail(Failure::WrongSize { expected, actual, start: Box::default() })),
            });
            let (status, log, compared) = match given {
                Err(status) => (status, reply.log, 0),
                Ok(given) => match request.right(judge, index, Some(&given))?.filter(|right| **right != *given) {
                    None => (Status::Pass, reply.log, tensor.n_values()),
                    Some(right) => {
                        let (mismatch, places) = request.compare(&right, &given);
                        (mismatch.into(), format!("{places}\n{}", reply.log), tensor.n_values())
                    }
                },
            };
            judge.conclude(index, status, &log).values = compared;
        }
        Ok(())
    }

    fn findings(&self, failures: &[&Outcome]) -> Vec<Finding> {
        failures.iter().copied().into_group_map_by(|outcome| outcome.ty).into_values().map(|it| finding(&it)).collect()
    }

    #[cfg(feature = "full")]
    fn reference(&self, reference: crate::Reference) -> Result<Box<dyn Subject>> {
        let command = ggufcheck_reference::ggml::exact_product()?.command;
        let worker = crate::Worker::new(reference, command, super::REFERENCE_TIMEOUT);
        worker.abilities()?;
        Ok(Box::new(worker))
    }

    /// A tensor for each trial, of the type of its weights and the shape of its sums.
    #[cfg(feature = "full")]
    fn answers(
        &self,
        _: &Case,
        file: &std::path::Path,
        reference: &dyn Subject,
    ) -> Result<crate::subject::Reply<crate::subject::Opened>> {
        let (file, mut tensors) = (Gguf::open(file)?, Vec::new());
        for name in file.tensors().map(|tensor| tensor.name()).filter(|name| !name.ends_with(INPUTS.as_bytes())) {
            let request = Request::of(Some(&file), name)?;
            let sums = reference.matmul(request.rows, &request.inputs)?.answer.and_then(|sums| sums.data.all());
            tensors.push(TensorDump {
                name: name.into(),
                ty: request.rows.ty.name().into(),
                ne: vec![request.rows.count() as u64, request.batch() as u64],
                values: Some(sums.map_err(|lapse| anyhow::anyhow!("{name}: {}", Status::from(lapse)))?),
                ..TensorDump::default()
            });
        }
        let contents = crate::dump::Contents { tensors, ..Default::default() };
        Ok(crate::subject::Reply::of(crate::Dump::Accepted(contents).into()))
    }

    #[cfg(feature = "full")]
    fn canonical(&self, _: &TensorDump, answer: &[u8]) -> Vec<u8> {
        canonical(answer)
    }

    /// The small set has one odd shape of each type.
    #[cfg(feature = "full")]
    fn vectors(&self, judge: &mut Judge, small: bool) -> Result<Vec<super::Vector>> {
        let mut vectors = Vec::new();
        for (index, tensor) in
            judge.expected().tensors().iter().enumerate().filter(|it| !small || it.1.name.0 == "rows-3")
        {
            let request = Request::of(judge.file, &tensor.name.0)?;
            let Some(right) = request.right(judge, index, None)? else { continue };
            let parts = vec![
                ("weights", Some(request.rows.bytes.into())),
                ("inputs", Some(bytemuck::cast_slice(&request.inputs).into())),
                ("product", Some(right.to_vec())),
            ];
            let weights = TensorDump { ne: request.weights.ne().into(), ..tensor.clone() };
            vectors.push(super::Vector { name: tensor.name.0.to_string(), tensor: weights, parts });
        }
        Ok(vectors)
    }
}

fn finding(failures: &[&Outcome]) -> Finding {
    let ty: TensorType = failures[0].ty.expect("a case is of a type that we have");
    let grade = failures.iter().filter_map(|outcome| outcome.grade).max();
    let worst = failures.iter().filter(|outcome| outcome.grade == grade).collect_vec();
    let name = |outcome: &Outcome| outcome.trial.rsplit('/').next().unwrap_or_default().to_owned();
    let fails = |trial: &str| worst.iter().any(|outcome| name(outcome) == trial);
    // A field is at fault if all is well until it varies.
    let fields = ty.fields().iter().map(|field| field.name).filter(|field| fails(&format!("{FIELD}{field}")));
    let fields =
        fields.filter(|_| grade == Some(Grade::Wrong) && !fails(CONSTANT) && ty.fields().len() > 1).collect_vec();
    let place = match worst[0].status.mismatch() {
        Some(_) => format!("; in {}, {}", name(worst[0]), worst[0].output.lines().next().unwrap_or_default()),
        None => String::new(),
    };
    let (cause, how) = match grade {
        Some(Grade::Close) => (Cause::Arithmetic, "within the rounding of f16 or bf16 arithmetic".into()),
        Some(Grade::Edge) => {
            (Cause::Arithmetic, format!("wrong only where inputs or sums are too large for 16 bits{place}"))
        }
        _ if place.is_empty() => (Cause::Unknown, "the sums are not ggml's, or have the wrong size".into()),
        _ if fields.is_empty() => (Cause::Unknown, format!("wrong sums{place}")),
        _ => (Cause::Field, format!("wrong sums once `{}` varies{place}", fields.iter().join("` or `"))),
    };
    Finding { fields, ..Finding::new(failures, cause, format!("{ty} product: {how}")) }
}
