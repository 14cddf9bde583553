//! Any bytes, as an imatrix and as a model for each command.
#![no_main]

use std::sync::LazyLock;

use ggufcheck_analysis::diff::{self, Detail, Diff};
use ggufcheck_analysis::inspect::{Summary, TensorSummary};
use ggufcheck_analysis::{Imatrix, SILENT, View, export, open_partial, validate};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let imatrix = Imatrix::from_bytes(bytes.to_vec()).inspect_err(|error| is_one_line(&error.to_string())).ok();
    let [path, other, out] = ["a.gguf", "b.gguf", "out.safetensors"].map(|name| FOLDER.path().join(name));
    std::fs::write(&path, bytes).unwrap();
    let (model, faults) = match open_partial(&path) {
        Ok(opened) => opened,
        Err(error) => return is_one_line(&error.to_string()),
    };
    let report = validate::check(&model, &faults, SILENT).unwrap();
    report.problems.iter().for_each(|problem| is_one_line(&problem.message));
    assert!(faults.is_empty() || !report.sound);
    Summary::of(&model, &faults, Default::default());
    if !faults.is_empty() {
        return;
    }

    // The same table, with other data.
    let data = model.shards()[0].data_offset() as usize;
    let shifted = bytes.iter().enumerate().map(|(at, byte)| byte.wrapping_add(u8::from(at >= data && at % 7 == 0)));
    std::fs::write(&other, shifted.collect::<Vec<_>>()).unwrap();
    let Ok(other) = ggufcheck_analysis::open(&other) else { return };
    let options = diff::Options { imatrix: imatrix.as_ref(), ..Default::default() };
    if let Ok(diff) = Diff::of(&model, &other, options, SILENT) {
        let detail = diff.worst().map(|name| Detail::of(&model, &other, name, options, SILENT).unwrap());
        diff.page(detail.as_ref());
    }
    let against = validate::Options { original: Some(&model), imatrix: imatrix.as_ref() };
    let _ = validate::check_against(&other, &[], against, SILENT);
    if let Some(tensor) = model.tensors().next() {
        TensorSummary::of(&model, &[], tensor.name(), View::Weights, SILENT).unwrap();
    }
    let _ = export::export(&model, &out, export::Options { replace: true, ..Default::default() }, SILENT);
});

fn is_one_line(message: &str) {
    assert!(!message.contains(char::is_control), "{message:?}");
}
