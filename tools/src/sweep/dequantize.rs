//! Decoding every scale and code, or else a large sample of bytes.

use anyhow::{Result, bail, ensure};
use gguf_exact::{Field, Kind, SimdLevel, TensorType};
use ggufcheck_conformance::compare::{Mismatch, Origin, compare_values};
use ggufcheck_conformance::dump::Precision;
use ggufcheck_conformance::subject::{Rows, WorkerReference};
use ggufcheck_corpus::Random;
use ggufcheck_corpus::values::fill;
use ggufcheck_reference::{PinnedWorker, ggml};
use indicatif::{HumanCount, ParallelProgressIterator};
use itertools::Itertools;
use rayon::prelude::*;

use super::Found;
use crate::docs::table;
use crate::probe::Probe;

/// Values of a type in the quick sweep, roughly.
const QUICK: u64 = 1 << 27;
/// Values of a type that cannot be exhausted.
const SAMPLE: u64 = 1 << 32;
/// Values compared at a time, which stay in a cache.
const PIECE: usize = 1 << 13;
/// Values that a worker is asked for at a time.
const BATCH: u64 = 1 << 23;

/// What a type is compared with.
enum Standard {
    Ggml(Probe),
    Worker(Box<WorkerReference>),
}

/// A type's blocks, in rounds of the same size.
enum Plan {
    /// Each round is the template with the next value of the scale.
    Exhaustive { scale: &'static Field, template: Vec<u8>, others: Vec<&'static str> },
    /// Each round is other random bytes.
    Sampled,
}

pub(super) fn run(types: &[TensorType], quick: bool) -> Result<Option<Found>> {
    let levels = SimdLevel::available();
    let (mut rows, mut total) = (Vec::new(), 0);
    for &ty in types {
        if !ty.decodes_to_f32() {
            println!("{ty}: skipped, because ggml keeps it as it is stored");
            continue;
        }
        let worker = ty.fork().map(PinnedWorker::new);
        if let Some(obstacle) = worker.and_then(PinnedWorker::obstacle) {
            println!("{ty}: skipped, because {obstacle}");
            continue;
        }
        let standard = match worker {
            Some(worker) => Standard::Worker(Box::new(WorkerReference::new(worker)?)),
            None => Standard::Ggml(Probe::ggml(ggml::EXACT)?),
        };
        let plan = Plan::of(ty);
        let round_len = (plan.round(ty, 0).len() / ty.standalone_bytes() * ty.block_len()) as u64;
        let rounds = if let Plan::Exhaustive { scale, .. } = plan { 1 << scale.bits() } else { SAMPLE / round_len };
        // An odd step meets every pattern of the low bits.
        let part = if ty.has_kernel() { QUICK } else { QUICK / 32 };
        let step = if quick { (rounds * round_len).div_ceil(part) | 1 } else { 1 };
        let chosen = (0..rounds).step_by(step as usize).collect_vec();
        // In a sample, several blocks share a row's header; otherwise each keeps the one that it was given.
        let columns = if let Plan::Sampled = plan { PIECE / 8 } else { ty.block_len() };
        let batch = if worker.is_some() { BATCH.div_ceil(round_len) as usize } else { 1 };
        // Without a kernel, the levels are all the same.
        let levels = if ty.has_kernel() { &levels[..] } else { &levels[..1] };
        chosen.par_chunks(batch).progress().try_for_each(|rounds| {
            let blocks = rounds.iter().map(|&round| plan.round(ty, round)).concat();
            compare(&standard, levels, ty, &ty.to_rows(&blocks, columns), columns)
        })?;
        let values = chosen.len() as u64 * round_len;
        println!("{ty}: {} values equal", HumanCount(values));
        rows.push(vec![ty.to_string(), plan.describe(), HumanCount(values).to_string()]);
        total += values;
    }
    let levels = levels.iter().map(|level| level.name()).join(", ");
    let conclusion =
        format!("All {} values equal their reference's at each of these SIMD levels: {levels}.", HumanCount(total));
    Ok((total > 0).then(|| Found { conclusion, table: table(["Type", "Tried", "Values"], rows) }))
}

fn compare(standard: &Standard, levels: &[SimdLevel], ty: TensorType, rows: &[u8], columns: usize) -> Result<()> {
    let answer = match standard {
        Standard::Worker(worker) => worker.values(Rows { ty, columns, bytes: rows })?,
        Standard::Ggml(_) => Default::default(),
    };
    let (mut expected, mut actual) = (vec![0.0; PIECE], vec![0.0; PIECE]);
    for (piece, rows) in rows.chunks(PIECE / columns * ty.row_bytes(columns)).enumerate() {
        let len = rows.len() / ty.row_bytes(columns) * columns;
        let (expected, actual) = (&mut expected[..len], &mut actual[..len]);
        if let Standard::Ggml(ggml) = standard {
            ensure!(ggml.decode(ty, rows, expected), "ggml cannot decode {ty}");
        } else {
            bytemuck::cast_slice_mut(expected).copy_from_slice(&answer[4 * PIECE * piece..][..4 * len]);
        }
        let blocks = &ty.to_standalone(rows, columns);
        for level in levels {
            level.dequantize(ty, rows, actual)?;
            let (place, mut mismatch) =
                (Origin { ty: Some(ty), first: 0, blocks, offset: 0, columns: 0 }, Mismatch::default());
            let [expected, actual] = [&*expected, &*actual].map(bytemuck::cast_slice);
            compare_values(expected, actual, Precision::F32, place, &mut mismatch);
            if let Some(first) = &mismatch.first {
                bail!("{ty} at {}: {mismatch}\n  block = {}", level.name(), hex::encode(&first.block_bytes));
            }
        }
    }
    Ok(())
}

impl Plan {
    fn of(ty: TensorType) -> Self {
        let having = |wanted: fn(Kind) -> bool| ty.fields().iter().filter(|field| wanted(field.kind)).collect_vec();
        let codes = having(|kind| matches!(kind, Kind::Code | Kind::Index | Kind::Trits));
        let signs = having(|kind| matches!(kind, Kind::Signs | Kind::Shift));
        let second = having(|kind| matches!(kind, Kind::SubScale | Kind::SubMin | Kind::Min(_)));
        let [scale] = having(|kind| matches!(kind, Kind::Scale(_) | Kind::Value(_)))[..] else { return Self::Sampled };
        if scale.bits() > 16 || second.len() > 1 {
            return Self::Sampled;
        }
        // Blocks enough to meet every code, and to fill a vector.
        let needed = codes.iter().map(|field| (1usize << field.bits()).div_ceil(field.count));
        let needed = needed.fold(32usize.div_ceil(ty.block_len()), usize::max);
        let (settings, flips) =
            (second.first().map_or(1, |field| 1 << field.bits()), &[0, u64::MAX][..=signs.len().min(1)]);
        let mut template = Vec::new();
        for ((setting, flip), index) in (0..settings).cartesian_product(flips).cartesian_product(0..needed) {
            let (mut block, mut random) = (vec![0; ty.standalone_bytes()], Random::named(&index.to_string()));
            second.iter().for_each(|field| fill(field, &mut block, |_| setting));
            codes.iter().for_each(|field| fill(field, &mut block, |item| (index * field.count + item) as u64));
            signs.iter().for_each(|field| fill(field, &mut block, |_| random.bits() ^ flip));
            template.extend(block);
        }
        Self::Exhaustive { scale, template, others: second.iter().chain(&codes).map(|field| field.name).collect() }
    }

    fn round(&self, ty: TensorType, round: u64) -> Vec<u8> {
        let Self::Exhaustive { scale, template, .. } = self else {
            return Random::named(&format!("{ty}/{round}")).bytes(16 * PIECE / ty.block_len() * ty.standalone_bytes());
        };
        // The template's scales are all zero bits.
        let (mut blocks, mut bits) = (template.clone(), vec![0; ty.standalone_bytes()]);
        fill(scale, &mut bits, |_| round);
        for byte in scale.bytes() {
            blocks[byte..].iter_mut().step_by(ty.standalone_bytes()).for_each(|stored| *stored |= bits[byte]);
        }
        blocks
    }

    fn describe(&self) -> String {
        match self {
            Self::Exhaustive { scale, others, .. } => {
                [scale.name].iter().chain(others).map(|name| format!("every `{name}`")).join(" × ")
            }
            Self::Sampled => "a seeded sample of random bytes".into(),
        }
    }
}
