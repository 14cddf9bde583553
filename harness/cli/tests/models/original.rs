//! `validate --original`. That `quantize` gives ggml's bytes is shown by the corpus, so here it stands for ggml.

use gguf_exact::{TensorType, quantize};
use ggufcheck_corpus::RawWriter;
use serde_json::{Value as Json, json};

use crate::support::*;

const COLUMNS: usize = 512;
/// Two experts of eight rows.
const NE: [u64; 3] = [COLUMNS as u64, 8, 2];
const LEN: usize = COLUMNS * 16;

fn name(layer: usize) -> String {
    format!("blk.{layer}.ffn_up_exps.weight")
}

/// For both experts, and spread over orders of magnitude.
fn importance() -> Vec<f32> {
    noise(9, 2 * COLUMNS).into_iter().map(|x| (8.0 * x).exp()).collect()
}

fn blocks(ty: TensorType, values: &[f32], importance: Option<&[f32]>) -> Vec<u8> {
    let mut blocks = vec![0; ty.row_bytes(LEN)];
    for (expert, (values, out)) in values.chunks(LEN / 2).zip(blocks.chunks_mut(ty.row_bytes(LEN / 2))).enumerate() {
        quantize(ty, values, COLUMNS, importance.map(|all| &all[expert * COLUMNS..][..COLUMNS]), out).unwrap();
    }
    blocks
}

/// Checks a quant, given each layer's blocks, against an original whose layers are `noise(layer)`.
fn check(ty: TensorType, layers: &[Vec<u8>], options: &str) -> Json {
    let [mut original, mut quant, mut imatrix] = [(); 3].map(|()| RawWriter::default());
    for (layer, blocks) in layers.iter().enumerate() {
        original.tensor(name(layer), TensorType::F32, &NE, &f32_bytes(&noise(layer as u64, LEN))).unwrap();
        quant.tensor(name(layer), ty, &NE, blocks).unwrap();
        imatrix.tensor(name(layer) + ".in_sum2", TensorType::F32, &[NE[0], 2], &f32_bytes(&importance())).unwrap();
        imatrix.tensor(name(layer) + ".counts", TensorType::F32, &[1, 2], &f32_bytes(&[1.0; 2])).unwrap();
    }
    let folder = Folder::new();
    folder.model("original", &original).model("quant", &quant).model("imatrix", &imatrix);
    let run = folder.run(&format!("validate quant --original original --json{options}"));
    let (status, report) = (run.status, run.json());
    assert_eq!(status, Some((report["sound"] == false).into()));
    report
}

fn grades(report: &Json) -> Vec<&str> {
    report["original"]["tensors"].as_array().unwrap().iter().map(|tensor| tensor["grade"].as_str().unwrap()).collect()
}

#[test]
fn every_type_is_exact_with_its_imatrix_and_sound_without() {
    for &ty in TensorType::ALL.iter().filter(|ty| ty.can_quantize()) {
        let weighted = [blocks(ty, &noise(0, LEN), Some(&importance()))];
        assert_eq!(grades(&check(ty, &weighted, " --imatrix imatrix")), ["exact"], "{ty}");
        assert_eq!(grades(&check(ty, &weighted, "")), [if ty.uses_importance() { "close" } else { "exact" }], "{ty}");
    }
    let plain = [blocks(TensorType::Q4_K, &noise(0, LEN), None)];
    let report = check(TensorType::Q4_K, &plain, " --imatrix imatrix");
    assert_has(&report["original"]["tensors"][0], json!({"grade": "exact", "with_imatrix": false}));
}

#[test]
fn a_flipped_bit_in_a_scale_is_named_by_block() {
    // Bit 10 is the lowest of an f16's exponent, 15 its sign, and 37 the highest of Q4_K's first sub-scale.
    let flips = [(TensorType::Q4_0, 10), (TensorType::Q8_0, 6), (TensorType::Q4_K, 10), (TensorType::Q4_K, 37)];
    let with_imatrix = [(TensorType::Q4_K, 15), (TensorType::IQ4_XS, 15), (TensorType::Q5_0, 10)];
    let cases = flips.map(|flip| (flip, None)).into_iter().chain(with_imatrix.map(|flip| (flip, Some(importance()))));
    for ((ty, bit), importance) in cases {
        let mut blocks = blocks(ty, &noise(0, LEN), importance.as_deref());
        blocks[21 * ty.block_bytes() + bit / 8] ^= 1 << (bit % 8);
        let report = check(ty, &[blocks], "");
        assert_eq!(grades(&report), ["wrong"], "{ty} {bit}");
        assert_has(&report["problems"][0], json!({"kind": "bad-block", "tensor": name(0), "block": 21, "count": 1}));
    }
}

#[test]
fn columns_that_an_unknown_imatrix_gives_up_are_no_error() {
    let mut importance = importance();
    importance[32..64].fill(0.0);
    importance.iter_mut().step_by(61).for_each(|weight| *weight *= 1e6);
    for &ty in TensorType::ALL.iter().filter(|ty| ty.uses_importance()) {
        let report = check(ty, &[blocks(ty, &noise(0, LEN), Some(&importance))], "");
        assert_eq!(grades(&report), ["close"], "{report:#}");
    }
}

#[test]
fn a_code_that_is_rounded_the_other_way_is_close() {
    let mut blocks = blocks(TensorType::Q8_0, &noise(0, LEN), None);
    blocks[3 * 34 + 9] ^= 1;
    let report = check(TensorType::Q8_0, &[blocks], "");
    assert_has(
        &report["original"]["tensors"][0],
        json!({"grade": "close", "blocks_differing": 1, "first_differing": 3}),
    );
}

#[test]
fn tensors_of_another_fine_tune_are_wrong() {
    let tuned = |ty, layer, by: f32| {
        let values = noise(layer, LEN).into_iter().zip(noise(7, LEN)).map(|(x, change)| x + by * change);
        blocks(ty, &values.collect::<Vec<_>>(), None)
    };
    // A change that is smaller than the type's own error shows only beside tensors that are exact.
    let ty = TensorType::Q4_K;
    assert_eq!(grades(&check(ty, &[tuned(ty, 0, 0.0), tuned(ty, 1, 0.02)], "")), ["exact", "wrong"]);
    assert_eq!(grades(&check(ty, &[tuned(ty, 0, 0.02)], "")), ["close"]);
    for (ty, by) in [(TensorType::Q4_K, 0.2), (TensorType::Q8_0, 0.02), (TensorType::F32, 1e-5)] {
        assert_eq!(check(ty, &[tuned(ty, 0, by)], "")["problems"][0]["kind"], "unlike-original", "{ty}");
    }
}

#[test]
fn tensors_must_pair_up_and_the_original_must_be_whole() {
    let folder = Folder::new();
    folder.model("original", &tensors(&[("a", &[2], &[1.0; 2]), ("b", &[1], &[1.0])]));
    folder.model("quant", &tensors(&[("a", &[1], &[1.0]), ("c", &[1], &[1.0])]));
    let run = folder.run("validate quant --original original").exits(1).prints("the shapes differ: [2] and [1]");
    run.prints(r#""c": the original has no such tensor"#).prints(r#""b": it is missing"#);
    folder.write("cut", &folder.read("original")[..100]).run("validate quant --original cut").exits(2).complains("cut");
}

#[test]
fn a_separate_scale_is_taken_out_before_quantizing() {
    let (values, ty) = (noise(0, LEN), TensorType::F8_E4M3);
    let file = |scale| {
        let stored: Vec<_> = values.iter().map(|x| x * 256.0).collect();
        let mut quant = tensors(&[("blk.0.ffn_up_exps.scale", &[2], &[1.0 / 256.0, scale])]);
        quant.tensor(name(0), ty, &NE, &blocks(ty, &stored, None)).unwrap().clone()
    };
    let folder = Folder::new();
    folder.model("original", &tensors(&[(&name(0), &NE, &values)])).model("good", &file(1.0 / 256.0));
    folder.run("validate good --original original").exits(0).prints("1 of 1 tensor are exactly");
    folder.model("bad", &file(1.0 / 128.0)).run("validate bad --original original").exits(1);
}

#[test]
fn diff_expects_the_error_of_ggml_where_rounding_does_not_predict_it() {
    let (values, folder) = (noise(0, LEN), Folder::new());
    folder.model("a", &model(TensorType::F32, &NE, &f32_bytes(&values)));
    for ty in [TensorType::Q4_K, TensorType::Q4_1, TensorType::IQ4_XS] {
        let json =
            folder.model("b", &model(ty, &NE, &blocks(ty, &values, None))).run("diff a b --tensor w --json").json();
        let [found, expected] = [&json["detail"]["median_ratio"], &json["detail"]["requantized"]["ratio"]];
        assert_eq!(format!("{:.6}", found.as_f64().unwrap()), format!("{:.6}", expected.as_f64().unwrap()));
        assert!(json["detail"]["rounding"].is_null());
    }
    folder.run("diff a b --html page.html").prints("ggml's IQ4_XS quantizer, without an imatrix, gives 0.0");
}

#[test]
fn weights_that_moved_a_little_everywhere_are_a_warning() {
    let moved: Vec<_> = noise(0, LEN).iter().zip(noise(5, LEN)).map(|(value, change)| value + 0.09 * change).collect();
    let report = check(TensorType::Q4_0, &[blocks(TensorType::Q4_0, &moved, None)], "");
    assert_has(&report["problems"][0], json!({"kind": "odd-tensor", "severity": "warning"}));
}
