//! `cargo xtask record`: everything that follows from the pins, the formats and the cases.

use anyhow::{Result, ensure};
use gguf_exact::TensorType;
use ggufcheck_conformance::record::{self, Records};
use ggufcheck_corpus::values::{REAL_ROW_LEN, real_blocks, slug};
use ggufcheck_corpus::{Case, Source};
use ggufcheck_reference::{GGML_OVERRIDE, LOCAL_PREFIX, Reference, ggml};
use indicatif::ProgressBar;
use xshell::cmd;

use crate::generated::{Files, Mode};
use crate::probe::Probe;

const DUMPS: &str = "reference/dumps";
const CORPUS: &str = "corpus/files";

pub fn run(mode: Mode) -> Result<()> {
    let shell = crate::shell()?;
    let unpinned = shell.var(GGML_OVERRIDE).is_ok_and(|source| !source.is_empty());
    ensure!(!(mode.check && unpinned), "--check is against the pins, so {GGML_OVERRIDE} must not be set");
    let committed = Records::in_folder(&crate::root().join(DUMPS));
    if mode.check {
        let source = committed.identity(Reference::Ggml)?.source;
        ensure!(
            !source.starts_with(LOCAL_PREFIX),
            "the dumps come from an {source}; pin that source, and record again"
        );
    }
    let inputs = missing_inputs()?;
    if !inputs.is_empty() {
        mode.apply("record", &inputs, &[])?;
        // The corpus embeds its inputs, so it must be built again.
        return Ok(cmd!(shell, "cargo xtask record").quiet().run()?);
    }

    let cases = ggufcheck_corpus::cases();
    let bar = ProgressBar::new(cases.len() as u64);
    let recording = record::record(&cases, || bar.inc(1))?;
    bar.finish_and_clear();
    let mut files: Files = recording.iter().map(|(path, bytes)| (format!("{DUMPS}/{path}"), bytes.clone())).collect();
    let records = Records::of(recording);
    record::changes(&cases, &committed, &records).iter().for_each(|change| println!("{change}"));
    for reference in Reference::ALL {
        records.identity(reference)?.types_we_lack(reference).iter().for_each(|notice| println!("{notice}"));
    }

    files.extend(cases.iter().filter_map(corpus_file));
    files.extend(crate::docs::pages(&cases, &records)?);
    // Written even so: the dumps are what explains a disagreement.
    let faults = record::audit(&cases, &records);
    mode.apply("record", &files, &[DUMPS, CORPUS])?;
    ensure!(faults.is_empty(), faults.join("\n"));
    if !mode.check {
        let snapshots = cmd!(shell, "cargo test --quiet --package ggufcheck-conformance --test snapshots");
        // They are all written anew, so that none outlives its case.
        shell.remove_path("harness/conformance/tests/snapshots")?;
        ggufcheck_reference::run(snapshots.env("INSTA_UPDATE", "always"))?;
    }
    Ok(())
}

fn corpus_file(case: &Case) -> Option<(String, Vec<u8>)> {
    let Source::Small(make) = &case.source else { return None };
    Some((format!("{CORPUS}/{}", case.file_name()), make()))
}

/// The real weights, for each type that has none yet and that ggml can quantize.
fn missing_inputs() -> Result<Files> {
    let ggml = Probe::ggml(ggml::EXACT)?;
    let weights: Vec<f32> =
        bytemuck::pod_collect_to_vec(&crate::shell()?.read_binary_file("corpus/inputs/gpt2-slice.bin")?);
    let quantize = |&ty: &TensorType| {
        let rows = weights.chunks(REAL_ROW_LEN).map(|row| ggml.quantize(ty, row)).collect::<Option<Vec<_>>>()?;
        Some((format!("corpus/inputs/real/{}.bin", slug(ty)), rows.concat()))
    };
    Ok(TensorType::ALL.iter().filter(|&&ty| real_blocks(ty).is_none()).filter_map(quantize).collect())
}
