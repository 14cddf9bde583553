//! Giving an adapter a model in small files, when the disk has no room for all its values at once.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;

use anyhow::{Context, Result};
use gguf_exact::{Gguf, Tensor};
use ggufcheck_corpus::{RawWriter, Task};

use crate::compare::{Dtype, Scope, compare_headers};
use crate::dump::{Contents, Dump};
use crate::judge::Judge;
use crate::oracle::places;
use crate::subject::{Reply, Subject, Wanted, ask};
use crate::{Failure, Skip, Status};

/// Some whole rows of a tensor.
struct Part<'a> {
    /// The tensor's place among the trials.
    index: usize,
    tensor: Tensor<'a>,
    values: Range<u64>,
}

/// Each slice has the model's metadata, and its own table is compared. The real table is not, so the run is incomplete.
pub fn examine(judge: &mut Judge, subject: &dyn Subject, most_bytes: u64, needed: u64) -> Result<()> {
    let file = judge.file.context("our reader has the file")?;
    let checked = (0..judge.expected().tensors().len()).filter(|&index| judge.can_check(index)).collect::<Vec<_>>();
    let slices = cut(checked.into_iter().filter_map(|index| Some((index, judge.our_tensor(index)?))), most_bytes);
    let mut metadata = judge.expected().readings[0].contents.metadata.clone();
    metadata.iter_mut().for_each(|entries| entries.retain(|entry| is_kept(&entry.key.0)));
    let (mut expected, mut left) =
        (Contents { metadata, ..Contents::default() }, "its own tensor table was not checked".to_owned());
    for parts in slices {
        let slice = tempfile::Builder::new().prefix("ggufcheck-").suffix(".gguf").tempfile()?;
        write(file, &parts, slice.as_file()).context("cannot write a slice")?;
        expected.tensors = Contents::tensors_of(&Gguf::open(slice.path())?);
        let Reply { answer, log } = ask(|| subject.read(slice.path(), Wanted::All))?;
        let log = format!("This was not the file itself, but a slice of it that ggufcheck made.\n{log}");
        // It may be right to refuse a model that lacks most of its tensors.
        let read = answer.as_ref().map_err(|lapse| Status::from(lapse.clone()).to_string()).and_then(|opened| {
            match &opened.dump {
                Dump::Accepted(header) => Ok((opened, header)),
                Dump::Rejected { reason } => Err(format!("rejected: {}", reason.0)),
            }
        });
        let Ok((opened, header)) =
            read.inspect_err(|how| left = format!("one that ggufcheck made was not read ({how})"))
        else {
            break;
        };
        judge.compared_header(Task::Read, compare_headers(&expected, header, Scope::SameFile), &log);
        let places = places(header);
        for (part, tensor) in parts.into_iter().zip(&expected.tensors) {
            match places.get(&tensor.name) {
                Some(&place) => judge.values(part.index, part.values, opened.values(header, place), &log, false)?,
                None => _ = judge.conclude(part.index, Status::Fail(Failure::Missing), &log),
            }
        }
    }
    let room = needed.div_ceil(1 << 20);
    let reason =
        format!("the model went in slices, and {left}; use a worker, or free {room} MiB in the temporary folder");
    judge.conclude_file(Task::Read, Status::Skipped(Skip::Unavailable(reason)), "");
    Ok(())
}

/// The parts of each slice, in order. No slice holds a tensor twice, or more than `most_bytes` of values and a row.
fn cut<'a>(tensors: impl Iterator<Item = (usize, Tensor<'a>)>, most_bytes: u64) -> Vec<Vec<Part<'a>>> {
    let (mut slices, mut room) = (Vec::<Vec<_>>::new(), 0);
    for (index, tensor) in tensors {
        let (width, row) = (Dtype::of(tensor.ty().ok()).bytes as u64, tensor.row_len());
        let step = (most_bytes / width / row).max(1) * row;
        for start in (0..tensor.n_values()).step_by(step as usize) {
            let values = start..tensor.n_values().min(start + step);
            let size = (values.end - start) * width;
            if start > 0 || size > room {
                slices.push(Vec::new());
                room = most_bytes;
            }
            room = room.saturating_sub(size);
            slices.last_mut().expect("the first part starts one").push(Part { index, tensor, values });
        }
    }
    slices
}

fn write(file: &Gguf, parts: &[Part], out: &File) -> Result<()> {
    let mut writer = RawWriter::new(file.encoding());
    for (key, value) in file.metadata().filter(|(key, _)| is_kept(key)) {
        writer.key(key, value);
    }
    for Part { tensor, values, .. } in parts {
        let (ty, row) = (tensor.ty()?, tensor.row_len());
        let ne = match values.end - values.start {
            len if len == tensor.n_values() => tensor.ne().to_vec(),
            len => vec![row, len / row],
        };
        let byte_of = |value: u64| (value / row) as usize * ty.row_bytes(row as usize);
        writer.raw_tensor(
            tensor.name(),
            ty.id(),
            &ne,
            None,
            tensor.data()?[byte_of(values.start)..byte_of(values.end)].into(),
        );
    }
    Ok(writer.write_to(BufWriter::new(out))?)
}

/// A slice is no shard.
fn is_kept(key: &[u8]) -> bool {
    !key.starts_with(b"split.")
}
