//! Timing the quantizers.

use std::io::{BufRead, BufReader, Write};
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use gguf_exact::{Model, TensorType, f16};
use ggufcheck_corpus::Random;
use ggufcheck_reference::{cache, gguf_py};
use indicatif::ProgressIterator;
use itertools::Itertools;
use tempfile::TempDir;
use xshell::cmd;

use super::contenders::{self, Build};
use super::timing::{geometric_mean, race, seconds};
use crate::docs::table;
use crate::probe::Probe;
use crate::sweep::weights;

const ROWS: usize = 64;
const LIBGGUF: &str = "libgguf==0.2.2";

struct Input {
    values: Vec<f32>,
    importance: Vec<f32>,
}

/// Millions of weights a second.
struct Speeds {
    ty: TensorType,
    has_importance: bool,
    ours: f64,
    ggml: f64,
    libgguf: Option<f64>,
}

pub fn run(types: &[TensorType], original: Option<&Path>) -> Result<String> {
    let input = Input::new(original)?;
    let jobs = types.iter().filter(|ty| ty.can_quantize()).cartesian_product([false, true]);
    let jobs = jobs.filter(|&(ty, has)| if has { ty.uses_importance() } else { !ty.needs_importance() }).collect_vec();
    if jobs.is_empty() {
        return Ok("Skipped: there is no quantizer for these types.".into());
    }
    let (mut libgguf, mut runs) = (Some(Libgguf::start(&input)?), Vec::new());
    for build in Build::all().into_iter().filter(|build| !build.is_sse()) {
        let probes = [contenders::ours(build)?, contenders::ggml(build)?];
        // It comes as one build, so it runs beside the first.
        let mut libgguf = libgguf.take();
        let each = |&(&ty, has_importance)| time(&probes, libgguf.as_mut(), &input, ty, has_importance);
        runs.push((build, jobs.iter().progress().map(each).collect::<Result<Vec<_>>>()?));
    }
    let source = original.and_then(Path::file_name).map_or("a seeded bell curve".into(), |name| name.to_string_lossy());
    let columns = input.importance.len();
    Ok(format!("{}\n{}\nThe weights are {ROWS} rows of {columns} from {source}.", summary(&runs), by_type(&runs[0].1)))
}

impl Input {
    /// Rows from each of a model's matrices in turn, or else made up. The importance is always made up.
    fn new(original: Option<&Path>) -> Result<Self> {
        let (random, mut values) = (&mut Random::named("bench"), Vec::new());
        if let Some(path) = original {
            let model = Model::open(path)?;
            let matrices = model.tensors().filter(|it| it.n_rows() >= ROWS as u64 && it.row_len().is_multiple_of(256));
            let by_width = matrices.into_group_map_by(|matrix| matrix.row_len());
            let commonest = by_width.iter().max_by_key(|(width, matrices)| (matrices.len(), **width));
            let (_, matrices) = commonest.context("--original has no matrix whose rows are a multiple of 256")?;
            for (row, matrix) in (0..ROWS as u64).zip(matrices.iter().cycle()) {
                values.extend(matrix.rows_to_vec::<f32>(row..row + 1)?);
            }
        } else {
            values.extend((0..ROWS * 1024).map(|_| f16::from_f32(0.02 * weights::trained(random)).to_f32()));
        }
        let importance = (0..values.len() / ROWS).map(|_| weights::trained_importance(random)).collect();
        Ok(Self { values, importance })
    }
}

fn time(
    probes: &[Probe; 2],
    mut libgguf: Option<&mut Libgguf>,
    input: &Input,
    ty: TensorType,
    has_importance: bool,
) -> Result<Speeds> {
    let (columns, importance) = (input.importance.len(), has_importance.then_some(&input.importance[..]));
    let (mut outs, mut bests) = ([0, 1].map(|filler| vec![filler; ty.row_bytes(input.values.len())]), vec![vec![]; 3]);
    let mut time_rows = |index: usize, rows: Range<usize>| {
        let Some(probe) = probes.get(index) else {
            return libgguf.as_mut()?.time(ty, has_importance, rows).expect("tools/bench/libgguf_quantize.py answers");
        };
        let values = &input.values[rows.start * columns..rows.end * columns];
        let out = &mut outs[index][ty.row_bytes(rows.start * columns)..][..ty.row_bytes(values.len())];
        Some(seconds(1, || _ = probe.quantize_chunk(ty, values, columns, importance, out)))
    };
    // A long call is seldom left undisturbed, so each piece keeps its own best time. A peer that is slow gets a row at
    // a time, which is how it works anyway. The first call builds tables.
    let pieces = [0, 1, 2].map(|index| {
        let is_slow = (0..3).all(|_| time_rows(index, 0..1).is_some_and(|time| time > 20e-6));
        if is_slow && index > 0 { 1 } else { 16 }
    });
    let turn = |index: usize| {
        bests[index].resize(ROWS / pieces[index], f64::INFINITY);
        for (first, best) in (0..).step_by(pieces[index]).zip(&mut bests[index]) {
            *best = best.min(time_rows(index, first..first + pieces[index])?);
        }
        Some(bests[index].iter().sum())
    };
    let speeds = race(3, turn).into_iter().map(|time| Some(input.values.len() as f64 / time? / 1e6)).collect_vec();
    ensure!(outs[0] == outs[1], "ggml and we give different bytes for {ty}");
    let [Some(ours), Some(ggml), libgguf] = speeds[..] else { unreachable!("both libraries take part") };
    Ok(Speeds { ty, has_importance, ours, ggml, libgguf })
}

struct Libgguf {
    child: Child,
    _files: TempDir,
}

impl Libgguf {
    fn start(input: &Input) -> Result<Self> {
        let (shell, files, (python, numpy)) = (crate::shell()?, tempfile::tempdir()?, gguf_py::packages()?);
        let installed = cache::entry("bench-libgguf", &format!("{LIBGGUF} {numpy:?}"), |folder| {
            ggufcheck_reference::run(cmd!(shell, "{python} -m pip install --no-deps --target {folder} {LIBGGUF}"))
        })?;
        let mut command = Command::new(python);
        command.arg(crate::root().join("tools/bench/libgguf_quantize.py"));
        for (name, floats) in [("values", &input.values), ("importance", &input.importance)] {
            shell.write_file(files.path().join(name), bytemuck::cast_slice(floats))?;
            command.arg(files.path().join(name));
        }
        command.env("PYTHONPATH", std::env::join_paths([installed, numpy])?).env("LIBGGUF_NUM_THREADS", "1");
        Ok(Self { child: command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?, _files: files })
    }

    fn time(&mut self, ty: TensorType, has_importance: bool, rows: Range<usize>) -> Result<Option<f64>> {
        let (requests, answers) = self.child.stdin.as_mut().zip(self.child.stdout.as_mut()).context("no pipes")?;
        writeln!(requests, "{} {} {} {}", ty.id(), u8::from(has_importance), rows.start, rows.end)?;
        let mut line = String::new();
        BufReader::new(answers).read_line(&mut line)?;
        Ok(Some(line.trim().parse::<f64>()?).filter(|time| !time.is_nan()))
    }
}

fn summary(runs: &[(Build, Vec<Speeds>)]) -> String {
    let row = |(build, speeds): &(Build, Vec<Speeds>)| {
        let blocks = speeds.iter().filter(|it| it.ty.block_len() > 1);
        let worst = blocks.clone().min_by(|a, b| (a.ours / a.ggml).total_cmp(&(b.ours / b.ggml)));
        vec![
            build.level.into(),
            geometric_mean(blocks.clone().map(|it| it.ours / it.ggml))
                .map(|mean| format!("{mean:.1}x"))
                .unwrap_or_default(),
            worst.map(|it| format!("{:.1}x, {}", it.ours / it.ggml, it.ty)).unwrap_or_default(),
            geometric_mean(blocks.filter_map(|it| Some(it.ours / it.libgguf?)))
                .map(|mean| format!("{mean:.1}x"))
                .unwrap_or_default(),
        ]
    };
    table(["Level", "To ggml", "Worst to ggml", "To libgguf"], runs.iter().map(row))
}

fn by_type(speeds: &[Speeds]) -> String {
    let shown = |speed: f64| if speed < 100.0 { format!("{speed:.1}") } else { format!("{speed:.0}") };
    let row = |of_type: &[Speeds]| {
        let cells = |has_importance| match of_type.iter().find(|it| it.has_importance == has_importance) {
            Some(it) => [
                shown(it.ours),
                shown(it.ggml),
                it.libgguf.map(shown).unwrap_or_default(),
                format!("{:.1}x", it.ours / it.ggml),
            ],
            None => Default::default(),
        };
        [&[of_type[0].ty.to_string()][..], &cells(false), &cells(true)].concat()
    };
    let heading = ["Type", "Ours", "ggml", "libgguf", "To ggml", "With importance: ours", "ggml", "libgguf", "To ggml"];
    table(heading, speeds.chunk_by(|a, b| a.ty == b.ty).map(row))
}
