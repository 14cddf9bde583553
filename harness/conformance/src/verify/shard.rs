//! Checking one file of a model.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use gguf_exact::{Gguf, SimdLevel, WarningKind};
use ggufcheck_corpus::Tier;
use ggufcheck_reference::Reference;
use itertools::Itertools;

use super::live::Live;
use super::slices::{self, Part};
use crate::compare::{Layout, Mismatch, Place, Scope, compare_headers, compare_values};
use crate::dump::{Contents, TensorDump};
use crate::subject::process::check_interrupt;
use crate::subject::{dump_or_crash, each_piece, values};
use crate::{Dump, Failure, Outcome, Status, Subject};

const UNCHECKED: &str = "no reference can check it";

pub struct Shard<'a> {
    file: &'a Gguf,
    path: &'a Path,
    references: Vec<Live>,
    /// The file's outcome, and then each tensor's.
    outcomes: Vec<Outcome>,
    /// By tensor and reference.
    mismatches: BTreeMap<(usize, Reference), Mismatch>,
}

impl<'a> Shard<'a> {
    pub fn new(file: &'a Gguf, path: &'a Path) -> Self {
        let case = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let outcome = |trial, ty| Outcome::new(trial, case.clone(), Tier::MustAccept, ty, Status::Pass);
        let tensors = file.tensors().map(|tensor| outcome(format!("{case}/{}", tensor.name()), tensor.ty().ok()));
        let outcomes = [outcome(case.clone(), None)].into_iter().chain(tensors).collect();
        Self { file, path, references: Vec::new(), outcomes, mismatches: BTreeMap::new() }
    }

    /// Takes a reference's verdict: the reference, or why it can check nothing.
    pub fn add_reference(&mut self, reference: Reference, verdict: Result<Live, String>) {
        let live = match verdict {
            Ok(live) => live,
            Err(why) => return self.note(reference, format!("checked nothing, because it {why}")),
        };
        // Its stream of values is cut into tensors by our table.
        let ours = self.file.tensors().map(|tensor| (tensor.ty().ok(), tensor.n_values()));
        if !ours.eq(live.contents.tensors.iter().map(|tensor| (tensor.known_type(), tensor.n_values()))) {
            return self.note(reference, "checked nothing, because it has a type or shape that we do not".into());
        }
        for (outcome, tensor) in self.outcomes[1..].iter_mut().zip(&live.contents.tensors) {
            outcome.notes.extend(tensor.remarks().map(|remark| (reference, remark.clone())));
        }
        self.references.push(live);
    }

    pub fn check(
        mut self,
        subject: Option<&dyn Subject>,
        slice_bytes: u64,
        advance: &mut dyn FnMut(u64),
    ) -> Result<Vec<Outcome>> {
        let slices = slices::cut(self.file, if subject.is_some() { slice_bytes } else { u64::MAX });
        for (number, parts) in slices.iter().enumerate() {
            let dump = match subject {
                None => Dump::Accepted(Contents::of(self.file)),
                Some(subject) if slices.len() == 1 => dump_or_crash(subject, self.path)?,
                Some(subject) => {
                    let slice = tempfile::Builder::new().prefix("ggufcheck-").suffix(".gguf").tempfile()?;
                    slices::write(self.file, parts, number == 0, slice.path()).context("cannot write a slice")?;
                    dump_or_crash(subject, slice.path())?
                }
            };
            let Dump::Accepted(contents) = dump else { return Ok(self.unread(dump)) };
            if number == 0 {
                self.header(&contents, slices.len() > 1);
            }
            let by_name = contents.tensors.iter().into_grouping_map_by(|tensor| &tensor.name.0[..]).reduce(|a, _, _| a);
            for part in parts {
                let given = subject.map(|_| by_name.get(&**part.tensor.name()).copied());
                self.part(part, given, advance)?;
            }
        }
        for ((index, _), mismatch) in self.mismatches {
            let outcome = &mut self.outcomes[1 + index];
            outcome.values = mismatch.values;
            outcome.worsen(mismatch.into());
        }
        for outcome in self.outcomes.iter_mut().filter(|outcome| outcome.references.is_empty()) {
            outcome.worsen(Status::Skipped(UNCHECKED.into()));
        }
        Ok(self.outcomes)
    }

    fn note(&mut self, reference: Reference, note: String) {
        self.outcomes[0].notes.insert((reference, note));
    }

    /// The one outcome of a file that the subject did not read.
    fn unread(mut self, dump: Dump) -> Vec<Outcome> {
        let file = &mut self.outcomes[0];
        (file.status, file.output) = match dump {
            Dump::Rejected { reason } => (Status::Fail(Failure::Rejected(reason.0.to_string())), String::new()),
            Dump::Crashed { reason, output } => (Status::Crash(reason), output),
            Dump::TimedOut { output } => (Status::Timeout, output),
            Dump::Accepted(_) => unreachable!("the file was read"),
        };
        file.references.extend(self.references.iter().map(|live| live.reference));
        self.outcomes.truncate(1);
        self.outcomes
    }

    fn header(&mut self, actual: &Contents, is_sliced: bool) {
        let has_nul = self.file.warnings().iter().any(|warning| warning.kind == WarningKind::NulInText);
        let outcome = &mut self.outcomes[0];
        for Live { reference, contents, .. } in &mut self.references {
            if has_nul && *reference == Reference::Ggml {
                outcome.notes.insert((*reference, "cuts text at a NUL byte, so did not check the header".into()));
                continue;
            }
            let mut metadata = contents.metadata.take();
            let (expected, scope) = if is_sliced {
                let note = "checked the metadata and values, but not the tensor table: the model went in slices";
                outcome.notes.insert((*reference, note.into()));
                metadata.iter_mut().for_each(|entries| entries.retain(|entry| slices::is_kept(&entry.key.0)));
                (Contents { metadata, ..Contents::default() }, Scope::Twin)
            } else {
                (Contents { metadata, ..contents.clone() }, Scope::SameFile)
            };
            outcome.add_header(*reference, compare_headers(&expected, actual, scope));
        }
    }

    /// Compares a part with each reference. `given` is an adapter's tensor, if there is an adapter.
    fn part(&mut self, part: &Part, given: Option<Option<&TensorDump>>, advance: &mut dyn FnMut(u64)) -> Result<()> {
        let &Part { index, tensor, values: ref range } = part;
        let (outcome, ty) = (&mut self.outcomes[1 + index], tensor.ty().ok());
        let width = Layout::of(ty).bytes;
        let byte_of = |value: u64| (value - range.start) as usize * width;
        let given = given.map(|given| {
            let given = given.ok_or(Status::Fail(Failure::Header(vec!["it is missing from the dump".into()])))?;
            outcome.precision = given.precision;
            given.values_of_size(byte_of(range.end) as u64)
        });
        let mut references = self.references.iter_mut().filter(|live| live.decodes(index)).collect_vec();
        match &given {
            _ if references.is_empty() => return Ok(()),
            Some(Err(status)) => outcome.worsen(status.clone()),
            _ => outcome.references.extend(references.iter().map(|live| live.reference)),
        }
        for piece in each_piece(range.clone()) {
            check_interrupt()?;
            let bytes = byte_of(piece.start)..byte_of(piece.end);
            let actual = match &given {
                None => Some(values(SimdLevel::best(), tensor, piece.clone())?),
                Some(given) => given.as_ref().ok().map(|given| given.slice(bytes.clone())),
            };
            let blocks = tensor.blocks(piece.clone()).unwrap_or_default();
            let place = Place { ty, first: piece.start, blocks: &blocks, offset: tensor.offset() };
            for live in &mut references {
                let reference = live.reference;
                // Read even if there is nothing to compare, since the next tensor's values come behind these.
                let expected = live.read(bytes.len())?;
                if let Some(actual) = &actual {
                    let mismatch = self.mismatches.entry((index, reference)).or_default();
                    compare_values(expected, actual, outcome.precision, place, mismatch);
                }
            }
            advance(piece.end - piece.start);
        }
        Ok(())
    }
}
