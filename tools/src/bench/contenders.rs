//! Building and calling those that are timed.

use std::cell::RefCell;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use gguf_exact::TensorType;
use ggufcheck_reference::{cache, gguf_py};
use xshell::cmd;

use super::timing::seconds;
use crate::probe::Probe;

/// The order of [`all`].
pub const NAMES: [&str; 5] = ["ours", "ggml", "anamnesis", "candle", "gguf-py"];

/// What the peers are compiled for. We get no flags either way.
#[derive(Clone, Copy)]
pub enum Build {
    Native,
    Avx2,
}

pub enum Contender {
    Library(Probe),
    Python(RefCell<Child>),
}

pub fn all(build: Build) -> Result<[Contender; 5]> {
    let (cpu, ours) = match build {
        Build::Native => ("native", "ours"),
        Build::Avx2 => ("x86-64-v3", "ours-at-avx2"),
    };
    let (python, packages) = gguf_py::packages()?;
    let mut python = Command::new(python);
    python.arg(crate::root().join("tools/bench/gguf_py.py")).env("PYTHONPATH", packages);
    Ok([
        Contender::Library(compile(ours, None)?),
        Contender::Library(Probe::ggml(&["-O3", &format!("-march={cpu}")])?),
        Contender::Library(compile("anamnesis", Some(cpu))?),
        Contender::Library(compile("candle", Some(cpu))?),
        Contender::Python(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?.into()),
    ])
}

pub fn compile(feature: &str, cpu: Option<&str>) -> Result<Probe> {
    let (shell, target) = (crate::shell()?, cache::root()?.join(format!("bench-{feature}-{}", cpu.unwrap_or("plain"))));
    cmd!(shell, "cargo build --quiet --release --locked --manifest-path tools/bench/Cargo.toml")
        .args(["--features", feature])
        .env("CARGO_TARGET_DIR", &target)
        .env("RUSTFLAGS", cpu.map(|cpu| format!("-Ctarget-cpu={cpu}")).unwrap_or_default())
        .quiet()
        .run()?;
    Probe::load(&target.join(format!("release/{DLL_PREFIX}contender{DLL_SUFFIX}")))
}

impl Contender {
    /// Fills `out`, unless the contender cannot decode the type.
    pub fn decode(&self, ty: TensorType, blocks: &[u8], out: &mut [f32]) -> bool {
        match self {
            Self::Library(probe) => probe.decode(ty, blocks, out),
            Self::Python(child) => ask(&mut child.borrow_mut(), ty, blocks, 1, out).is_some(),
        }
    }

    /// Seconds to decode into `out`. gguf-py can only allocate.
    pub fn time(&self, ty: TensorType, blocks: &[u8], out: &mut [f32]) -> Option<f64> {
        // Long enough for the clock, and to warm the caches.
        let calls = (2usize << 20).div_ceil(out.len());
        match self {
            Self::Library(probe) => Some(seconds(calls, || _ = probe.decode(ty, blocks, out))),
            Self::Python(child) => ask(&mut child.borrow_mut(), ty, blocks, calls.div_ceil(16), &mut []),
        }
    }

    /// Seconds for its own call that allocates the result. ggml has none.
    pub fn time_allocating(&self, ty: TensorType, blocks: &[u8], count: usize) -> Option<f64> {
        match self {
            Self::Library(probe) => probe.time_allocating(ty, blocks, count),
            Self::Python(child) => ask(&mut child.borrow_mut(), ty, blocks, 1, &mut []),
        }
    }
}

fn ask(python: &mut Child, ty: TensorType, blocks: &[u8], calls: usize, out: &mut [f32]) -> Option<f64> {
    let mut exchange = || -> Result<f64> {
        let (Some(requests), Some(answers)) = (&mut python.stdin, &mut python.stdout) else {
            anyhow::bail!("no pipes")
        };
        writeln!(requests, "{} {} {calls} {}", ty.id(), blocks.len(), u8::from(!out.is_empty()))?;
        requests.write_all(blocks)?;
        let (mut answers, mut line) = (BufReader::new(answers), String::new());
        answers.read_line(&mut line)?;
        let time: f64 = line.trim().parse()?;
        if !time.is_nan() {
            answers.read_exact(bytemuck::cast_slice_mut(out))?;
        }
        Ok(time)
    };
    Some(exchange().expect("tools/bench/gguf_py.py answers")).filter(|time| !time.is_nan())
}
