//! A file that is longer or shorter than its table says, and what made it so.

use gguf_exact::{Cause, Gguf, Model};
use itertools::Itertools;
use memchr::memmem;

use crate::{Error, Problem, Result, Severity};

/// Fails if the tensors of a file that opened are not where its table says.
pub(crate) fn check_layout(model: &Model) -> Result<()> {
    let mut problems = model.shards().iter().filter_map(|shard| explain(shard, None));
    problems
        .find(|problem| problem.severity == Severity::Error)
        .map_or(Ok(()), |problem| Err(Error::BadFile(problem.into())))
}

/// Accounts for a file's length. An error is the cause of `fault`, and means that no data can be trusted.
pub(super) fn explain(file: &Gguf, fault: Option<&Cause>) -> Option<Problem> {
    let (bytes, len) = (file.bytes(), file.bytes().len() as u64);
    let problem = |severity, kind, offset: u64, what: &str| {
        let what = format!("byte {offset}: {what}");
        Some(Problem { offset: Some(offset), ..Problem::new(severity, kind, file.path(), what) })
    };
    // The magic, the version and both counts, which data does not hold by chance.
    let start = bytes.get(..24)?;
    let restart_within = |end: u64| {
        let again = 1 + memmem::find(&bytes[1..end.saturating_add(23).min(len) as usize], start)? as u64;
        let what = "the file starts again, as when a download is restarted and added to what had arrived";
        problem(Severity::Error, "restarted-download", again, what)
    };
    let is_whole = fault.is_none_or(|fault| matches!(fault, Cause::RenamedShard { .. }));
    if !is_whole && !matches!(fault, Some(Cause::TruncatedData { .. })) {
        // A header that is cut short ends before this.
        return restart_within(64 << 20);
    }
    let mut ends = file.tensors().map(|tensor| Some(tensor.offset() + tensor.n_bytes()?));
    let end = ends.fold_options(file.data_offset(), u64::max)?;
    let padded = end.next_multiple_of(file.alignment());
    if let Some(missing) = left_out_padding(file, end) {
        let what = format!("the writer left out {missing} bytes of padding, so the data is not where the table says");
        return problem(Severity::Error, "not-padded", file.header_len()?, &(what + "; nothing was cut off"));
    }
    if len <= padded {
        return (!is_whole).then(|| restart_within(len)).flatten();
    }
    if let Some(restarted) = restart_within(end) {
        return Some(restarted);
    }

    let extra = len - padded;
    let next = [end, padded].into_iter().chain(file.header_len()).find(|&at| bytes[at as usize..].starts_with(b"GGUF"));
    let is_shard = file.get("split.count").and_then(|count| count.as_integer()).is_some_and(|count| count > 1);
    match next {
        Some(next) if is_shard && (fault.is_some() || !bytes[next as usize..].starts_with(start)) => {
            let what = "another shard follows. Shards must not be joined with `cat`: keep them side by side under \
                        their own names, or use `llama-gguf-split --merge`";
            problem(Severity::Error, "joined-shards", next, what)
        }
        Some(next) => {
            let what = format!("a second GGUF file of {} bytes follows the first, and is not checked", len - next);
            problem(Severity::Warning, "trailing-bytes", next, &what)
        }
        None => {
            let meaning = match bytes[padded as usize..].iter().all(|&byte| byte == 0) {
                true => "they are zeros",
                false => "if a download was resumed at the wrong place, the data before them is shifted",
            };
            let what = format!("{extra} bytes follow the last tensor; {meaning}");
            problem(Severity::Warning, "trailing-bytes", padded, &what)
        }
    }
}

/// The padding that a file lacks, if it has just the length that it would have without it.
fn left_out_padding(file: &Gguf, end: u64) -> Option<u64> {
    let (len, header, alignment) = (file.bytes().len() as u64, file.header_len()?, file.alignment());
    let data = file.tensors().filter_map(|tensor| tensor.n_bytes()).fold(0, u64::saturating_add);
    let (in_header, section) = (file.data_offset() - header, end - file.data_offset());
    let between = section.checked_sub(data).filter(|_| data > 0)?;
    // A file that only lost its last bytes has zeros where the padding should be.
    let has_data_at = |start: u64, stop: u64| {
        file.bytes()
            .get(start as usize..stop.min(start + 4096) as usize)
            .is_some_and(|gap| gap.iter().any(|&byte| byte != 0))
    };
    if has_data_at(header, file.data_offset()) {
        let lengths =
            [(data, in_header + between), (section, in_header), (section.next_multiple_of(alignment), in_header)];
        // Only the length tells a file without padding from one whose padding is not zero.
        let is_odd = len != end && len != end.next_multiple_of(alignment);
        return lengths.into_iter().find(|&(length, _)| is_odd && header + length == len).map(|(_, missing)| missing);
    }
    let mut ends = file.tensors().filter_map(|tensor| Some(tensor.offset() + tensor.n_bytes()?));
    (between > 0
        && file.data_offset() + data == len
        && ends.any(|end| has_data_at(end, end.next_multiple_of(alignment))))
    .then_some(between)
}
