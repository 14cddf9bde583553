//! Runs of zero bytes, which an unfinished download or a failed disk leaves behind.

use std::ops::Range;

use crate::source::Source;
use crate::{Problem, Severity, Text, plural};

/// The shortest run worth a word: one sector of a disk.
const SHORTEST: usize = 4096;
/// The shortest run that is taken for damage: the smallest piece of a torrent.
const SHORTEST_HOLE: u64 = 16 << 10;

/// Bytes of a file.
type Run = Range<u64>;

/// The runs in and just around some values. Neighbours find overlapping parts of a longer run.
pub fn find(source: &Source, values: Range<u64>) -> Vec<Run> {
    let file = source.tensor.file().bytes();
    let offset = |value| source.offset_of(source.block_of(value)) as usize;
    let end = file.len().min(offset(values.end) + SHORTEST);
    let start = offset(values.start).saturating_sub(SHORTEST).min(end);
    let bytes = &file[start..end];

    let (mut runs, mut probe) = (Vec::new(), 0);
    // Every run that is long enough holds one of these probes.
    while let Some(word) = bytes.get(probe..probe + 8) {
        if word == [0; 8] {
            let first = bytes[..probe].iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
            probe += leading_zeros(&bytes[probe..]);
            if probe - first >= SHORTEST {
                runs.push((start + first) as u64..(start + probe) as u64);
            }
        }
        probe += SHORTEST - 8;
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

/// A run, cut to the tensors that it touches.
struct Placed<'a> {
    run: Run,
    sources: &'a [&'a Source<'a>],
    /// Without the padding between tensors.
    bytes: u64,
}

fn extent(source: &Source) -> Run {
    source.offset_of(0)..source.offset_of(source.block_of(source.len()))
}

impl<'a> Placed<'a> {
    fn new(run: Run, by_offset: &'a [&'a Source<'a>]) -> Option<Self> {
        let shared = |source: &Source| extent(source).end.min(run.end) - extent(source).start.max(run.start);
        let rest = &by_offset[by_offset.partition_point(|source| extent(source).end <= run.start)..];
        let mut sources = &rest[..rest.partition_point(|source| extent(source).start < run.end)];
        // A neighbour may end or start with a few zeros by chance.
        let by_chance = |source: &Source| shared(source) <= slack(source);
        if let Some((_, others)) = sources.split_first().filter(|(first, _)| by_chance(first)) {
            sources = others;
        }
        if let Some((_, others)) = sources.split_last().filter(|(last, _)| by_chance(last)) {
            sources = others;
        }
        let bytes = sources.iter().map(|source| shared(source)).sum();
        let run = run.start.max(extent(sources.first()?).start)..run.end.min(extent(sources.last()?).end);
        (bytes >= SHORTEST as u64).then_some(Self { run, sources, bytes })
    }

    /// Models do have rows of zeros, for unused tokens, and masks have parts of rows. A hole respects neither.
    fn is_hole(&self) -> bool {
        let cuts_a_row = |source: &Source, offset: u64| {
            let row = source.offset_of(source.block_of(source.tensor.row_len())) - source.offset_of(0);
            let within = (offset - source.offset_of(0)) % row;
            within.min(row - within) > slack(source) && self.bytes >= 2 * row
        };
        let (first, last) = (self.sources[0], self.sources[self.sources.len() - 1]);
        self.bytes >= SHORTEST_HOLE && (cuts_a_row(first, self.run.start) || cuts_a_row(last, self.run.end))
    }
}

/// The most zero bytes that sound data has in a row by chance.
fn slack(source: &Source) -> u64 {
    // Integers are often zero.
    if source.is_integer() { u64::MAX } else { 32 }
}

/// At most two problems for a file, whose tensors are `sources`: its holes, and its other runs.
pub fn problems(sources: &[Source], mut runs: Vec<Run>) -> Vec<Problem> {
    let mut by_offset: Vec<_> = sources.iter().filter(|source| source.len() > 0).collect();
    by_offset.sort_by_key(|source| source.offset_of(0));
    runs.sort_by_key(|run| run.start);
    let placed = join(Vec::new(), runs).into_iter().filter_map(|run| Placed::new(run, &by_offset));
    let (holes, others): (Vec<_>, Vec<_>) = placed.partition(Placed::is_hole);
    [
        problem(Severity::Error, "zero-hole", &holes, "they cut through rows, as an unfinished download does"),
        problem(Severity::Warning, "zero-run", &others, "unused rows look like this, but so does lost data"),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn problem(severity: Severity, kind: &str, runs: &[Placed], meaning: &str) -> Option<Problem> {
    let Placed { run, sources, .. } = runs.iter().rev().max_by_key(|placed| placed.bytes)?;
    let mut what = format!("{} bytes are zero", run.end - run.start);
    if let [_, .., last] = sources {
        what += &format!(", across {} tensors up to \"{}\"", sources.len(), Text::new(last.tensor.name()));
    }
    if runs.len() > 1 {
        let bytes: u64 = runs.iter().map(|placed| placed.bytes).sum();
        what += &format!(" (the longest of {}, {bytes} bytes in all)", plural(runs.len(), "run"));
    }
    let problem = Problem::in_data(severity, kind, sources[0], run.start, &format!("{what}; {meaning}"));
    Some(Problem { count: runs.len() as u64, ..problem })
}
