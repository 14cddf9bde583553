use gguf_exact::{Array, TensorType, Value, ValueType};
use ggufcheck_corpus::RawWriter;
use serde_json::json;

use crate::support::*;

/// 96 values in 102 bytes of Q8_0, and 32 in 128 bytes of F32.
fn mixed() -> RawWriter {
    let mut writer = RawWriter::default();
    let numbers: Vec<_> = (0..100).map(Value::U32).collect();
    writer.key("general.architecture", "llama".into());
    writer.key("numbers", Value::Array(Array::new(ValueType::U32, &numbers)));
    writer.tensor("blk.0.norm.weight", TensorType::F32, &[32], &f32_bytes(&[1.0; 32])).unwrap();
    writer.tensor("blk.0.attn_q.weight", TensorType::Q8_0, &[32, 3], &q8_0(0.5, [3; 32]).repeat(3)).unwrap();
    writer
}

#[test]
fn the_summary_comes_first_and_long_arrays_are_shortened() {
    let folder = Folder::new();
    let run = folder.model("m", &mixed()).run("inspect m").exits(0);
    assert!(!run.stdout.contains("attn_q"));
    run.prints("Architecture llama Parameters 128 in 2 tensors Data 230 B, 14.38 bits a weight")
        .prints("Types Q8_0 75.0% of parameters 1 tensor 102 B 8.50 bits a weight F32 25.0%")
        .prints("numbers u32[100] [0, 1, 2, 3, 4, 5, ...]");
    folder.run("inspect m --full --tensors").prints("98, 99]").prints("blk.0.attn_q.weight Q8_0 [32, 3]");
    let json = folder.run("inspect m --json").json();
    assert_has(&json["metadata"][1], json!({"key": "numbers", "length": 100, "value": [0, 1, 2, 3, 4, 5]}));
}

#[test]
fn offsets_and_sizes_are_those_of_ggml() {
    let json = Folder::new().case("m", "accept/everything").run("inspect m --tensors --json").exits(0).json();
    let ggml = recorded("ggml", "accept/everything");
    assert_eq!(json["files"][0]["data_offset"], ggml["data_offset"]);
    let table = |dump: &serde_json::Value| {
        let tensors = dump["tensors"].as_array().unwrap().iter();
        Vec::from_iter(tensors.map(|tensor| ["name", "type", "offset", "n_bytes"].map(|field| tensor[field].clone())))
    };
    assert_eq!(table(&json), table(&ggml));
}

#[test]
fn statistics_leave_out_what_is_not_finite() {
    let values = [-2.0, -4.0, -4.0, -4.0, f32::NAN, -5.0, -5.0, -7.0, -9.0, f32::INFINITY];
    let folder = Folder::new();
    let run = folder.model("m", &floats(&values)).run("inspect m --tensor w").exits(0);
    run.prints("NaN or infinite 2 mean -5.00000 standard deviation 2.00000 largest magnitude 9.00000")
        .prints("distinct values 7 -9.00000 to -8.66667 1");
}

#[test]
fn statistics_of_a_tensor_that_is_shared_among_threads() {
    // 0 to 2099, each 200 times, so that 21 bins get 100 different values each.
    let values: Vec<_> = (0..420_000).map(|index| (index / 200) as f32).collect();
    let json = Folder::new().model("m", &floats(&values)).run("inspect m --tensor w --json").json();
    let figure = |name: &str| format!("{:.6}", json["statistics"][name].as_f64().unwrap());
    assert_eq!(figure("mean"), "1049.500000");
    assert_eq!(figure("standard_deviation"), format!("{:.6}", ((2100f64.powi(2) - 1.0) / 12.0).sqrt()));
    assert_eq!(json["statistics"]["distinct"], json!({"count": 2100, "exact": true}));
    assert_eq!(json["statistics"]["histogram"]["counts"], json!(vec![20_000; 21]));
}

#[test]
fn integers_that_round_to_one_float_are_distinct() {
    let stored = [1i64 << 60, (1 << 60) + 1, 1 << 60].map(i64::to_le_bytes).concat();
    let folder = Folder::new();
    folder.model("m", &model(TensorType::I64, &[3], &stored)).run("inspect m --tensor w").prints("distinct values 2");
}

#[test]
fn a_wrong_name_suggests_near_ones() {
    let run = Folder::new().model("m", &mixed()).run("inspect m --tensor blk.0.atn_q.weight");
    run.exits(2).complains("did you mean blk.0.attn_q.weight");
}

#[test]
fn a_truncated_file_shows_all_that_is_left() {
    let (folder, bytes) = (Folder::new(), mixed().to_bytes());
    folder.write("data", &bytes[..bytes.len() - 64]).write("header", &bytes[..200]);
    folder.run("inspect data").exits(1).prints("truncated").prints("Parameters 128 in 2 tensors");
    folder.run("inspect data --tensor blk.0.norm.weight").exits(1).prints("truncated").prints("mean 1.00000");
    folder.run("inspect header").exits(1).prints("truncated").prints("Architecture llama Parameters at least 0");
}

#[test]
fn an_unknown_type_hides_nothing_else() {
    let folder = Folder::new();
    let run = folder.case("m", "disputed/type-of-a-fork").run("inspect m --tensors").exits(1);
    run.prints("ik_llama.cpp").prints("unknown IQ2_K [256]").prints("after F32 [5, 3]");
    folder.run("inspect m --tensor after").exits(0).prints("values 15");
}

#[test]
fn text_from_a_file_stays_text_and_is_not_ambiguous() {
    let mut writer = RawWriter::default();
    writer.key("general.name", "\x1b[2J\u{9b}\n".into()).key("literal", r#"\n", ""#.into());
    writer.tensor("\x1b[31m\t", TensorType::F32, &[1], &[0; 4]).unwrap();
    let run = Folder::new().model("m", &writer).run("inspect m --tensors");
    run.prints(r"Name \u{1b}[2J\u{9b}\n").prints(r#"literal string "\\n\", \"""#).prints(r"\u{1b}[31m\t F32");
}

#[test]
fn json_keeps_control_characters_and_escapes_them() {
    const TEXT: &str = "\x1b[2J \x7f \u{9b}2J \u{dc}";
    let run = Folder::new().model("m", RawWriter::default().key("general.name", TEXT.into())).run("inspect m --json");
    assert!(!run.stdout.contains(|c: char| c.is_control() && c != '\n'), "{run:#?}");
    assert_eq!(run.json()["name"], TEXT);
}
