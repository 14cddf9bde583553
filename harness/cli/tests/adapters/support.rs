//! Nothing passes that was not checked, and nothing fails for being spelt another way.

use std::fs;

use ggufcheck_conformance::Dump;
use serde_json::{Value as Json, json};

use crate::{Project, RIGHT};

const REJECT: &str = r#"echo '{"verdict": "rejected", "reason": "too large"}' > "$2/dump.json""#;

#[path = "../../../conformance/tests/spoil/mod.rs"]
#[allow(dead_code, reason = "programs are spoilt here, not subjects")]
mod spoil;

/// An adapter that is right but for one case, of which it gives this dump.
fn replaying(case: &str, change: impl FnOnce(&mut Dump, &mut dyn FnMut(&dyn Fn(&mut Json)))) -> Project {
    use ggufcheck_conformance::{Ours, Subject};
    let project =
        Project::with_adapter(&format!(r#"case "$1" in *{case}.gguf) cp canned/* "$2" ;; *) {RIGHT} ;; esac"#));
    let (all, folder) = (ggufcheck_corpus::cases(), project.0.path().join("canned"));
    let file = all.iter().find(|it| it.name == case).unwrap().write_below(project.0.path()).unwrap();
    let mut dump = Ours(gguf_exact::SimdLevel::best()).dump(&file).unwrap();
    let (mut json, mut edited) = (json!(dump), false);
    change(&mut dump, &mut |edit| (edit(&mut json), edited = true).0);
    fs::create_dir(&folder).unwrap();
    for (index, tensor) in dump.contents().iter().flat_map(|contents| &contents.tensors).enumerate() {
        tensor.values.iter().for_each(|values| fs::write(folder.join(format!("{index}.bin")), values).unwrap());
    }
    project.write("canned/dump.json", if edited { json } else { json!(dump) }.to_string());
    project
}

fn with_json(case: &str, edit: impl Fn(&mut Json)) -> Project {
    replaying(case, |_, json| json(&edit))
}

fn each(list: &mut Json, change: impl Fn(&mut Json)) {
    list.as_array_mut().unwrap().iter_mut().for_each(change);
}

#[test]
fn any_single_spoiling_fails() {
    let mut random = ggufcheck_corpus::Random::named("command");
    for kind in 0..spoil::KINDS {
        replaying("values/q4_0", |dump, _| spoil::spoil(dump, kind, random.bits() as usize))
            .test("values/q4_0")
            .gives(1, &[]);
    }
}

#[test]
fn giving_no_values_fails_and_says_so() {
    let run = Project::with_adapter(&format!(r#"{RIGHT}; rm -f "$2"/*.bin"#)).test("single/");
    assert!(run.gives(1, &[]).stdout.lines().last().unwrap().starts_with("FAILED, because it gave no values"));
}

#[test]
fn once_any_part_of_a_type_is_decoded_all_is_due_whatever_the_filter() {
    let some = Project::with_adapter(&format!(r#"{RIGHT}; rm -f "$2/1.bin""#));
    some.test("q4_k/ordinary").gives(1, &["Q4_K: only some tensors get an answer"]);
    let refusing =
        |files: &str| Project::with_adapter(&format!(r#"case "$1" in {files}) {REJECT} ;; *) {RIGHT} ;; esac"#));
    refusing("*/big/*").test("big/q8_0").gives(1, &["Sound files are rejected: too large"]);
    // As does a reader whose blocks are too long, wherever a file has no room for them.
    refusing("*/big/*|*/values/*|*/exact/*").test("values/q8_1").gives(1, &["Sound files are rejected"]);
}

#[test]
fn a_missing_script_is_exit_2() {
    Project::new().test("accept/").gives(2, &["there is no file my adapter.sh"]);
}

#[test]
fn tensors_may_come_in_any_order_with_ids_and_strings_and_keys_need_no_types() {
    let reversed = replaying("values/q4_k", |dump, _| {
        let Dump::Accepted(contents) = dump else { panic!("the file is sound") };
        contents.tensors.reverse();
    });
    reversed.test("values/q4_k").gives(0, &[]);
    let loose = |json: &mut Json| {
        each(&mut json["tensors"], |tensor| {
            tensor["type"] = json!(0);
            each(&mut tensor["ne"], |length| *length = json!(length.to_string()));
        });
        each(&mut json["metadata"], |key| key.as_object_mut().unwrap().retain(|field, _| !field.ends_with("type")));
    };
    with_json("accept/everything", loose).test("accept/everything").gives(0, &["the header's key_type, item_type"]);
    let wrong = |json: &mut Json| (loose(json), json["metadata"][1]["value"] = json!("x")).0;
    with_json("accept/everything", wrong).test("accept/everything").gives(1, &[r#"value is "x", not 255"#]);
}

#[test]
fn integers_may_be_given_as_f32_if_that_is_declared() {
    let as_f32 = |precision| {
        replaying("single/i16", |dump, _| {
            let Dump::Accepted(contents) = dump else { panic!("the file is sound") };
            let tensor = &mut contents.tensors[0];
            let values = tensor.values.take().unwrap();
            let floats = values.as_chunks().0.iter().map(|&bytes| f32::from(i16::from_le_bytes(bytes)));
            (tensor.values, tensor.precision) =
                (Some(ggufcheck_conformance::dump::values_of(floats.collect())), precision);
        })
    };
    as_f32(ggufcheck_conformance::Precision::F32).test("single/i16").gives(0, &[]);
    as_f32(Default::default()).test("single/i16").gives(1, &["[close] I16: given as f32"]);
}

#[test]
fn the_first_differing_item_of_a_long_array_is_named() {
    let project = with_json("accept/array-long", |json| json["metadata"][1]["value"][65_999] = json!(1));
    project.test("accept/array-long").gives(1, &["item 65999 is 1, not 207"]);
}

#[test]
fn a_wrong_header_hides_the_values_that_follow_from_it() {
    let project = replaying("single/q4_0", |dump, _| [6, 0].into_iter().for_each(|kind| spoil::spoil(dump, kind, 30)));
    let report: Json = serde_json::from_str(&project.test("single/q4_0 --json").stdout).unwrap();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!([&finding["cause"], &finding["grade"], &finding["type"]], ["shifted-data", "wrong", "Q4_0"]);
    assert_eq!(report["grades"], json!({ "read": { "Q4_0": "wrong" }, "dequantize": { "Q4_0": "wrong" } }));
}

#[test]
fn crashes_are_grouped_by_their_message() {
    let panic = r#"echo "thread 'main' panicked at src/$place:"; echo "index $$ is out of bounds"; exit 101"#;
    let script = format!(r#"case "$1" in *value-u*) place=a.rs:1:2 ;; *) place=b.rs:3:4 ;; esac; {panic}"#);
    let report: Json =
        serde_json::from_str(&Project::with_adapter(&script).test("accept/value- --json").stdout).unwrap();
    assert_eq!(report["findings"].as_array().unwrap().len(), 2, "{}", report["findings"]);
}

#[test]
fn a_list_notices_every_change_for_the_worse() {
    let drop_field = |field: &'static str| move |json: &mut Json| drop(json.as_object_mut().unwrap().remove(field));
    type Change<'a> = &'a dyn Fn(&mut Json);
    let changes: [(_, Change, _); 4] = [
        ("disputed/bool-2", &|json| *json = json!({ "verdict": "rejected" }), "newly declined"),
        ("accept/plain", &drop_field("metadata"), "newly without metadata"),
        ("single/f16", &|json| json["tensors"][0]["precision"] = json!("f16"), "newly declared as f16"),
        ("accept/plain", &|json| json["tensors"] = json!([]), "after: new failure, missing"),
    ];
    for (case, change, news) in changes {
        let (right, worse) = (Project::with_adapter(RIGHT), with_json(case, change));
        right.test(&format!("{case} --known known.txt --bless")).gives(0, &["+ format 2"]);
        worse.write("known.txt", right.read("known.txt"));
        worse.test(&format!("{case} --known known.txt")).gives(1, &[news]);
    }
    let hanging = Project::with_adapter("sleep 60");
    hanging.write("known.txt", "format 2");
    hanging.test("accept/value- --timeout 0.01 --known known.txt --json").gives(1, &["newly skipped"]);
    let flipped = |bit| replaying("single/q4_0", |dump, _| spoil::spoil(dump, 0, bit));
    let (close, wrong) = (flipped(5), flipped(22));
    close.test("single/q4_0 --known known.txt --bless").gives(0, &["+ single/q4_0/* wrong-value close"]);
    wrong.write("known.txt", close.read("known.txt"));
    wrong.test("single/q4_0 --known known.txt").gives(1, &["wrong-value wrong, but line"]);
}

#[test]
fn a_list_of_format_1_means_what_it_did() {
    let script = format!(
        r#"case "$1" in *q4_1.gguf|*bool-2.gguf) {REJECT} ;; *q4_0.gguf) {RIGHT}; : > "$2/0.bin" ;; *) {RIGHT} ;; esac"#
    );
    let project = Project::with_adapter(&script);
    let list =
        "values/q4_1 unsupported\nbig/q4_1 unsupported\nVALUES/Q4_0/Random wrong-size\nbig/q4_0/one-row wrong-size\n";
    project.write("known.txt", list);
    ["/q4_", "disputed/bool"]
        .iter()
        .for_each(|filter| _ = project.test(&format!("{filter} --known known.txt")).gives(0, &["no `format 2`"]));
    project.write("known.txt", list.replace("big/q4_0/one-row wrong-size", ""));
    project.test("/q4_0 --known known.txt").gives(1, &["big/q4_0/one-row: new failure"]);
}

#[test]
#[ignore = "needs Python and a compiler"]
fn verify_takes_more_tensors_than_a_process_may_map() {
    let (project, mut writer) = (Project::with_adapter(RIGHT), ggufcheck_corpus::RawWriter::default());
    for index in 0..66_000u32 {
        writer.tensor(format!("t{index}"), gguf_exact::TensorType::I32, &[1], &index.to_le_bytes()).unwrap();
    }
    project.write("many.gguf", writer.to_bytes());
    project.run(&["verify", "many.gguf", "--adapter", "sh 'my adapter.sh'"]).gives(0, &["66001 passed"]);
}
