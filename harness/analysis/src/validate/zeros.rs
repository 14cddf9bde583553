//! Finding runs of zero bytes, and tensors that are all zero.

use std::ops::Range;

use crate::source::{Source, Stage};
use crate::{Problem, Severity, Text, plural};

/// The shortest run worth a word: one page of a file.
pub const PAGE: usize = 4096;

/// Bytes of a file.
pub type Run = Range<u64>;

/// The runs in and just around some values. Neighbours find overlapping parts of a longer run.
pub fn find(source: &Source, values: Range<u64>) -> Vec<Run> {
    let file = source.tensor.file().bytes();
    let offset = |value| source.offset_of(source.block_of(value)) as usize;
    let end = file.len().min(offset(values.end) + PAGE);
    let start = offset(values.start).saturating_sub(PAGE).min(end);
    let bytes = &file[start..end];

    let (mut runs, mut probe) = (Vec::new(), 0);
    // Every run that is long enough holds one of these probes.
    while let Some(word) = bytes.get(probe..probe + 8) {
        if word == [0; 8] {
            let first = bytes[..probe].iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            probe += leading_zeros(&bytes[probe..]);
            if probe - first >= PAGE {
                runs.push((start + first) as u64..(start + probe) as u64);
            }
        }
        probe += PAGE - 8;
    }
    runs
}

fn leading_zeros(bytes: &[u8]) -> usize {
    let whole = 256 * bytes.as_chunks().0.iter().take_while(|&chunk| chunk == &[0; 256]).count();
    whole + bytes[whole..].iter().take_while(|&&byte| byte == 0).count()
}

/// Appends runs, and makes one of those that overlap.
pub fn join(mut runs: Vec<Run>, later: Vec<Run>) -> Vec<Run> {
    for run in later {
        match runs.last_mut() {
            Some(last) if run.start <= last.end && last.start <= run.end => {
                *last = last.start.min(run.start)..last.end.max(run.end);
            }
            _ => runs.push(run),
        }
    }
    runs
}

/// Whether every value is zero, in whatever bytes. Nearly always the first block says no.
pub fn is_all_zero(source: &Source) -> bool {
    let (first, stage) = (source.len().min(source.ty.block_len() as u64), &mut Stage::default());
    let mut parts = std::iter::once(0..first).chain(crate::source::stages(first..source.len()));
    first > 0 && parts.all(|values| source.floats(values, stage).iter().fold(true, |all, &x| all & (x == 0.0)))
}

/// One warning for all the tensors of a file that are zero.
pub fn whole_tensors(zero: &[&Source]) -> Option<Problem> {
    let largest = zero.iter().rev().max_by_key(|source| source.len())?;
    let mut what = "the whole tensor is zero".to_owned();
    if zero.len() > 1 {
        let others = zero.iter().filter(|other| other.tensor.offset() != largest.tensor.offset());
        let names: Vec<_> = others.take(3).map(|other| format!("\"{}\"", Text::new(other.tensor.name()))).collect();
        let more = if zero.len() - 1 > names.len() { ", ..." } else { "" };
        what += &format!(", like {}: {}{more}", plural(zero.len() - 1, "other"), names.join(", "));
    }
    let problem = Problem::in_tensor(Severity::Warning, "zero-tensor", largest.tensor, what);
    Some(Problem { count: zero.len() as u64, ..problem })
}
