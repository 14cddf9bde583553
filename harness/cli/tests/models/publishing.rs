//! Many files at once, importance matrices, and reports.

use std::fs;

use gguf_exact::{Array, TensorType, Value, ValueType};
use ggufcheck_analysis::Imatrix;
use serde_json::json;

use crate::support::*;

/// A sound file, a set of shards in a folder, a file with a NaN, and things that are no models.
fn repository() -> Folder {
    let folder = Folder::new();
    ["set", ".cache"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    for number in 1..=3 {
        let (name, mut writer) = shard(number, 3, 3);
        folder
            .model(&format!("set/{name}"), writer.tensor(number.to_string(), TensorType::F32, &[1], &[1; 4]).unwrap());
    }
    folder.model("a.gguf", &floats(&[1.0])).model("z.GGUF", &tensors(&[("<\u{ffff}\n", &[1], &[f32::NAN])]));
    folder.write("README.md", "text").write(".cache/b.gguf", "");
    folder
}

#[test]
fn a_folder_is_checked_with_each_set_once() {
    let folder = repository();
    let reports = folder.run("validate . set/m-00002-of-00003.gguf a.gguf --json").exits(1).json();
    let verdicts: Vec<_> =
        reports.as_array().unwrap().iter().map(|report| json!([report["file"], report["sound"]])).collect();
    assert_eq!(
        json!(verdicts),
        json!([["./a.gguf", true], ["./set/m-00001-of-00003.gguf", true], ["./z.GGUF", false]])
    );
    folder.run("validate a.gguf set").exits(0).prints("a.gguf: Sound").prints("2 of 2 models sound.");
    assert_eq!(folder.run("validate a.gguf --json").json()["file"], "a.gguf");

    fs::remove_file(folder.path("set/m-00001-of-00003.gguf")).unwrap();
    folder.run("validate set").exits(1).prints("0 of 1 model sound.");
    fs::create_dir(folder.path("empty")).unwrap();
    folder.run("validate empty").exits(2).complains("holds no .gguf file");
}

#[test]
fn junit_has_a_test_for_each_model_and_one_that_cannot_be_read_stops_no_other() {
    let folder = repository();
    let reports = folder.run("validate absent\n . --json --junit out.xml").exits(2).complains(r"absent\n: ").json();
    assert_eq!(reports[0]["file"], r"absent\n");
    let xml = String::from_utf8(folder.read("out.xml")).unwrap();
    assert!(xml.contains(r#"tests="4""#) && xml.contains(r#"failures="1" errors="1""#), "{xml}");
    assert!(xml.contains(r"&lt;\u{ffff}\n") && !xml.contains('\u{ffff}'), "{xml}");
}

#[test]
fn a_report_replaces_a_report_but_no_model() {
    let folder = repository();
    folder.model("model.html", &floats(&[1.0])).write("pointer.gguf", "version https://git-lfs");
    for command in ["validate a.gguf --junit", "diff a.gguf a.gguf --html"] {
        for name in ["z.GGUF", "model.html", "pointer.gguf"] {
            let before = folder.read(name);
            folder.run(&format!("{command} {name}")).exits(2).complains("it holds a model");
            assert_eq!(folder.read(name), before);
        }
        (0..2).for_each(|_| _ = folder.run(&format!("{command} report")).exits(0));
    }
    let (one, same) = (folder.path("new"), folder.path("set/../new"));
    assert!(ggufcheck_analysis::check_reports(&[&one, &same]).is_err());
}

/// The older format, with one entry.
fn legacy(name: &str, calls: i32, sums: &[f32]) -> Vec<u8> {
    let [count, name_len, calls, len] = [1, name.len() as i32, calls, sums.len() as i32].map(i32::to_le_bytes);
    [&count[..], &name_len, name.as_bytes(), &calls, &len, &f32_bytes(sums)].concat()
}

#[test]
fn both_formats_of_imatrix_give_the_mean_squares() {
    let gguf = tensors(&[("w.in_sum2", &[2, 2], &[8.0, 2.0, 5.0, 5.0]), ("w.counts", &[1, 2], &[4.0, 0.0])]).to_bytes();
    let old = legacy("w", 2, &[4.0, 1.0, 2.0, 2.0]);
    for bytes in [gguf, old.clone()] {
        assert_eq!(Imatrix::from_bytes(bytes).unwrap().get("w").unwrap(), [2.0, 0.5, 1.0, 1.0]);
    }
    assert!((0..old.len()).all(|len| Imatrix::from_bytes(old[..len].to_vec()).is_err()));
    assert!(Imatrix::from_bytes(legacy("w", 1, &[f32::NAN])).unwrap_err().to_string().contains(r#"0 of "w" is NaN"#));
}

#[test]
fn several_quants_are_one_table_and_importance_can_turn_their_order() {
    let folder = Folder::new();
    // Two experts of one row. The first column counts only in the second expert.
    let side = |first: f32, second: f32| tensors(&[("w", &[2, 1, 2], &[first, 4.0, second, 4.0])]);
    folder.model("a", &side(4.0, 4.0)).model("b", &side(0.0, 4.0)).model("c", &side(4.0, 2.0));
    folder.write("imatrix", legacy("w", 1, &[0.0, 1.0, 1.0, 2.0]));
    let run = folder.run("diff a b c --imatrix imatrix").exits(1);
    run.prints(
        "model size bits a weight relative weighted worst tensor b 128 B 32.00 0.500 0 w c 128 B 32.00 0.250 0.250 w",
    );
    assert_has(&folder.run("diff a b c --json").json()[1], json!({"b": "c", "n_bytes": 128}));
    folder.run("diff a a a").exits(0);

    folder
        .write("short", legacy("w", 1, &[1.0]))
        .run("diff a b --imatrix short")
        .exits(2)
        .complains("of another model");
    folder.write("other", legacy("x", 1, &[1.0])).run("diff a b --imatrix other").exits(2).complains("names no tensor");
    folder.run("diff a b --imatrix c").exits(2).complains("c: not a usable imatrix");
}

#[test]
fn one_key_is_printed_raw() {
    const TEMPLATE: &str = "{{ \"a\" }}\n\x1b[0m\t";
    let mut writer = floats(&[1.0]);
    writer.key("template", TEMPLATE.into()).key("count", Value::U32(7));
    writer.key("list", Value::Array(Array::new(ValueType::String, &["a"; 9].map(Value::from))));
    let folder = Folder::new();
    assert_eq!(folder.model("m", &writer).run("inspect m --key template").exits(0).stdout, TEMPLATE);
    assert_eq!(folder.run("inspect m --key count").stdout, "7\n");
    assert_eq!(folder.run("inspect m --key list").json(), json!(vec!["a"; 9]));
    assert_has(&folder.run("inspect m --key count --json").json(), json!({"type": "u32", "value": 7}));
    folder.run("inspect m --key templat").exits(2).complains("did you mean template");
}

#[test]
fn export_takes_several_tensors() {
    let folder = Folder::new();
    folder.model("m", &tensors(&[("a", &[1], &[1.0]), ("b", &[1], &[2.0]), ("c", &[1], &[3.0])]));
    folder.run("export m -o w.safetensors --tensor c --tensor a --tensor c").exits(0);
    assert_eq!(safetensors(&folder.read("w.safetensors")).1, f32_bytes(&[3.0, 1.0]));
}
