//! Telling the zeros that a download or a disk left from those that a model has by padding or pruning.

use std::collections::{HashMap, HashSet};

use gguf_exact::{Model, TensorType, quantize};
use itertools::Itertools;

use super::had_imatrix;
use super::loader::in_layer;
use super::zeros::{self, PAGE, Run};
use crate::source::Source;
use crate::weights::Catalog;
use crate::{Problem, Severity, Text, View, plural};

/// The most zero bytes that dense data has in a row by chance.
const SLACK: u64 = 32;
/// The smallest piece of a torrent.
const PIECE: u64 = 16 << 10;
const MIB: u64 = 1 << 20;

/// What is known of the whole model.
pub struct Context<'a> {
    catalog: Catalog<'a>,
    had_imatrix: bool,
    /// Layers that are zero throughout, as newly added ones may be, and whether each lies in more than one shard.
    untrained: HashMap<u64, bool>,
}

impl<'a> Context<'a> {
    pub fn of(model: &'a Model, shards: &[Vec<Source>]) -> Self {
        let layers = shards.iter().flatten().filter_map(|source| Some((layer_of(source)?, source))).into_group_map();
        let zero = layers.iter().filter(|(_, sources)| sources.iter().copied().all(zeros::is_all_zero));
        let is_split =
            |sources: &[&Source]| !sources.iter().map(|source| std::ptr::from_ref(source.tensor.file())).all_equal();
        let mut untrained: HashMap<_, _> = zero.map(|(&layer, sources)| (layer, is_split(sources))).collect();
        // Nobody more than doubles a model.
        if 2 * untrained.len() > layers.len() {
            untrained.clear();
        }
        Self { catalog: Catalog::new(model, View::Weights), had_imatrix: had_imatrix(model), untrained }
    }

    /// Whether ggml's quantizer writes zeros as something else than zero bytes, as Q4_0's does without an imatrix.
    fn never_writes_zero_bytes(&self, ty: TensorType) -> bool {
        let (zeros, ones) = (vec![0.0; ty.block_len()], vec![1.0; ty.block_len()]);
        [None, self.had_imatrix.then_some(&ones[..])].into_iter().all(|importance| {
            let mut block = vec![0; ty.block_bytes()];
            quantize(ty, &zeros, zeros.len(), importance, &mut block).is_ok() && block.iter().any(|&byte| byte != 0)
        })
    }
}

/// A run, cut to the tensors that it touches.
struct Placed<'a> {
    run: Run,
    sources: &'a [&'a Source<'a>],
    /// Without the padding between tensors.
    bytes: u64,
    /// Whether it starts with the first tensor, and whether it ends with the last.
    reaches: [bool; 2],
}

fn extent(source: &Source) -> Run {
    source.offset_of(0)..source.offset_of(source.block_of(source.len()))
}

fn shared(source: &Source, run: &Run) -> u64 {
    extent(source).end.min(run.end).saturating_sub(extent(source).start.max(run.start))
}

fn layer_of(source: &Source) -> Option<u64> {
    Some(in_layer(source.tensor.name())?.0)
}

fn is_named(source: &Source, words: &[&str]) -> bool {
    let name = source.tensor.name().to_ascii_lowercase();
    words.iter().any(|word| memchr::memmem::find(&name, word.as_bytes()).is_some())
}

impl<'a> Placed<'a> {
    fn new(run: Run, by_offset: &'a [&'a Source<'a>]) -> Option<Self> {
        let rest = &by_offset[by_offset.partition_point(|source| extent(source).end <= run.start)..];
        let mut sources = &rest[..rest.partition_point(|source| extent(source).start < run.end)];
        let reaches = [run.start <= extent(by_offset.first()?).start, run.end >= extent(by_offset.last()?).end];
        // A neighbour may end or start with a few zeros by chance.
        let by_chance = |source: &Source| shared(source, &run) <= SLACK;
        if let Some((_, others)) = sources.split_first().filter(|(first, _)| by_chance(first)) {
            sources = others;
        }
        if let Some((_, others)) = sources.split_last().filter(|(last, _)| by_chance(last)) {
            sources = others;
        }
        // Integers are often zero.
        let bytes = sources.iter().filter(|source| !source.is_integer()).map(|source| shared(source, &run)).sum();
        let run = run.start.max(extent(sources.first()?).start)..run.end.min(extent(sources.last()?).end);
        (bytes >= PAGE as u64).then_some(Self { run, sources, bytes, reaches })
    }

    fn covers(&self, source: &Source) -> bool {
        self.run.start <= extent(source).start && extent(source).end <= self.run.end
    }

    /// Whether it is just untrained layers. No download or disk heeds the edges of layers, but a writer may stop at one.
    fn is_untrained(&self, context: &Context) -> bool {
        let layer =
            |source: &&Source| context.untrained.get_key_value(&layer_of(source).filter(|_| self.covers(source))?);
        let Some(layers) = self.sources.iter().map(layer).collect::<Option<HashMap<_, _>>>() else { return false };
        !self.reaches[1] || (layers.len() == 1 && !self.reaches[0]) || layers.values().any(|&&is_split| is_split)
    }

    /// Why no model has these zeros, if that can be said.
    fn evidence(&self, context: &Context) -> Option<String> {
        let (first, last) = (self.sources[0], self.sources[self.sources.len() - 1]);
        // Biases and half of each LoRA pair start their training as zeros.
        let weights = self.sources.iter().filter(|source| {
            !source.is_integer() && !is_named(source, &["bias", "lora_b", "lora_up", "lora.up", ".in_sum", ".counts"])
        });
        let whole = weights.clone().filter(|source| self.covers(source));
        let matrices = whole.clone().filter(|source| source.tensor.n_rows() > 1).count();
        let norm = whole.clone().find(|source| source.tensor.n_rows() == 1 && is_named(source, &["norm"]));
        let quantized = self
            .sources
            .iter()
            .find(|source| shared(source, &self.run) >= PAGE as u64 && context.never_writes_zero_bytes(source.ty));
        // The data beside a hole may add a few zeros of its own.
        let starts_at = |unit: u64| self.run.start.next_multiple_of(unit) - self.run.start <= SLACK;
        let ends_at = |unit: u64| self.reaches[1] || self.run.end % unit <= SLACK;
        let edges = [Edge::new(first, self.run.start, true, context), Edge::new(last, self.run.end, false, context)];
        let ragged = || edges.iter().filter(|edge| edge.is_ragged());

        // A pruning tool may clear whole rows of blocks, and heeds no pages.
        let is_rows = self.sources.len() == 1 && edges.iter().all(Edge::is_between_rows) && !starts_at(PAGE as u64);

        Some(if let Some(source) = quantized.filter(|_| !is_rows) {
            format!("ggml's {} quantizer never writes zero bytes", source.ty)
        } else if self.is_untrained(context) {
            return None;
        } else if let Some(norm) = norm.filter(|_| weights.clone().count() > 1) {
            format!("they include the norm \"{}\"", Text::new(norm.tensor.name()))
        } else if self.reaches == [true; 2] && matrices > 0 && whole.count() > 1 {
            "only the header is there".into()
        } else if matrices >= if self.reaches[1] { 4 } else { 8 } {
            format!("they include {matrices} whole matrices")
        } else if self.bytes + SLACK >= MIB && starts_at(MIB) && ends_at(MIB) && !self.covers(first) {
            "they start at a whole number of MiB into the file".into()
        } else if starts_at(PAGE as u64)
            && ends_at(PAGE as u64)
            && ragged().any(|edge| edge.source.tensor.n_rows() > 1 || self.bytes >= PIECE)
        {
            "they are whole pages of the file, and cut through rows".into()
        } else if ragged().any(|edge| self.bytes >= PIECE.max(2 * edge.row) && edge.source.tensor.n_rows() > 1) {
            "they break into rows that have no zeros like them".into()
        } else {
            return None;
        })
    }
}

/// One end of a run.
struct Edge<'a> {
    source: &'a Source<'a>,
    offset: u64,
    is_start: bool,
    /// The bytes of a row, in the shape that the tensor had before it was converted.
    row: u64,
}

impl<'a> Edge<'a> {
    fn new(source: &'a Source<'a>, offset: u64, is_start: bool, context: &Context<'a>) -> Self {
        let ne = context.catalog.weights(source.tensor).ne;
        let stored = source.ty.row_bytes(source.tensor.row_len() as usize) as u64;
        // A kernel's few taps are no row to speak of.
        let columns = ne.iter().scan(1, |product, length| {
            *product *= length;
            Some(*product)
        });
        let columns = if ne == source.tensor.ne() { None } else { columns.take(ne.len().max(2) - 1).last() };
        let row =
            columns.map_or(stored, |columns| (columns as f64 * stored as f64 / source.tensor.row_len() as f64) as u64);
        Self { source, offset, is_start, row: row.max(1) }
    }

    fn is_between_rows(&self) -> bool {
        let column = (self.offset - extent(self.source).start) % self.row;
        column.min(self.row - column) <= 2
    }

    /// Whether it is inside a row of dense data. Padding, pruning and masks leave zeros in the rows beside it too.
    fn is_ragged(&self) -> bool {
        let Run { start, end } = extent(self.source);
        let column = (self.offset - start) % self.row;
        let reach = (2 * self.row).clamp(PAGE as u64, MIB);
        let beside = match self.is_start {
            true => self.offset.saturating_sub(reach).max(start)..self.offset,
            false => self.offset..(self.offset + reach).min(end),
        };
        let beside = &self.source.tensor.file().bytes()[beside.start as usize..beside.end as usize];
        column.min(self.row - column) > SLACK
            && !self.source.is_integer()
            && memchr::memmem::find(beside, &[0; SLACK as usize / 2]).is_none()
            // One row of data alone may be the first of a triangle.
            && (beside.len() as u64 > self.row || self.source.tensor.n_rows() == 1 || beside.len() >= PAGE)
    }
}

/// The problems of a file, whose tensors are `sources`: its holes, its tensors of `zero`, and its other runs.
pub fn problems<'a>(
    sources: &'a [Source<'a>],
    mut runs: Vec<Run>,
    mut zero: Vec<&Source>,
    context: &Context<'a>,
) -> Vec<Problem> {
    let mut by_offset: Vec<_> = sources.iter().filter(|source| source.len() > 0).collect();
    by_offset.sort_by_key(|source| source.offset_of(0));
    runs.sort_by_key(|run| run.start);
    let (mut holes, mut others) = (Vec::new(), Vec::new());
    for placed in zeros::join(Vec::new(), runs).into_iter().filter_map(|run| Placed::new(run, &by_offset)) {
        match placed.evidence(context) {
            Some(evidence) => {
                holes.push((placed, format!("{evidence}, so this is an unfinished download or lost data")))
            }
            None if placed.sources.iter().all(|source| placed.covers(source)) => {}
            None => others.push((placed, "padding and unused rows look like this, but so can lost data".into())),
        }
    }
    let lost: HashSet<_> =
        holes.iter().flat_map(|(hole, _)| hole.sources).map(|source| source.tensor.offset()).collect();
    zero.retain(|source| !lost.contains(&source.tensor.offset()));
    let runs = [problem(Severity::Error, "zero-hole", &holes), problem(Severity::Warning, "zero-run", &others)];
    runs.into_iter().chain([zeros::whole_tensors(&zero)]).flatten().collect()
}

fn problem(severity: Severity, kind: &str, runs: &[(Placed, String)]) -> Option<Problem> {
    let (Placed { run, sources, .. }, meaning) = runs.iter().rev().max_by_key(|(placed, _)| placed.bytes)?;
    let mut what = format!("{} bytes are zero", run.end - run.start);
    if let [_, .., last] = sources {
        what += &format!(", across {} tensors up to \"{}\"", sources.len(), Text::new(last.tensor.name()));
    }
    if runs.len() > 1 {
        let bytes: u64 = runs.iter().map(|(placed, _)| placed.bytes).sum();
        what += &format!(" (the longest of {}, {bytes} bytes in all)", plural(runs.len(), "run"));
    }
    let problem = Problem::in_data(severity, kind, sources[0], run.start, &format!("{what}; {meaning}"));
    Some(Problem { count: runs.len() as u64, ..problem })
}
