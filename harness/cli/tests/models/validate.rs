use gguf_exact::{FloatClass, TensorType, Value};
use serde_json::{Value as Json, json};

use crate::support::*;

/// The one problem of the file `m`.
#[track_caller]
fn problem(folder: &Folder, status: i32) -> Json {
    let mut report = folder.run("validate m --json").exits(status).json();
    assert_eq!(report["problems"].as_array().unwrap().len(), 1, "{report:#}");
    report["problems"][0].take()
}

#[test]
fn what_is_said_of_ggml_is_what_ggml_did() {
    let mut in_doubt = Vec::new();
    for case in ["accept", "disputed", "reject"].into_iter().flat_map(cases) {
        let report = ggufcheck_analysis::validate::validate(&corpus(&case), ggufcheck_analysis::SILENT).unwrap();
        let did = if recorded("ggml", &case)["verdict"] == "ok" { "accepts" } else { "refuses" };
        match report.ggml.to_string() {
            said if said == "unknown" => in_doubt.push(case.clone()),
            said => assert_eq!(said, did, "{case}"),
        }
        assert!(if report.sound { !case.starts_with("reject") } else { !case.starts_with("accept") }, "{case}");
    }
    assert!(in_doubt.len() <= 5, "{in_doubt:?}");
}

#[test]
fn a_truncated_download_is_one_line() {
    let (folder, bytes) = (Folder::new(), floats(&[1.0; 1000]).to_bytes());
    let run = folder.write("m", &bytes[..bytes.len() - 1234]).run("validate m").exits(1);
    assert_eq!(run.stdout.lines().count(), 2, "{run:#?}");
    run.prints(&format!("1234 of its {} bytes are missing Not sound: ggml will not load it", bytes.len()));
}

#[test]
fn other_files_are_named_as_what_they_are() {
    let files: [(&[u8], _); 5] = [
        (b"\n<!DOCTYPE html><title>401</title>", "html-page"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git-lfs-pointer"),
        (b"\x08\0\0\0\0\0\0\0{}      ", "safetensors"),
        (b"tjgg\x03\0\0\0", "old-ggml"),
        (b"", "empty-file"),
    ];
    for (bytes, kind) in files {
        assert_eq!(problem(Folder::new().write("m", bytes), 1)["kind"], kind);
    }
    Folder::new().run("validate absent").exits(2).complains("absent");
}

#[test]
fn a_missing_shard_is_named() {
    let folder = Folder::new();
    for number in [1, 3] {
        folder.case(&format!("m-0000{number}-of-00003.gguf"), &format!("accept/split-0000{number}-of-00003"));
    }
    folder.run("validate m-00003-of-00003.gguf").exits(1).prints("m-00002-of-00003.gguf: shard 2 of 3 is missing");
}

#[test]
fn a_tensor_that_is_not_checked_is_explained() {
    let run = Folder::new().case("m", "disputed/big-endian-undefined-blocks").run("validate m").exits(1);
    run.prints("has no defined big-endian layout; 1 tensor cannot be decoded").prints("checked in 1 of 2 tensors");
}

#[test]
fn bad_scales_are_placed_by_tensor_block_and_byte() {
    let mut blocks = vec![q8_0(1.0, [1; 32]); 10_000];
    (blocks[7], blocks[9000]) = (q8_0(f32::INFINITY, [1; 32]), q8_0(f32::NAN, [1; 32]));
    let folder = Folder::new();
    let start = folder.model("m", &model(TensorType::Q8_0, &[32, 10_000], &blocks.concat())).data_offset("m");
    let expected = json!({"kind": "non-finite-scale", "tensor": "w", "block": 7, "offset": start + 7 * 34, "count": 2});
    assert_has(&problem(&folder, 1), expected);
    folder.run("validate m").prints(&format!("9000 at byte {}", start + 9000 * 34)).prints("will accept it");
}

#[test]
fn a_nan_is_found_in_every_float_of_every_type() {
    let mut found = 0;
    for &ty in TensorType::ALL {
        for field in ty.fields() {
            // All ones are a NaN in every encoding that has one.
            if field.kind.float().is_some_and(|float| float.class(u64::MAX >> (64 - field.bits())) == FloatClass::Nan) {
                let mut blocks = vec![0; 3 * ty.standalone_bytes()];
                field.set(&mut blocks[2 * ty.standalone_bytes()..], field.count - 1, u64::MAX);
                let folder = Folder::new();
                folder.model("m", &model(ty, &[ty.block_len() as u64, 3], &blocks));
                let report = folder.run("validate m --json").exits(1).json();
                let problems = report["problems"].as_array().unwrap().iter().filter(|it| it["kind"] != "fork-type");
                assert!(problems.map(|problem| &problem["block"]).eq([&json!(2)]), "{ty} {}: {report:#}", field.name);
                found += 1;
            }
        }
    }
    assert!(found > 30, "{found}");
}

#[test]
fn a_finite_scale_that_makes_infinite_values_is_found() {
    // Q8_K: an f32 scale, 256 codes, and 16 sums.
    let block = [&1e38f32.to_le_bytes()[..], &[100; 256], &[0; 32]].concat();
    assert_eq!(
        problem(Folder::new().model("m", &model(TensorType::Q8_K, &[256], &block)), 1)["kind"],
        "non-finite-value"
    );
}

#[test]
fn mxfp4_exponent_255_is_a_nan_though_ggml_decodes_it() {
    let file = |exponent| model(TensorType::MXFP4, &[32], &[&[exponent][..], &[0x11; 16]].concat());
    assert_eq!(Folder::new().model("m", &file(255)).findings("m"), ["error non-finite-scale"]);
    assert!(Folder::new().model("m", &file(254)).findings("m").is_empty());
}

#[test]
fn the_verdict_on_padding_and_split_keys_is_that_of_llama_cpp() {
    let (folder, bytes) = (Folder::new(), floats(&[1.0; 3]).to_bytes());
    assert_eq!(folder.write("m", &bytes[..bytes.len() - 20]).findings("m"), ["warning missing-padding"]);
    for (architecture, finding) in [("llama", "error split-key"), ("another", "warning split-key")] {
        let mut writer = floats(&[1.0]);
        writer.key("general.architecture", architecture.into()).key("split.count", Value::U32(1));
        assert_eq!(folder.model("m", &writer).findings("m"), [finding]);
    }
}

#[test]
fn five_dimensions_are_sound_only_in_a_diffusion_model() {
    for (architecture, finding) in [("wan", "warning many-dimensions"), ("llama", "error many-dimensions")] {
        let mut writer = tensors(&[("patch_embedding.weight", &[1, 1, 1, 1, 2], &[1.0, 2.0])]);
        assert_eq!(
            Folder::new().model("m", writer.key("general.architecture", architecture.into())).findings("m"),
            [finding]
        );
    }
}
