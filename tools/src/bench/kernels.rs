//! Timing the dequantizers.

use std::hint::black_box;

use anyhow::{Result, ensure};
use gguf_exact::{SimdLevel, TensorType};
use ggufcheck_conformance::compare::Layout;
use ggufcheck_corpus::Random;
use ggufcheck_corpus::values::{ordinary_blocks, real_blocks};
use indicatif::ProgressIterator;
use itertools::Itertools;

use super::chart;
use super::contenders::{self, Build, Contender, NAMES};
use super::timing::{geometric_mean, race, seconds};
use crate::docs::table;

const ROW: usize = 4096;
const IN_CACHE: usize = 1 << 16;
const IN_MEMORY: usize = 1 << 26;

/// How blocks are made, and where their values go.
#[derive(Clone, Copy)]
struct Job {
    values: usize,
    is_real: bool,
    allocates: bool,
}

/// Billions of values a second on one type.
pub struct Speeds {
    pub ty: TensorType,
    /// In the order of [`NAMES`].
    pub contenders: Vec<Option<f64>>,
    pub fill: f64,
}

impl Speeds {
    pub fn ours(&self) -> f64 {
        self.contenders[0].expect("we decode every type")
    }

    pub fn best_peer(&self) -> Option<f64> {
        self.contenders[1..].iter().flatten().copied().reduce(f64::max)
    }
}

pub fn in_cache(types: &[TensorType], draws: bool) -> Result<String> {
    let runs = measure(Build::Native, types, &[jobs(IN_CACHE, false), jobs(ROW, false)].concat())?;
    if draws {
        crate::shell()?.write_file("docs/performance.svg", chart::draw(&runs[0].1)?)?;
    }
    Ok(format!("{}\n{}", summary(&runs), by_type(&runs[0].1)))
}

pub fn at_avx2(types: &[TensorType]) -> Result<String> {
    if !SimdLevel::available().iter().any(|level| level.name() == "AVX2") {
        return Ok("Skipped: this CPU has no AVX2.".into());
    }
    Ok(summary(&measure(Build::Avx2, types, &jobs(IN_CACHE, false))?))
}

pub fn to_memory(types: &[TensorType]) -> Result<String> {
    let runs = measure(Build::Native, types, &[&jobs(IN_MEMORY, false)[..], &jobs(IN_MEMORY, true)[..1]].concat())?;
    Ok(format!("{}\n{}", summary(&runs), by_type(&runs[0].1)))
}

fn jobs(values: usize, allocates: bool) -> [Job; 2] {
    [false, true].map(|is_real| Job { values, is_real, allocates })
}

fn measure(build: Build, types: &[TensorType], jobs: &[Job]) -> Result<Vec<(Job, Vec<Speeds>)>> {
    let contenders = contenders::all(build)?;
    let each_type = |&job: &Job| {
        let speeds = types.iter().progress().filter_map(|&ty| Some(time(&contenders, ty, &blocks(ty, job)?, job)));
        Ok((job, speeds.collect::<Result<_>>()?))
    };
    jobs.iter().map(each_type).collect()
}

/// `None` if ggml cannot quantize real weights to the type.
fn blocks(ty: TensorType, job: Job) -> Option<Vec<u8>> {
    let sample = match job.is_real {
        true => real_blocks(ty)?.to_vec(),
        false => ordinary_blocks(ty, job.values.min(1 << 18) / ty.block_len(), &mut Random::named("bench")),
    };
    let n_bytes = job.values / ty.block_len() * ty.block_bytes();
    let mut blocks = sample.repeat(n_bytes.div_ceil(sample.len()));
    blocks.truncate(n_bytes);
    Some(blocks)
}

fn time(contenders: &[Contender], ty: TensorType, blocks: &[u8], job: Job) -> Result<Speeds> {
    let (mut ours, mut out) = (vec![0.0; job.values], vec![0.0; job.values]);
    ensure!(contenders[0].decode(ty, blocks, &mut ours), "we cannot decode {ty}");
    let mut takes_part = Vec::new();
    for (contender, name) in contenders.iter().zip(NAMES) {
        out.fill(0.0);
        takes_part.push(contender.decode(ty, blocks, &mut out));
        let [ours, theirs] = [&ours, &out].map(|values| bytemuck::cast_slice::<f32, u8>(values));
        let agrees = || ours == theirs || Layout::F32.canonical(ours) == Layout::F32.canonical(theirs);
        ensure!(takes_part.last() == Some(&false) || agrees(), "{name} and we give different values for {ty}");
    }
    let mut times = race(contenders.len() + 1, |index| match contenders.get(index) {
        None => Some(seconds((2usize << 20).div_ceil(job.values), || fill(black_box(&mut out)))),
        Some(_) if !takes_part[index] => None,
        Some(contender) if job.allocates => contender.time_allocating(ty, blocks, job.values),
        Some(contender) => contender.time(ty, blocks, &mut out),
    });
    times.iter_mut().flatten().for_each(|time| *time = job.values as f64 / *time / 1e9);
    Ok(Speeds { ty, fill: times.pop().flatten().expect("filling was timed"), contenders: times })
}

/// A plain loop of the widest stores: the C library's `memset` has tricks that no kernel could use.
fn fill(out: &mut [f32]) {
    let simd = fearless_simd::Level::new();
    fearless_simd::dispatch!(simd, _ => out.fill(1.0));
}

fn summary(runs: &[(Job, Vec<Speeds>)]) -> String {
    let row = |(job, speeds): &(Job, Vec<Speeds>)| {
        let ratios =
            |of: fn(&Speeds) -> Option<f64>| speeds.iter().filter_map(move |it| Some((it.ours() / of(it)?, it.ty)));
        let mean = |of| match geometric_mean(ratios(of).map(|(ratio, _)| ratio)) {
            mean if mean.is_nan() => String::new(),
            mean => format!("{mean:.1}x"),
        };
        let worst = |of| ratios(of).min_by(|a, b| a.0.total_cmp(&b.0)).map(|(ratio, ty)| format!("{ratio:.2}x, {ty}"));
        let memory = if job.allocates { ", new memory, all cores" } else { "" };
        vec![
            format!("{}{memory}", indicatif::HumanCount(job.values as u64)),
            if job.is_real { "real" } else { "random" }.into(),
            format!("{:.1}", geometric_mean(speeds.iter().map(Speeds::ours))),
            mean(Speeds::best_peer),
            mean(|it| it.contenders[1]),
            worst(Speeds::best_peer).unwrap_or_default(),
            worst(|it| Some(it.fill)).filter(|_| !job.allocates).unwrap_or_default(),
        ]
    };
    let heading = ["Values", "Blocks", "Ours", "To best peer", "To ggml", "Worst to best peer", "Worst to fill"];
    // A type with no real blocks leaves those runs empty.
    table(heading, runs.iter().filter(|(_, speeds)| !speeds.is_empty()).map(row))
}

fn by_type(speeds: &[Speeds]) -> String {
    let row = |it: &Speeds| {
        let each =
            it.contenders.iter().copied().chain([Some(it.fill)]).map(|speed| speed.map(|speed| format!("{speed:.2}")));
        let ratio = it.best_peer().map(|best| format!("{:.1}x", it.ours() / best));
        [Some(it.ty.to_string())].into_iter().chain(each).chain([ratio]).map(Option::unwrap_or_default).collect_vec()
    };
    table([&["Type"][..], &NAMES, &["fill", "To best peer"]].concat(), speeds.iter().map(row))
}
