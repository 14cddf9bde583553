//! The answers that `reference/dumps` holds.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use gguf_exact::Value;
use ggufcheck_corpus::{Case, Tier};
use ggufcheck_reference::{Reference, quirk, sha256};

use super::{Expected, Oracle, Reading, Right, StandIn};
use crate::compare::{Scope, compare_headers};
use crate::dump::{Bytes, Contents, Entry, TensorDump, Text};
use crate::record::{Digested, Recorded, Records, references_of};

pub struct RecordedOracle<'a> {
    case: &'a Case,
    records: &'a Records,
    expected: Expected,
    digests: HashMap<Text, String>,
    /// Several subjects may ask for the same.
    answers: RefCell<HashMap<usize, Option<Bytes>>>,
}

impl<'a> RecordedOracle<'a> {
    /// Fails if the references disagree with each other or with the case's tier, and nothing explains it.
    pub fn of(case: &'a Case, records: &'a Records) -> Result<Self> {
        Self::excusing(case, records, |reference| quirk(reference, &case.name).map(|quirk| quirk.reason.clone()))
    }

    pub fn excusing(
        case: &'a Case,
        records: &'a Records,
        excuse: impl Fn(Reference) -> Option<String>,
    ) -> Result<Self> {
        let mut oracle =
            Self { case, records, expected: Expected::default(), digests: HashMap::new(), answers: RefCell::default() };
        for reference in references_of(case) {
            let dump = records.record(reference, &case.name)?.dump;
            let lacks_type = |ty| records.identity(reference).map(|identity| identity.get(ty).is_none());
            let excused = &mut oracle.expected.excused;
            match (excuse(reference), case.tier, dump) {
                (Some(reason), ..) => excused.push((reference, reason)),
                (_, Tier::MustAccept | Tier::Disputed, Recorded::Accepted(mut contents)) => {
                    contents.model_tensors = oracle.model_tensors(reference)?;
                    oracle.add(reference, Scope::SameFile, contents)?;
                }
                (_, Tier::Disputed, _) | (_, Tier::MustReject, Recorded::Rejected { .. }) => {}
                (_, _, Recorded::Rejected { .. }) if case.ty.map_or(Ok(false), lacks_type)? => {
                    excused.push((reference, "does not have this type".into()));
                }
                (_, _, Recorded::Rejected { .. }) if case.if_refused.is_some() => {
                    excused.extend(case.if_refused.map(|reason| (reference, reason.into())));
                }
                (_, tier, dump) => {
                    bail!(oracle.unexplained(&format!("it is {tier}, but {reference} {}", dump.verdict())))
                }
            }
            if let Some(twin) = case.twin
                && let Recorded::Accepted(mut contents) = records.record(reference, twin)?.dump
            {
                if let Some((alignment, entries)) = case.own_alignment.zip(contents.metadata.as_mut()) {
                    let own = Entry::new("general.alignment".into(), Value::U32(alignment));
                    entries.retain(|entry| entry.key != own.key);
                    entries.push(own);
                }
                oracle.add(reference, Scope::Twin, contents)?;
            }
        }
        // A twin has only the tensors that every reader can be asked for.
        oracle.expected.readings.sort_by_key(|reading| reading.scope == Scope::SameFile);
        oracle.check_headers()?;
        oracle.expected.trials = oracle.expected.tensors().iter().enumerate().map(|it| trial_name(case, it)).collect();
        Ok(oracle)
    }

    fn add(&mut self, reference: Reference, scope: Scope, contents: Contents<Digested>) -> Result<()> {
        for Digested { tensor, sha256 } in &contents.tensors {
            let Some(digest) = sha256 else { continue };
            let agrees = self.digests.entry(tensor.name.clone()).or_insert(digest.clone()) == digest;
            ensure!(agrees, self.unexplained(&format!("{reference} has other values for tensor {}", tensor.name)));
        }
        let plain = |Digested { tensor, sha256 }| {
            let unsupported = sha256.is_none().then(|| tensor.unsupported.clone().unwrap_or("gave no values".into()));
            TensorDump { unsupported, ..tensor }
        };
        self.expected.readings.push(Reading::new(reference, scope, contents.map_tensors(plain)));
        Ok(())
    }

    fn check_headers(&self) -> Result<()> {
        let Some((first, others)) = self.expected.readings.split_first() else {
            let may_be_unread = self.case.tier != Tier::MustAccept || self.case.if_refused.is_some();
            ensure!(may_be_unread, self.unexplained("no reference reads it"));
            return Ok(());
        };
        for other in others {
            if let Some(difference) = compare_headers(&first.contents, &other.contents, first.scope).differences.first()
            {
                bail!(self.unexplained(&format!("{} against {}: {difference}", other.reference, first.reference)));
            }
        }
        Ok(())
    }

    fn model_tensors(&self, reference: Reference) -> Result<Option<Vec<Text>>> {
        let mut names = Vec::new();
        for shard in self.case.shards {
            let dump = self.records.record(reference, shard)?.dump;
            names.extend(dump.contents().into_iter().flat_map(|it| &it.tensors).map(|tensor| tensor.name.clone()));
        }
        Ok((!self.case.shards.is_empty()).then_some(names))
    }

    fn unexplained(&self, what: &str) -> String {
        let case = &self.case.name;
        format!("{case}: unexplained disagreement: {what}. If that is right, give the reason in reference/quirks.toml")
    }

    /// The whole answer. Where only a digest is committed, ours serves if it has that, and else the cache's.
    fn whole(&self, index: usize, stand_in: StandIn) -> Result<Option<Bytes>> {
        let Some(digest) = self.digests.get(&self.expected.tensors()[index].name) else { return Ok(None) };
        let mut answers = self.answers.borrow_mut();
        if let Some(answer) = answers.get(&index) {
            return Ok(answer.clone());
        }
        let answer = match self.case.is_small() {
            true => Some(self.records.values(digest)?),
            false => stand_in().filter(|ours| sha256(ours) == *digest).or_else(|| Records::cached_values(digest)),
        };
        Ok(answers.entry(index).or_insert(answer.map(Bytes::from)).clone())
    }
}

impl Oracle for RecordedOracle<'_> {
    fn expected(&self) -> &Expected {
        &self.expected
    }

    fn answer(&self, index: usize, bytes: Range<u64>, stand_in: StandIn) -> Result<Right> {
        let name = &self.expected.tensors()[index].name;
        let (Some(digest), references) = (self.digests.get(name), self.expected.answering(index).collect()) else {
            return Ok(Right::Unknown);
        };
        let Some(whole) = self.whole(index, stand_in)? else { return Ok(Right::Digest(digest.clone(), references)) };
        ensure!(bytes.end <= whole.len() as u64, "{}: the recorded values of {name} do not fill it", self.case.name);
        Ok(Right::Bytes(whole.slice(bytes.start as usize..bytes.end as usize), references))
    }
}

/// A tensor's own name if a list of known failures and a command line can hold it.
fn trial_name(case: &Case, (index, tensor): (usize, &TensorDump)) -> String {
    let name = &tensor.name.0;
    let plain =
        (1..=48).contains(&name.len()) && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
    if plain { format!("{}/{name}", case.name) } else { format!("{}/tensor-{index}", case.name) }
}
