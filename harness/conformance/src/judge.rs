//! Turning a subject's dump of one case into outcomes.

use std::cell::OnceCell;
use std::path::Path;

use anyhow::Result;
use gguf_exact::{Gguf, SimdLevel, Tensor, TensorType};
use ggufcheck_corpus::{Case, Tier};
use ggufcheck_reference::sha256;

use crate::compare::{Layout, Mismatch, Place, compare_headers, compare_values};
use crate::dump::{Contents, TensorDump};
use crate::expect::Expected;
use crate::record::Records;
use crate::{Dump, Failure, Outcome, Status, subject};

/// The trials of a case: the file's, then each tensor's.
pub fn trial_names(case: &Case, expected: &Expected) -> Vec<String> {
    let tensor = |(index, tensor): (usize, &TensorDump)| {
        let name = &tensor.name.0;
        let plain = (1..=48).contains(&name.len())
            && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
        if plain { format!("{}/{name}", case.name) } else { format!("{}/tensor-{index}", case.name) }
    };
    [case.name.clone()].into_iter().chain(expected.tensors().iter().enumerate().map(tensor)).collect()
}

/// An outcome for each trial of a case, all skipped for one reason.
pub fn skipped(case: &Case, expected: &Expected, reason: &str) -> Vec<Outcome> {
    let types = [case.ty].into_iter().chain(expected.tensors().iter().map(TensorDump::known_type));
    let outcome = |(trial, ty)| Outcome {
        notes: expected.excused.iter().cloned().collect(),
        ..Outcome::new(trial, case.name.clone(), case.tier, ty, Status::Skipped(reason.into()))
    };
    trial_names(case, expected).into_iter().zip(types).map(outcome).collect()
}

pub struct Judge<'a> {
    case: &'a Case,
    expected: &'a Expected,
    records: &'a Records,
    /// Only to explain a mismatch, and for values that a digest then confirms.
    file: Option<Gguf>,
    values: Vec<OnceCell<Option<Vec<u8>>>>,
}

impl<'a> Judge<'a> {
    pub fn new(case: &'a Case, expected: &'a Expected, records: &'a Records, file: &Path) -> Self {
        Self {
            case,
            expected,
            records,
            file: Gguf::open(file).ok(),
            values: vec![OnceCell::new(); expected.tensors().len()],
        }
    }

    /// Outcomes in the order of [`trial_names`]. It is an error if the recorded dumps are at fault.
    pub fn judge(&self, dump: &Dump) -> Result<Vec<Outcome>> {
        let mut outcomes = skipped(self.case, self.expected, "the file was not read");
        let (file, tensors) = outcomes.split_first_mut().expect("a case has a trial for its file");
        file.status = self.verdict(dump);
        if let Dump::Accepted(contents) = dump
            && self.case.tier != Tier::MustReject
        {
            for standard in &self.expected.standards {
                file.add_header(standard.reference, compare_headers(&standard.contents, contents, standard.scope));
            }
            for (index, outcome) in tensors.iter_mut().enumerate() {
                self.tensor(index, self.expected.counterpart(index, &contents.tensors), outcome)?;
            }
        }
        if let Dump::Accepted(Contents { output, .. }) | Dump::Crashed { output, .. } | Dump::TimedOut { output } = dump
        {
            outcomes
                .iter_mut()
                .filter(|outcome| outcome.status.is_bad())
                .for_each(|outcome| outcome.output = output.clone());
        }
        Ok(outcomes)
    }

    fn verdict(&self, dump: &Dump) -> Status {
        // Which types get_rows takes is for ggml's record to say, not the case.
        let ggml_refuses = self.case.is_graph() && self.expected.standards.is_empty();
        let optional_type = !self.case.is_graph() && self.case.ty.is_some_and(|ty| ty != TensorType::F32);
        match (dump, self.case.tier) {
            (Dump::Crashed { reason, .. }, _) => Status::Crash(reason.clone()),
            (Dump::TimedOut { .. }, _) => Status::Timeout,
            (Dump::Rejected { .. }, Tier::MustReject) => Status::Pass,
            (Dump::Rejected { .. }, _) if ggml_refuses => Status::Pass,
            (Dump::Rejected { reason }, Tier::Disputed) => Status::Declined(reason.0.to_string()),
            (Dump::Rejected { reason }, _) if optional_type => {
                Status::Unsupported(format!("a file of this type is rejected: {}", reason.0))
            }
            (Dump::Rejected { reason }, _) => Status::Fail(Failure::Rejected(reason.0.to_string())),
            (Dump::Accepted(contents), Tier::MustReject) => {
                let reads_no_data =
                    !contents.tensors.is_empty() && contents.tensors.iter().all(|tensor| tensor.values.is_none());
                if self.case.fault_is_in_data && reads_no_data {
                    Status::Unsupported("the fault is in the data, and no values were given".into())
                } else {
                    Status::Fail(Failure::Accepted)
                }
            }
            (Dump::Accepted(_), _) if ggml_refuses => Status::Skipped("ggml cannot compute it".into()),
            (Dump::Accepted(_), _) => Status::Pass,
        }
    }

    fn tensor(&self, index: usize, actual: Option<&TensorDump>, outcome: &mut Outcome) -> Result<()> {
        for (reference, recorded) in self.expected.records_of(index) {
            outcome.notes.extend(recorded.remarks().map(|remark| (reference, remark.clone())));
        }
        let recorded = &self.expected.tensors()[index];
        let size = recorded.n_values() * Layout::of(recorded.known_type()).bytes as u64;
        outcome.status = match (self.expected.digest(index), actual) {
            (None, _) => Status::Skipped("no reference can decode it".into()),
            (_, None) => Status::Skipped("it is missing from the dump".into()),
            (Some(digest), Some(actual)) => match actual.values_of_size(size) {
                Err(status) => status,
                Ok(values) => {
                    let decoded = self.expected.records_of(index).filter(|(_, recorded)| recorded.sha256.is_some());
                    outcome.references.extend(decoded.map(|(reference, _)| reference));
                    (outcome.precision, outcome.values) = (actual.precision, recorded.n_values());
                    self.compare(index, digest, actual, values)?
                }
            },
        };
        Ok(())
    }

    fn compare(&self, index: usize, digest: &str, actual: &TensorDump, values: &[u8]) -> Result<Status> {
        let recorded = &self.expected.tensors()[index];
        let (ty, layout) = (recorded.known_type(), Layout::of(recorded.known_type()));
        let Some(expected) = self.expected_values(index, digest)? else {
            let equal = actual.precision.is_exact() && sha256(layout.canonical(values)) == digest;
            return Ok(if equal { Status::Pass } else { Status::Fail(Failure::Digest) });
        };
        anyhow::ensure!(
            expected.len() == values.len(),
            "{}: the recorded values of {} do not fill it",
            self.case.name,
            recorded.name
        );
        let tensor = self.our_tensor(index);
        let blocks = tensor.and_then(|tensor| tensor.blocks(0..tensor.n_values()).ok()).unwrap_or_default();
        let place = Place { ty, first: 0, blocks: &blocks, offset: tensor.map_or(0, |tensor| tensor.offset()) };
        let mut mismatch = Mismatch::default();
        compare_values(expected, values, actual.precision, place, &mut mismatch);
        Ok(mismatch.into())
    }

    /// The right values. Where only a digest is committed, ours serve if they have it, and else the cache's.
    pub fn expected_values(&self, index: usize, digest: &str) -> Result<Option<&[u8]>> {
        if self.values[index].get().is_none() {
            let confirmed = || {
                let tensor = self.our_tensor(index)?;
                let ours = subject::values(SimdLevel::best(), tensor, 0..tensor.n_values()).ok()?;
                Some(Layout::of(tensor.ty().ok()).canonical(&ours)).filter(|ours| sha256(ours) == digest)
            };
            _ = self.values[index].set(match self.case.is_small() {
                true => Some(self.records.values(digest)?),
                false => confirmed().or_else(|| Records::cached_values(digest)),
            });
        }
        Ok(self.values[index].get().and_then(Option::as_deref))
    }

    pub fn our_tensor(&self, index: usize) -> Option<Tensor<'_>> {
        self.file.as_ref()?.tensor(&self.expected.tensors()[index].name.0)
    }
}
