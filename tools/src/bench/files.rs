//! Timing what is done with whole files.

use std::ffi::CString;
use std::hint::black_box;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ggufcheck_conformance::compare::{Mismatch, Origin, compare_values};
use ggufcheck_conformance::dump::Precision;
use ggufcheck_corpus::Random;
use ggufcheck_reference::{ggml, gguf_py, run as run_quietly};
use itertools::Itertools;
use xshell::cmd;

use super::contenders::{self, Build, Contender, NAMES};
use super::timing::{race, seconds};
use crate::docs::table;

pub fn run() -> Result<String> {
    let mut rows = open()?;
    rows.extend([compare(), suite()?]);
    Ok(table(["Job", "Ours", "Beside", "Theirs", "Ratio"], rows))
}

/// llama.cpp keeps its test vocabularies beside ggml.
fn vocabulary() -> Result<PathBuf> {
    let path = ggml::source_folder()?.join("../models/ggml-vocab-gemma-4.gguf");
    path.canonicalize().with_context(|| format!("the source of ggml came without {}", path.display()))
}

fn release_binary() -> Result<PathBuf> {
    let (shell, target) = (crate::shell()?, crate::root().join("target"));
    cmd!(shell, "cargo build --quiet --release --package ggufcheck --target-dir {target}").quiet().run()?;
    Ok(target.join("release/ggufcheck"))
}

fn row(job: &str, ours: f64, peer: &str, theirs: f64) -> Vec<String> {
    let [ours_shown, theirs_shown] = [ours, theirs].map(|seconds| format!("{:.1} ms", seconds * 1e3));
    vec![job.into(), ours_shown, peer.into(), theirs_shown, format!("{:.1}x", theirs / ours)]
}

fn open() -> Result<Vec<Vec<String>>> {
    let (contenders, path) = (contenders::all(Build::native())?, vocabulary()?);
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    let keys = |index: usize| if let Contender::Library(probe) = &contenders[index] { probe.open(&path) } else { None };
    let counts = (0..contenders.len()).map(keys).collect_vec();
    ensure!(counts.iter().flatten().all_equal(), "the contenders find different counts of keys: {counts:?}");
    let times = race(contenders.len(), |index| counts[index].map(|_| seconds(1, || _ = keys(index))));
    let ours = times[0].context("we cannot open the vocabulary")?;
    let beside = |(name, time): (&str, Option<f64>)| Some(row("Open the gemma-4 vocabulary", ours, name, time?));
    Ok(NAMES.into_iter().zip(times).skip(1).filter_map(beside).collect())
}

fn compare() -> Vec<String> {
    let one = Random::named("bench").bytes(64 << 20);
    let (other, place) = (one.clone(), Origin { ty: None, first: 0, blocks: &[], offset: 0, columns: 0 });
    let ours = || compare_values(&one, &other, Precision::F32, place, black_box(&mut Mismatch::default()));
    let memcmp = || assert!(black_box(&one) == black_box(&other));
    let times = race(2, |index| Some(seconds(1, [&ours as &dyn Fn(), &memcmp][index])));
    row("Compare two equal dumps of 64 MiB", times[0].unwrap_or_default(), "memcmp", times[1].unwrap_or_default())
}

fn suite() -> Result<Vec<String>> {
    let (shell, ggufcheck, mut result) = (crate::shell()?, release_binary()?, Ok(()));
    let time = race(1, |_| Some(seconds(1, || result = run_quietly(cmd!(shell, "{ggufcheck} test")))))[0];
    let time = format!("{:.0} ms", time.unwrap_or_default() * 1e3);
    result
        .map(|()| vec!["`ggufcheck test`, the whole process".into(), time, String::new(), String::new(), String::new()])
}

/// Installs our Python module beside the pinned gguf-py, and runs `tools/bench/workflows.py` there.
pub fn workflows(model: &Path, original: &Path, llama_quantize: &Path) -> Result<String> {
    let (model, original) = (model.canonicalize()?, original.canonicalize()?);
    let (shell, ggufcheck, vocabulary) = (crate::shell()?, release_binary()?, vocabulary()?);
    let ((python, packages), ours) = (gguf_py::packages()?, tempfile::tempdir()?);
    run_quietly(cmd!(shell, "{python} -m pip install --no-user --no-deps ./harness/python --target").arg(ours.path()))?;
    let script = cmd!(shell, "{python} tools/bench/workflows.py --ggufcheck {ggufcheck} --vocabulary {vocabulary}");
    let script =
        script.arg("--model").arg(model).arg("--original").arg(original).arg("--llama-quantize").arg(llama_quantize);
    Ok(script.env("PYTHONPATH", std::env::join_paths([ours.path(), &packages])?).read()?)
}
