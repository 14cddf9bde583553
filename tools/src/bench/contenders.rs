//! Building and calling those that are timed.

use std::cell::RefCell;
use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::CString;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use gguf_exact::{SimdLevel, TensorType};
use ggufcheck_reference::{cache, gguf_py};
use xshell::cmd;

use super::timing::{calls, seconds};
use crate::probe::Probe;

/// The order of [`all`].
pub const NAMES: [&str; 5] = ["ours", "ggml", "anamnesis", "candle", "gguf-py"];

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

/// A SIMD level that we are held to, and the CPU that the peers are compiled for. We get no flags.
#[derive(Clone, Copy)]
pub struct Build {
    pub level: &'static str,
    cpu: &'static str,
}

impl Build {
    /// The best level, with the peers built for this very CPU.
    pub fn native() -> Self {
        Self { level: SimdLevel::best().name(), cpu: "native" }
    }

    /// Whether it is a lower level, and under AVX2.
    pub fn is_sse(self) -> bool {
        self.cpu != "native" && self.level.starts_with("SSE")
    }

    /// The native one, and then each lower level.
    pub fn all() -> Vec<Self> {
        let lower = [("AVX2", "x86-64-v3"), ("SSE4.2", "x86-64-v2"), ("SSE2", "x86-64")];
        let is_lower = |build: &Self| SimdLevel::available()[1..].iter().any(|level| level.name() == build.level);
        [Self::native()]
            .into_iter()
            .chain(lower.map(|(level, cpu)| Self { level, cpu }).into_iter().filter(is_lower))
            .collect()
    }
}

pub enum Contender {
    Library(Probe),
    Python(RefCell<Child>),
}

pub fn all(build: Build) -> Result<Vec<Contender>> {
    let mut all =
        Vec::from([ours(build)?, ggml(build)?, compile("anamnesis", Some(build.cpu))?].map(Contender::Library));
    // candle and numpy find newer instructions at run time, so they cannot be held to SSE.
    if !build.is_sse() {
        let (python, packages) = gguf_py::packages()?;
        let mut python = Command::new(python);
        python.arg(crate::root().join("tools/bench/gguf_py.py")).env("PYTHONPATH", packages);
        all.push(Contender::Library(compile("candle", Some(build.cpu))?));
        all.push(Contender::Python(python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?.into()));
    }
    Ok(all)
}

pub fn ours(build: Build) -> Result<Probe> {
    let ours = compile("ours", None)?;
    ensure!(ours.hold_to(&CString::new(build.level)?), "we cannot be held to {}", build.level);
    Ok(ours)
}

/// A release build, which fuses nothing so that its quantizers give the recorded bytes.
pub fn ggml(build: Build) -> Result<Probe> {
    Probe::ggml(&["-O3", &format!("-march={}", build.cpu), "-ffp-contract=off", "-DNDEBUG"])
}

fn compile(feature: &str, cpu: Option<&str>) -> Result<Probe> {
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
        let calls = calls(out.len());
        match self {
            Self::Library(probe) => Some(seconds(calls, || _ = probe.decode(ty, blocks, out))),
            Self::Python(child) => ask(&mut child.borrow_mut(), ty, blocks, calls.div_ceil(8), &mut []),
        }
    }

    /// Seconds for its own call that allocates the result. ggml has none, and gguf-py is not asked.
    pub fn time_allocating(&self, ty: TensorType, blocks: &[u8], count: usize) -> Option<f64> {
        match self {
            Self::Library(probe) => probe.time_allocating(ty, blocks, count),
            Self::Python(_) => None,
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
