//! Timing the dequantizers.

use std::hint::black_box;

use anyhow::{Result, ensure};
use gguf_exact::TensorType;
use ggufcheck_conformance::compare::Dtype;
use ggufcheck_corpus::Random;
use ggufcheck_corpus::values::{ordinary_blocks, real_blocks};
use indicatif::ProgressIterator;
use itertools::Itertools;

use super::chart;
use super::contenders::{self, Build, Contender, NAMES, Speeds};
use super::timing::{calls, geometric_mean, race, seconds};
use crate::docs::table;

const ROW: usize = 4096;
const IN_CACHE: usize = 1 << 16;
const IN_MEMORY: usize = 1 << 25;

/// How blocks are made, and where their values go.
#[derive(Clone, Copy)]
struct Job {
    build: Build,
    values: usize,
    is_real: bool,
    output: Output,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    /// At the start of a cache line.
    Aligned,
    /// 16 bytes into one, as large blocks from `malloc` are.
    Unaligned,
    New,
}

pub fn in_cache(types: &[TensorType], draws: bool) -> Result<String> {
    let row = Job { build: Build::native(), values: ROW, is_real: true, output: Output::Aligned };
    let runs = measure(types, &[&in_cache_jobs(Build::native())[..], &[row]].concat())?;
    if draws {
        crate::shell()?.write_file("docs/performance.svg", chart::draw(&runs[0].1)?)?;
    }
    Ok(format!("{}\n{}", summary(&runs), by_type(&runs[0].1)))
}

pub fn at_lower_levels(types: &[TensorType]) -> Result<String> {
    let runs: Vec<_> =
        Build::all()[1..].iter().map(|&build| measure(types, &in_cache_jobs(build))).flatten_ok().try_collect()?;
    Ok(if runs.is_empty() { "Skipped: this CPU has only one level.".into() } else { summary(&runs) })
}

pub fn to_memory(types: &[TensorType]) -> Result<String> {
    let job = |output| Job { build: Build::native(), values: IN_MEMORY, is_real: false, output };
    Ok(summary(&measure(types, &[Output::Unaligned, Output::New].map(job))?))
}

fn in_cache_jobs(build: Build) -> Vec<Job> {
    let kinds = [false, true].into_iter().cartesian_product([Output::Aligned, Output::Unaligned]);
    kinds.map(|(is_real, output)| Job { build, values: IN_CACHE, is_real, output }).collect()
}

/// The jobs are of one build.
fn measure(types: &[TensorType], jobs: &[Job]) -> Result<Vec<(Job, Vec<Speeds>)>> {
    let contenders = contenders::all(jobs[0].build)?;
    let each_type = |&job: &Job| {
        let mut buffers = [0; 2].map(|_| vec![0.0; job.values + 32]);
        let [ours, out] = buffers.each_mut().map(|buffer| {
            let first = buffer.as_ptr().align_offset(64) + if job.output == Output::Aligned { 0 } else { 4 };
            &mut buffer[first..][..job.values]
        });
        let each = |&ty| Some(time(&contenders, ty, &blocks(ty, job)?, job, ours, out));
        Ok((job, types.iter().progress().filter_map(each).collect::<Result<_>>()?))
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

fn time(
    contenders: &[Contender],
    ty: TensorType,
    blocks: &[u8],
    job: Job,
    ours: &mut [f32],
    out: &mut [f32],
) -> Result<Speeds> {
    ensure!(contenders[0].decode(ty, blocks, ours), "we cannot decode {ty}");
    let mut takes_part = vec![true];
    for (contender, name) in contenders.iter().zip(NAMES).skip(1) {
        // gguf-py is the slowest on every type, and would take most of the time.
        let is_asked = job.values <= IN_CACHE || matches!(contender, Contender::Library(_));
        out.fill(0.0);
        takes_part.push(is_asked && contender.decode(ty, blocks, out));
        let [ours, theirs] = [&*ours, &*out].map(bytemuck::cast_slice::<f32, u8>);
        let agrees = || ours == theirs || Dtype::F32.canonical(ours) == Dtype::F32.canonical(theirs);
        ensure!(takes_part.last() == Some(&false) || agrees(), "{name} and we give different values for {ty}");
    }
    let mut times = race(contenders.len() + 1, |index| match contenders.get(index) {
        None => Some(seconds(calls(job.values), || fill(black_box(out)))),
        Some(_) if !takes_part[index] => None,
        Some(contender) if job.output == Output::New => contender.time_allocating(ty, blocks, job.values),
        Some(contender) => contender.time(ty, blocks, out),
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
        let mean = |of| geometric_mean(ratios(of).map(|(ratio, _)| ratio)).map(|mean| format!("{mean:.1}x"));
        let worst = |among: fn(TensorType) -> bool| {
            let worst = ratios(Speeds::best_peer).filter(|(_, ty)| among(*ty)).min_by(|a, b| a.0.total_cmp(&b.0));
            worst.map(|(ratio, ty)| format!("{ratio:.2}x, {ty}"))
        };
        let output = match job.output {
            Output::Aligned => "aligned",
            Output::Unaligned => "unaligned",
            Output::New => "new memory",
        };
        let blocks = if job.is_real { "real" } else { "random" };
        let figures = [
            geometric_mean(speeds.iter().map(Speeds::ours)).map(|mean| format!("{mean:.1}")),
            mean(Speeds::best_peer),
            mean(|it| it.contenders[1]),
            worst(|_| true),
            worst(|ty| ty.name().ends_with("_K") && ty.can_quantize()),
        ];
        let job =
            [job.build.level.into(), format!("{} {blocks}", indicatif::HumanCount(job.values as u64)), output.into()];
        job.into_iter().chain(figures.map(Option::unwrap_or_default)).collect_vec()
    };
    let heading = ["Level", "Values", "Output", "Ours", "To best peer", "To ggml", "Worst", "Worst of Q2_K to Q6_K"];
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
