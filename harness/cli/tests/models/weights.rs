//! Separate scales, and the shapes that ComfyUI's converter changes.

use gguf_exact::{Array, Model, TensorType, Value, ValueType};
use ggufcheck_analysis::Weights;
use ggufcheck_corpus::RawWriter;
use serde_json::json;

use crate::support::*;

const EXPERTS: &str = "blk.0.ffn_up_exps.weight";
/// No multiple of the parts that a tensor is worked on in.
const MATRIX: usize = 3000;

/// Three experts whose stored values are all 2, as FP8, and their scales.
fn scaled(scales: [f32; 3]) -> RawWriter {
    let mut writer = tensors(&[("blk.0.ffn_up_exps.scale", &[3], &scales)]);
    writer.tensor(EXPERTS, TensorType::F8_E4M3, &[1000, 3, 3], &[0x40; 3 * MATRIX]).unwrap();
    writer
}

fn weights() -> Vec<f32> {
    [[1.0; MATRIX], [0.5; MATRIX], [8.0; MATRIX]].concat()
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.model("m", &scaled([0.5, 0.25, 4.0])).model("source", &tensors(&[(EXPERTS, &[1000, 3, 3], &weights())]));
    folder
}

#[test]
fn diff_and_statistics_take_each_expert_times_its_scale() {
    let folder = folder();
    let json = folder.run("diff source m --json").json();
    assert_has(&json["overall"], json!({"n_values": 9000, "differing": 0}));
    assert_eq!(json["tensors"].as_array().unwrap().len(), 1);
    folder.run("diff source m --stored").prints("only in B").prints("9000 of 9000");
    folder.model("other", &scaled([0.5, 0.25, 2.0])).run("diff m other").exits(1).prints("3000 of 9000");

    let inspect = format!("inspect m --tensor {EXPERTS}");
    folder.run(&inspect).prints("multiplied by blk.0.ffn_up_exps.scale").prints("largest magnitude 8.0");
    folder.run(&format!("{inspect} --stored")).prints("largest magnitude 2.0");

    let model = Model::open(folder.path("m")).unwrap();
    assert!(Weights::of(&model, model.tensor(EXPERTS).unwrap()).to_vec().unwrap() == weights());
}

#[test]
fn export_applies_the_scale_once() {
    let folder = folder();
    folder.run("export m -o w.safetensors").exits(0).prints("1 tensor (1 with a separate scale applied)");
    let file = folder.read("w.safetensors");
    assert!(safetensors(&file).1 == f32_bytes(&weights()));
    assert_eq!(safetensors(&file).0["__metadata__"], json!({"format": "pt"}));

    folder.run("export m -o w.safetensors --force --dtype bf16").exits(0);
    let upper_halves: Vec<_> = weights().iter().flat_map(|x| ((x.to_bits() >> 16) as u16).to_le_bytes()).collect();
    assert!(safetensors(&folder.read("w.safetensors")).1 == upper_halves);

    folder.run("export m -o w.safetensors --force --stored").exits(0).prints("2 tensors,");
    assert!(folder.read("w.safetensors").ends_with(&f32_bytes(&[2.0; 3 * MATRIX])));
}

#[test]
fn a_scale_that_llama_cpp_does_not_multiply_the_weight_by_stays_apart() {
    // Gemma 4's router scales its input, and another runtime's names may mean anything.
    for (stem, scale) in [("blk.0.ffn_gate_inp", &[3.0, 3.0][..]), ("blk.0.ffn_up", &[3.0, 3.0]), ("norm", &[3.0])] {
        let [weight, name] = ["weight", "scale"].map(|suffix| format!("{stem}.{suffix}"));
        let writer = tensors(&[(&weight, &[2, 2], &[1.0; 4]), (&name, &[scale.len() as u64], scale)]);
        let report = Folder::new().model("m", &writer).run("export m -o w.safetensors --json").json();
        assert_has(&report, json!({"n_tensors": 2, "n_scaled": 0}));
    }
}

#[test]
fn an_original_shape_is_restored_if_it_fits() {
    let folder = Folder::new();
    let shape = |original: [i32; 2], options: &str| {
        let mut writer = tensors(&[("w", &[256, 4], &[1.0; 1024])]);
        writer.key("comfy.gguf.orig_shape.w", Value::Array(Array::new(ValueType::I32, &original.map(Value::I32))));
        folder.model("m", &writer).run(&format!("export m -o w.safetensors --force{options}")).exits(0);
        safetensors(&folder.read("w.safetensors")).0["w"]["shape"].take()
    };
    assert_eq!(shape([16, 65], ""), json!([4, 256]));
    assert_eq!(shape([16, 64], " --stored"), json!([4, 256]));
    assert_eq!(shape([16, 64], ""), json!([16, 64]));
    folder.model("source", &tensors(&[("w", &[64, 16], &[1.0; 1024])])).run("diff source m").prints("0 of 1 tensor");
}
