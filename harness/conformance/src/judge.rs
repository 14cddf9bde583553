//! The one judge: it compares what a subject says of one case with what an oracle says.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use gguf_exact::{Gguf, SimdLevel, Tensor, TensorType};
use ggufcheck_corpus::{Case, Task, Tier};
use ggufcheck_reference::sha256;
use itertools::Itertools;

use crate::compare::{Dtype, HeaderComparison, Lane, Mismatch, Origin, Sample, compare_headers, compare_values};
use crate::dump::{Contents, Dump, Entry, Precision};
use crate::oracle::{Expected, Oracle, Right, StandIn};
use crate::outcome::Realism;
use crate::subject::{Lapse, Ours, Values, check_interrupt};
use crate::{Failure, Outcome, Skip, Status};

/// Values that are compared at a time, so that a model's size costs only time.
const PIECE: u64 = Sample::VALUES as u64;

/// One subject's trials on one case.
pub struct Judge<'a> {
    pub case: &'a Case,
    pub path: &'a Path,
    /// Our own reading. It gives requests their input, and explains what differs.
    pub file: Option<&'a Gguf>,
    oracle: &'a dyn Oracle,
    /// Gets each count of values that has been dealt with.
    advance: &'a dyn Fn(u64),
    header: Option<Outcome>,
    tensors: Vec<Outcome>,
}

impl<'a> Judge<'a> {
    pub fn new(
        case: &'a Case,
        path: &'a Path,
        file: Option<&'a Gguf>,
        oracle: &'a dyn Oracle,
        advance: &'a dyn Fn(u64),
    ) -> Self {
        let expected = oracle.expected();
        let tensor = |(index, trial): (usize, &String)| {
            let remarks =
                expected.entries(index).flat_map(|(reference, it)| it.remarks().map(move |it| (reference, it.clone())));
            let is_made_up =
                case.made_up.is_some_and(|start| expected.tensors()[index].name.0.starts_with(start.as_bytes()));
            let of_file = Outcome::of(case, case.task);
            Outcome {
                realism: if is_made_up { Realism::Odd } else { of_file.realism },
                trial: trial.clone(),
                ty: expected.tensors()[index].known_type(),
                notes: expected.excused.iter().cloned().chain(remarks).collect(),
                is_about_type: case.task.is_by_type(),
                ..of_file
            }
        };
        Self {
            case,
            path,
            file,
            oracle,
            advance,
            header: None,
            tensors: expected.trials.iter().enumerate().map(tensor).collect(),
        }
    }

    pub fn expected(&self) -> &'a Expected {
        self.oracle.expected()
    }

    /// Our reading of the tensor at this index of [`Expected::tensors`].
    pub fn our_tensor(&self, index: usize) -> Option<Tensor<'a>> {
        self.file?.tensor(&self.expected().tensors()[index].name.0)
    }

    /// Gives the case a trial for its file, which goes thus.
    pub fn conclude_file(&mut self, task: Task, status: Status, log: &str) {
        let outcome = self.header.get_or_insert_with(|| Outcome {
            notes: self.oracle.expected().excused.iter().cloned().collect(),
            is_about_type: self.case.task.is_by_type() && self.case.ty.is_some(),
            ..Outcome::of(self.case, task)
        });
        worsen(outcome, status, log);
    }

    /// Takes in how a tensor's trial, or a part of it, went.
    pub fn conclude(&mut self, index: usize, status: Status, log: &str) -> &mut Outcome {
        worsen(&mut self.tensors[index], status, log);
        &mut self.tensors[index]
    }

    /// Judges a verdict, and the header if there is one. Gives what was read, if its tensors are to be judged.
    pub fn header<'d>(&mut self, task: Task, dump: Result<&'d Dump, &Lapse>, log: &str) -> Option<&'d Contents> {
        let (case, readings) = (self.case, &self.expected().readings);
        // The reference itself refuses a case that need not be possible.
        let is_impossible = case.if_refused.is_some() && readings.is_empty();
        let is_optional = case.task.is_by_type() && case.ty.is_some_and(|ty| ty != TensorType::F32);
        let status = match (dump, case.tier) {
            (Err(lapse), _) => lapse.clone().into(),
            (Ok(Dump::Rejected { reason }), tier) => match format!("{}\n{log}", reason.0).trim().to_owned() {
                _ if tier == Tier::MustReject || is_impossible => Status::Pass,
                reason if tier == Tier::Disputed => Status::Declined(reason),
                reason if is_optional => Status::Unsupported(reason),
                reason => Status::Fail(Failure::Rejected(reason)),
            },
            (Ok(Dump::Accepted(_)), Tier::MustReject) => Status::Fail(Failure::Accepted),
            (Ok(Dump::Accepted(_)), _) if readings.is_empty() => Status::Skipped(Skip::NoReference),
            (Ok(Dump::Accepted(contents)), _) => {
                for reading in readings {
                    let found = compare_headers(&self.spelt_out(&reading.contents, contents), contents, reading.scope);
                    self.compared_header(task, found, log).references.insert(reading.reference);
                }
                return Some(contents);
            }
        };
        self.conclude_file(task, status, if matches!(dump, Ok(Dump::Rejected { .. })) { "" } else { log });
        None
    }

    /// A reading with the arrays that it holds as digests in full, if ours have those digests.
    fn spelt_out<'c>(&self, reading: &'c Contents, actual: &Contents) -> std::borrow::Cow<'c, Contents> {
        let mut reading = std::borrow::Cow::Borrowed(reading);
        if actual.metadata.is_some() && reading.metadata.iter().flatten().any(Entry::is_digest) {
            for entry in reading.to_mut().metadata.iter_mut().flatten().filter(|entry| entry.is_digest()) {
                let ours = self.file.and_then(|file| Some(Entry::new(entry.key.0.as_ref(), file.get(&entry.key.0)?)));
                *entry = ours.filter(|ours| ours.clone().digested() == *entry).unwrap_or(entry.clone());
            }
        }
        reading
    }

    /// Takes in a comparison of headers.
    pub fn compared_header(&mut self, task: Task, found: HeaderComparison, log: &str) -> &mut Outcome {
        self.conclude_file(task, Status::Pass, log);
        let outcome = self.header.as_mut().expect("the file has a trial now");
        outcome.coverage.reported.extend(found.coverage.reported);
        outcome.coverage.not_reported.extend(found.coverage.not_reported);
        match &mut outcome.status {
            _ if found.differences.is_empty() => {}
            Status::Fail(Failure::Header(all)) => *all = all.drain(..).chain(found.differences).unique().collect(),
            _ => worsen(outcome, Status::Fail(Failure::Header(found.differences)), log),
        }
        outcome
    }

    /// Whether a tensor has values that a reference can check. If not, its trial is over.
    pub fn can_check(&mut self, index: usize) -> bool {
        let skip = match self.expected().tensors()[index].n_values() {
            0 => Skip::Empty,
            _ if self.expected().answering(index).next().is_none() => Skip::NoReference,
            _ => return true,
        };
        self.conclude(index, Status::Skipped(skip), "");
        false
    }

    /// Some bytes of the right answer for a tensor. If there are none, its trial has been told why.
    /// `whole` is the subject's answer in the form that digests are made of.
    pub fn right(
        &mut self,
        index: usize,
        bytes: Range<u64>,
        stand_in: StandIn,
        whole: StandIn,
    ) -> Result<Option<crate::dump::Bytes>> {
        let (status, references) = match self.oracle.answer(index, bytes, stand_in)? {
            Right::Bytes(right, references) => {
                self.tensors[index].references.extend(references);
                return Ok(Some(right));
            }
            Right::Digest(digest, references) if whole().is_some_and(|it| sha256(it) == digest) => {
                (Status::Pass, references)
            }
            Right::Digest(_, references) => (Status::Fail(Failure::Digest), references),
            Right::Disputed(how) => (Status::Fail(Failure::References(how)), Vec::new()),
            Right::Unknown => (Status::Skipped(Skip::NoReference), Vec::new()),
        };
        self.conclude(index, status, "").references.extend(references);
        Ok(None)
    }

    /// Judges a range of a tensor's values. `saw_file` says whether the subject could have read beside them.
    pub fn values(
        &mut self,
        index: usize,
        range: Range<u64>,
        given: Result<Values, Lapse>,
        log: &str,
        saw_file: bool,
    ) -> Result<()> {
        let count = range.end - range.start;
        let status = match given {
            Ok(given) => self.compare(index, range, &given, saw_file)?.unwrap_or_else(Status::from),
            Err(lapse) => lapse.into(),
        };
        self.conclude(index, status, log);
        (self.advance)(count);
        Ok(())
    }

    fn compare(
        &mut self,
        index: usize,
        range: Range<u64>,
        given: &Values,
        saw_file: bool,
    ) -> Result<Result<Status, Lapse>> {
        let (tensor, ty, count) = (self.our_tensor(index), self.tensors[index].ty, range.end - range.start);
        let (native, size) = (Dtype::of(ty), given.data.size());
        let may_be_f32 = native != Dtype::F32 && size == 4 * count;
        let width = if may_be_f32 { 4 } else { native.bytes as u64 };
        let stand_in = || our_values(tensor?);
        let whole = || Some(native.canonical(&given.data.all().ok().filter(|_| size == count * width)?));
        // An earlier range's differences are added to.
        let mut mismatch = self.tensors[index].status.mismatch().cloned().unwrap_or_default();
        let mut is_undeclared = false;
        self.tensors[index].precision = given.precision;
        let compared = if size == count * width { count } else { count.min(size / width).min(PIECE) };
        for start in (0..compared).step_by(PIECE as usize) {
            check_interrupt()?;
            let piece = range.start + start..range.start + compared.min(start + PIECE);
            let bytes = piece.start * native.bytes as u64..piece.end * native.bytes as u64;
            let Some(right) = self.right(index, bytes, &stand_in, &whole)? else { return Ok(Ok(Status::Pass)) };
            let actual = match given.data.get(start * width..(piece.end - range.start) * width) {
                Ok(actual) => actual,
                Err(lapse) => return Ok(Err(lapse)),
            };
            let floats = (may_be_f32 && actual != right).then(|| native.to_f32(&right));
            let floats = floats.filter(|floats| {
                given.precision == Precision::F32 || Dtype::F32.canonical(floats) == Dtype::F32.canonical(&actual)
            });
            is_undeclared |= floats.is_some() && given.precision != Precision::F32;
            let whole_blocks = piece.start..piece.end.next_multiple_of(ty.map_or(1, TensorType::block_len) as u64);
            let blocks = tensor.and_then(|tensor| tensor.blocks(whole_blocks).ok()).unwrap_or_default();
            let (offset, columns) = tensor.map_or((0, 0), |it| (it.offset(), it.row_len()));
            let origin = Origin { ty, first: piece.start, blocks: &blocks, offset, columns };
            let worst = mismatch.first.as_ref().map(|first| first.element);
            match &floats {
                Some(floats) => {
                    let origin = Origin { ty: Some(TensorType::F32), blocks: floats, ..origin };
                    compare_values(floats, &actual, Precision::F32, origin, &mut mismatch);
                }
                None if actual.len() != right.len() => {
                    return Ok(Ok(wrong_size(count * native.bytes as u64, size, Mismatch::default())));
                }
                None => compare_values(&right, &actual, given.precision, origin, &mut mismatch),
            }
            if native == Dtype::F32 && !blocks.is_empty() && mismatch.first.as_ref().map(|first| first.element) != worst
            {
                // Against a wrong description, the experiments find what the reference does instead.
                let values = if mismatch.is_misdescribed { &right } else { &actual };
                mismatch.sample = Some(self.sample(origin, values, saw_file));
            }
            self.tensors[index].values += piece.end - piece.start;
        }
        Ok(Ok(match Status::from(mismatch.clone()) {
            _ if size != count * width => {
                self.tensors[index].references.extend(self.oracle.expected().answering(index));
                wrong_size(count * width, size, mismatch)
            }
            Status::Pass if is_undeclared => Status::Fail(Failure::UndeclaredF32),
            status => status,
        }))
    }

    fn sample(&self, Origin { first, blocks, .. }: Origin, actual: &[u8], saw_file: bool) -> Sample {
        let file = self.file.filter(|_| saw_file).map_or(&[][..], Gguf::bytes);
        // Blocks that had to be swapped or regrouped are a copy, and have no surroundings.
        let (bytes, start) =
            match blocks.as_ptr().addr().checked_sub(file.as_ptr().addr()).filter(|&at| at < file.len()) {
                Some(at) => {
                    let from = at.saturating_sub(Sample::REACH);
                    (&file[from..file.len().min(at + 2 * blocks.len() + Sample::REACH)], at - from)
                }
                None => (blocks, 0),
            };
        Sample { first, bytes: bytes.into(), start, actual: bytemuck::pod_collect_to_vec(actual) }
    }

    /// The file's outcome if it has one, and then each tensor's.
    pub fn finish(mut self) -> Vec<Outcome> {
        let differences = match self.header.as_ref().map(|header| &header.status) {
            Some(Status::Fail(Failure::Header(differences))) => &differences[..],
            _ => &[],
        };
        let by_tensor = differences.iter().into_group_map_by(|it| it.tensor.as_ref().map(|(name, _)| name));
        for index in 0..self.tensors.len() {
            let name = &self.expected().tensors()[index].name;
            let tensor = self.our_tensor(index);
            let outcome = &mut self.tensors[index];
            if outcome.status.is_bad() {
                let near = [Some(name), None].into_iter().filter_map(|key| by_tensor.get(&key)).flatten();
                outcome.follows_from =
                    near.filter(|it| it.spoils(name)).min_by_key(|it| it.aspect).map(|&it| it.clone());
            }
            if outcome.realism == Realism::Real
                && !outcome.was_compared()
                && !matches!(outcome.status, Status::Skipped(_))
            {
                outcome.realism = tensor.and_then(realism).unwrap_or(Realism::Real);
            }
        }
        self.header.into_iter().chain(self.tensors).collect()
    }
}

/// Our values of a tensor, in the form that digests are made of.
pub fn our_values(tensor: Tensor) -> Option<Vec<u8>> {
    Some(Dtype::of(tensor.ty().ok()).canonical(&Ours(SimdLevel::best()).values(tensor, 0..tensor.n_values()).ok()?))
}

fn wrong_size(expected: u64, actual: u64, start: Mismatch) -> Status {
    Status::Fail(Failure::WrongSize { expected, actual, start: start.into() })
}

/// Keeps the first thing that is not a pass, unless a failure follows. A mismatch holds all those before it.
fn worsen(outcome: &mut Outcome, status: Status, log: &str) {
    let replace = match (&outcome.status, &status) {
        (Status::Skipped(Skip::FileUnread) | Status::Pass, _) => true,
        (old, new) => new.is_bad() && (!old.is_bad() || (old.mismatch().is_some() && new.mismatch().is_some())),
    };
    if replace {
        outcome.output = if status.is_bad() { log.into() } else { String::new() };
        outcome.status = status;
    }
}

/// Whether real models hold such blocks as a tensor starts with.
fn realism(tensor: Tensor) -> Option<Realism> {
    let ty = tensor.ty().ok()?;
    let blocks = tensor.blocks(0..tensor.n_values().min(PIECE)).ok()?;
    let each = blocks.chunks_exact(ty.standalone_bytes()).map(|block| Lane::is_realistic(ty, block, 0));
    Some(match { each }.all_equal_value() {
        Ok(false) => Realism::Odd,
        Err(Some(_)) => Realism::Mixed,
        _ => Realism::Real,
    })
}
