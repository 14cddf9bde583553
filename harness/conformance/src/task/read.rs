//! The task `read`: from a file, a verdict, the header and any values.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use ggufcheck_corpus::{Case, Task};
use itertools::Itertools;

use super::{Examiner, dequantize};
use crate::compare::{Aspect, Dtype, HeaderDifference};
use crate::dump::{Contents, Dump, TensorDump, Text};
use crate::finding::{gist, grouped};
use crate::judge::Judge;
use crate::oracle::places;
use crate::subject::{Abilities, Offer, Opened, Reads, Reply, Subject, Wanted, ask};
use crate::{Cause, Failure, Finding, Outcome, Status};

/// A subject that can read chosen tensors is asked for about this many bytes of values at a time.
const BATCH_BYTES: u64 = 128 << 20;
/// And for no more tensors than this, so that the request fits a pipe.
const BATCH_TENSORS: usize = 256;

pub struct Read;

impl Examiner for Read {
    fn offer(&self, abilities: &Abilities, _: &Case) -> (&'static str, Offer) {
        ("read", if abilities.read.is_some() { Offer::Any } else { Offer::Nothing })
    }

    fn examine(&self, judge: &mut Judge, subject: &dyn Subject, abilities: &Abilities) -> Result<()> {
        let (batches, path) = (batches(judge.expected().tensors()), judge.path);
        if abilities.read == Some(Reads::Whole) || batches.len() <= 1 {
            return judge_whole(judge, Task::Read, &ask(|| subject.read(path, Wanted::All))?);
        }
        let Reply { answer, log } = ask(|| subject.read(path, Wanted::Header))?;
        let Some(header) = judge.header(Task::Read, answer.as_ref().map(|it| &it.dump), &log) else { return Ok(()) };
        let places = places(header);
        for mut batch in batches {
            let names = batch.clone().map(|index| &judge.expected().tensors()[index].name);
            let chosen = names.filter_map(|name| places.get(name).copied()).collect_vec();
            let reply = match chosen[..] {
                [] => Reply::of(Dump::Accepted(Contents::default()).into()),
                _ => ask(|| subject.read(path, Wanted::Values(&chosen)))?,
            };
            batch.try_for_each(|index| judge_tensor(judge, index, header, &places, &reply))?;
        }
        Ok(())
    }

    fn findings(&self, failures: &[&Outcome]) -> Vec<Finding> {
        let (values, files): (Vec<_>, Vec<_>) =
            failures.iter().partition(|it| !it.is_file() && it.follows_from.is_none());
        let mut findings = grouped(&files, |outcome| match (&outcome.status, &outcome.follows_from) {
            (_, Some(difference)) => header_cause(outcome, difference),
            (Status::Fail(Failure::Header(all)), _) => header_cause(
                outcome,
                all.iter().min_by_key(|it| (it.is_extreme, it.aspect)).expect("something differs"),
            ),
            (Status::Fail(Failure::Rejected(reason)), _) => (
                Cause::Refusal,
                format!("Sound files are rejected: {}", gist(reason.lines().next().unwrap_or_default())),
            ),
            _ => (Cause::Acceptance, "Bad files are accepted".into()),
        });
        // What goes wrong with one peculiarity of the container says nothing of another.
        let cases = values.chunk_by(|one: &&Outcome, other| one.case == other.case && one.ty == other.ty);
        let by_cause = cases
            .map(|failures| (dequantize::explain(failures), failures))
            .into_group_map_by(|((cause, ..), _)| *cause);
        findings.extend(by_cause.into_iter().map(|(cause, cases)| {
            let failures = cases.iter().flat_map(|(_, failures)| *failures).copied().collect_vec();
            let ((_, fields, how), first) = &cases[0];
            let title = format!("In files that test the container, such as {}: {how}", first[0].case);
            Finding { fields: fields.clone(), ..Finding::new(&failures, cause, title) }
        }));
        findings
    }

    fn tries_file(&self) -> bool {
        true
    }

    #[cfg(feature = "full")]
    fn vectors(&self, judge: &mut Judge, _: bool) -> Result<Vec<super::Vector>> {
        dequantize::vectors::all(judge)
    }
}

/// Judges an answer that holds the verdict, the header and all values.
pub fn judge_whole(judge: &mut Judge, task: Task, reply: &Reply<Opened>) -> Result<()> {
    let opened = reply.answer.as_ref();
    if let Some((opened, contents)) = opened.ok().and_then(|it| Some((it, it.dump.contents()?)))
        && judge.case.fault_is_in_data
        && !contents.tensors.is_empty()
        && (0..contents.tensors.len()).all(|index| opened.values(contents, index).is_err())
    {
        judge.conclude_file(task, Status::Unsupported("the fault is in the data, and no values were given".into()), "");
        return Ok(());
    }
    let Some(header) = judge.header(task, opened.map(|it| &it.dump), &reply.log) else { return Ok(()) };
    let places = places(header);
    (0..judge.expected().tensors().len()).try_for_each(|index| judge_tensor(judge, index, header, &places, reply))
}

fn judge_tensor(
    judge: &mut Judge,
    index: usize,
    header: &Contents,
    places: &HashMap<Text, usize>,
    reply: &Reply<Opened>,
) -> Result<()> {
    let tensor = &judge.expected().tensors()[index];
    match places.get(&tensor.name) {
        None => _ = judge.conclude(index, Status::Fail(Failure::Missing), &reply.log),
        Some(&place) if judge.can_check(index) => {
            let given = reply.answer.as_ref().map_err(Clone::clone).and_then(|opened| opened.values(header, place));
            judge.values(index, 0..tensor.n_values(), given, &reply.log, true)?;
        }
        Some(_) => {}
    }
    Ok(())
}

fn batches(tensors: &[TensorDump]) -> Vec<Range<usize>> {
    let (mut batches, mut bytes) = (Vec::<Range<usize>>::new(), 0u64);
    for (index, size) in tensors.iter().map(Dtype::dumped_bytes).enumerate() {
        bytes = bytes.saturating_add(size);
        match batches.last_mut().filter(|last| bytes <= BATCH_BYTES && last.len() < BATCH_TENSORS) {
            Some(last) => last.end += 1,
            None => {
                batches.push(index..index + 1);
                bytes = size;
            }
        }
    }
    batches
}

/// A type's own file speaks of the type, and any other of the reader.
fn header_cause(outcome: &Outcome, difference: &HeaderDifference) -> (Cause, String) {
    let ty = difference.tensor.as_ref().and_then(|(_, ty)| *ty).filter(|_| outcome.is_about_type);
    let of = ty.map_or("Tensors".into(), |ty| format!("{ty}: tensors"));
    match difference.aspect {
        Aspect::Type => (Cause::TypeId, format!("{of} are given another type")),
        Aspect::NBytes if ty.is_some() => (Cause::BlockSize, format!("{of} are given another size in bytes")),
        Aspect::Offset => (Cause::ShiftedData, "Tensors are placed at wrong offsets".into()),
        Aspect::Alignment | Aspect::DataOffset => (Cause::ShiftedData, "The data is taken to start elsewhere".into()),
        Aspect::Tensors => (Cause::Header, "The list of tensors differs".into()),
        Aspect::Metadata if difference.is_extreme => (Cause::Header, "Extreme numbers in the metadata differ".into()),
        Aspect::Metadata | Aspect::KeyType | Aspect::ItemType => (Cause::Header, "Metadata differs".into()),
        aspect => (Cause::Header, format!("`{aspect}` differs")),
    }
}
