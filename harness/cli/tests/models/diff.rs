use gguf_exact::{Array, Gguf, TensorType, Value, ValueType, f16};
use ggufcheck_corpus::RawWriter;
use serde_json::json;

use crate::support::*;

#[test]
fn errors_are_measured_and_the_worst_comes_first() {
    let side = |near: f32, far: f32| {
        let mut writer = RawWriter::default();
        // One fills whole vectors and several threads' shares, and the other neither.
        writer.tensor("same", TensorType::F32, &[1], &f32_bytes(&[f32::NAN])).unwrap();
        writer
            .tensor("near", TensorType::F32, &[1 << 18], &f32_bytes(&[near, 4.0, -4.0, 4.0].repeat(1 << 16)))
            .unwrap();
        writer.tensor("far", TensorType::F32, &[4], &f32_bytes(&[2.0, 2.0, 2.0, far])).unwrap();
        writer
    };
    let json =
        Folder::new().model("a", &side(4.0, 2.0)).model("b", &side(5.0, -4.0)).run("diff a b --json").exits(1).json();
    assert_has(&json, json!({"equal": false, "equal_tensors": 1}));
    assert_has(&json["tensors"][0]["errors"], json!({"differing": 1, "rms": 3.0, "relative": 1.5, "largest": 6.0}));
    assert_has(
        &json["tensors"][1]["errors"],
        json!({"differing": 65536, "rms": 0.5, "relative": 0.125, "largest": 1.0}),
    );
}

#[test]
fn the_smallest_differences_count() {
    let folder = Folder::new();
    folder.model("a", &floats(&[0.0])).model("b", &floats(&[-0.0])).run("diff a b").exits(1).prints("1 of 1");
    let [a, b] = [1i64 << 60, (1 << 60) + 1].map(|number| model(TensorType::I64, &[1], &number.to_le_bytes()));
    assert_eq!(folder.model("a", &a).model("b", &b).run("diff a b --json").json()["overall"]["largest"], 1.0);
}

#[test]
fn figures_are_right_for_f64_whose_squares_are_out_of_range() {
    for size in [1020, 700, 0, -700, -1000].map(|power| 2f64.powi(power)) {
        // The first stages are equal, so that sums of zero are merged too.
        let side = |values: [f64; 4]| {
            let values = [[-4.0, 4.0].repeat(4096), values.repeat(2048)].concat();
            model(TensorType::F64, &[16_384], &Vec::from_iter(values.iter().flat_map(|x| (x * size).to_le_bytes())))
        };
        let folder = Folder::new();
        folder.model("a", &side([4.0, -4.0, 4.0, -4.0])).model("b", &side([6.0, -2.0, 4.0, -4.0]));
        let json = folder.run("diff a b --tensor w --html page --json").exits(1).json();
        assert_has(&json["overall"], json!({"rms": size, "relative": 0.25, "largest": 2.0 * size}));
        assert_has(&json["detail"]["a"], json!({"mean": 0.0, "standard_deviation": 4.0 * size}));
        assert_has(&json["detail"]["b"], json!({"mean": 0.5 * size}));
        assert_has(&json["detail"]["worst"][0], json!({"rms": 2f64.sqrt() * size}));
    }
}

#[test]
fn figures_are_right_at_the_ends_of_f64() {
    let side = |values: [f64; 4]| model(TensorType::F64, &[4], &values.map(f64::to_le_bytes).concat());
    let (folder, huge) = (Folder::new(), 2f64.powi(1023));
    folder.model("a", &side([huge, 0.0, 0.0, 0.0])).model("b", &side([-huge, 0.0, 0.0, 0.0]));
    assert_has(&folder.run("diff a b --json").json()["overall"], json!({"rms": huge, "relative": 2.0}));
    folder.model("a", &side([-1e-320, -1e-320, -1e-320, 1e-320]));
    let json = folder.run("inspect a --tensor w --json").json();
    assert_eq!(json["statistics"]["histogram"]["counts"][0], 3);
}

#[test]
fn differing_blocks_are_shown_field_by_field() {
    let mut codes = [1; 32];
    codes[5] = 9;
    let a = [q8_0(1.0, [1; 32]), q8_0(1.0, [1; 32]), q8_0(1.0, [1; 32])].concat();
    let b = [q8_0(1.0, [1; 32]), q8_0(2.0, [1; 32]), q8_0(1.0, codes)].concat();
    let folder = Folder::new();
    folder.model("a", &model(TensorType::Q8_0, &[96], &a)).model("b", &model(TensorType::Q8_0, &[96], &b));
    let at = folder.data_offset("a") + 34;
    let run = folder.run("diff a b").exits(1).prints("q 1 of 32 differ: [5] 1 -> 9");
    run.prints(&format!("block 1, at byte {at} of A and {at} of B d 1.0 (0x3c00) -> 2.0 (0x4000) q all 32 are equal"));
}

#[test]
fn keys_and_tensors_that_do_not_pair_up_are_listed() {
    let side = |number, last, ne: &[u64], own| {
        let items: Vec<_> = (0..99).chain([last]).map(Value::U8).collect();
        let mut writer = model(TensorType::F32, ne, &[0; 24]);
        writer.key("n", number).key("items", Value::Array(Array::new(ValueType::U8, &items)));
        writer.key("nan", Value::F32(f32::NAN)).key(own, Value::Bool(true));
        writer.tensor(own, TensorType::F32, &[1], &[0; 4]).unwrap();
        writer
    };
    let (a, b) = (side(Value::U32(1), 7, &[2, 3], "old"), side(Value::I32(1), 8, &[3, 2], "new"));
    let run = Folder::new().model("a", &a).model("b", &b).run("diff a b").exits(1);
    run.prints("n u32 1 -> i32 1")
        .prints("they part at [99]: 7 -> 8 old bool true -> absent new absent -> bool true")
        .prints("the shapes differ: [2, 3] and [3, 2]")
        .prints("old F32 - - - - not compared: only in A new - F32 - - - not compared: only in B")
        .prints("Different: 4 keys, and 3 of 3 tensors.");
}

#[test]
fn what_cannot_be_decoded_is_neither_equal_nor_different() {
    let run = Folder::new().case("a", "disputed/type-removed").run("diff a a").exits(1);
    run.prints("Not known to be equal: 1 of 2 tensors could not be decoded.");
}

#[test]
fn a_split_model_equals_its_merged_twin() {
    let (folder, mut merged) = (Folder::new(), RawWriter::default());
    for number in [3, 2, 1] {
        let name = format!("split-0000{number}-of-00003");
        let file = format!("{name}.gguf");
        let shard = Gguf::open(folder.case(&file, &format!("accept/{name}")).path(&file)).unwrap();
        for (key, value) in shard.metadata().filter(|(key, _)| !key.starts_with(b"split.")) {
            merged.key(key, value);
        }
        for tensor in shard.tensors() {
            merged.tensor(tensor.name(), tensor.ty().unwrap(), tensor.ne(), tensor.data().unwrap()).unwrap();
        }
    }
    folder.model("merged", &merged).run("diff split-00002-of-00003.gguf merged").exits(0).prints("Equal");
}

#[test]
fn byte_order_does_not_count() {
    let folder = Folder::new();
    folder.case("a", "disputed/big-endian-blocks").case("b", "disputed/little-endian-blocks").run("diff a b").exits(0);
}

/// Three blocks of Q4_0 that are all 8, and an original that is 8, 2 and 24 above that.
fn quantized_pair() -> Folder {
    let block = [&f16::NEG_ONE.to_le_bytes()[..], &[0; 16]].concat();
    let original = [[16.0; 32], [10.0; 32], [32.0; 32]].concat();
    let folder = Folder::new();
    folder.model("a", &floats(&original)).model("b", &model(TensorType::Q4_0, &[96], &block.repeat(3)));
    folder
}

#[test]
fn one_tensor_is_measured_block_by_block() {
    let folder = quantized_pair();
    let json = folder.run("diff a b --tensor w --json").exits(1).json();
    let points = [[16.0, 8.0], [10.0, 2.0], [32.0, 24.0]];
    assert_has(&json["detail"], json!({"blocks": 3, "points": points, "median_ratio": 0.5}));
    let run = folder.run("diff a b --tensor w").prints("distinct values 3 1 3 blocks of 32");
    run.prints("median ratio 0.500 rounding to Q4_0 predicts 1 / (8 sqrt 12) = 0.0361");
}

#[test]
fn rounding_is_predicted_only_for_evenly_spaced_levels() {
    let steps = |ty| ggufcheck_analysis::diff::Rounding::of(ty).map(|rounding| rounding.steps);
    let types = [TensorType::Q8_0, TensorType::Q5_0, TensorType::Q4_1, TensorType::IQ4_NL, TensorType::Q4_K];
    assert_eq!(types.map(steps), [Some(127.0), Some(16.0), None, None, None]);
}

#[test]
fn the_page_has_both_plots_and_needs_nothing_else() {
    let folder = quantized_pair();
    folder.run("diff a b --html page.html").exits(1);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert_eq!(page.matches("<svg").count(), 2);
    assert!(page.contains("for Q4_0: slope 0.0361") && page.contains("Error by tensor"));
    assert!(!["<script", "src=", "href=", "url("].iter().any(|fetches| page.contains(fetches)));
    folder.run("diff a b --html a").exits(2).complains("it is a file of the input");
}

#[test]
fn markup_and_escape_codes_are_text_on_the_page() {
    const MARKUP: &str = "<img>\x1b[2J";
    let side = |value: f32| {
        let mut writer = RawWriter::default();
        writer.key(MARKUP, format!("{MARKUP}{value}").as_str().into());
        writer.tensor(MARKUP, TensorType::F32, &[1], &value.to_le_bytes()).unwrap();
        writer
    };
    let folder = Folder::new();
    folder.model("a", &side(1.0)).model("b", &side(2.0)).run("diff a b --html page.html").exits(1);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(!page.contains("<img") && !page.contains('\x1b'));
    // The tensor's heading and row, the key, and its two values.
    assert_eq!(page.matches(r"&lt;img&gt;\u{1b}[2J").count(), 5);
}

#[test]
fn every_type_is_compared_and_drawn_whatever_its_values() {
    let folder = Folder::new();
    for ty in TensorType::ALL {
        let file = Gguf::open(corpus(&format!("values/{}", ty.name().to_lowercase()))).unwrap();
        let random = file.tensor("random").unwrap();
        let zeros = vec![0; random.data().unwrap().len()];
        folder
            .model("a", &model(*ty, random.ne(), random.data().unwrap()))
            .model("b", &model(*ty, random.ne(), &zeros));
        folder.run("diff a b --html page.html").exits(1).prints("First differing blocks of w block 0");
    }
}

#[test]
fn a_dropped_dimension_of_one_is_a_difference() {
    let [a, b] = [&[2, 2, 1][..], &[2, 2]].map(|ne| tensors(&[("w", ne, &[1.0; 4])]));
    let run = Folder::new().model("a", &a).model("b", &b).run("diff a b").exits(1);
    run.prints("0 of 4; the shapes differ: [2, 2, 1] and [2, 2]");
}

#[test]
fn one_damaged_block_among_many_is_listed_and_drawn() {
    let a = noise(1, 1 << 20);
    let mut b: Vec<_> = a.iter().map(|x| x * 1.01).collect();
    // Every second block is a point, and this is not one of them.
    b[32 * 4097..32 * 4098].fill(50.0);
    let [a, b] = [a, b].map(|values| tensors(&[("w", &[1024, 1024], &values)]));
    let folder = Folder::new();
    let json = folder.model("a", &a).model("b", &b).run("diff a b --html page.html --json").exits(1).json();
    let offset = folder.data_offset("b") + 4 * 32 * 4097;
    assert_eq!(json["detail"]["point_stride"], 2);
    assert_has(&json["detail"]["worst"][0], json!({"block": 4097, "row": 128, "column": 32, "offset_b": offset}));
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.contains(">4097<") && page.contains(">\n50\n</text>"), "the axis reaches it");
}

#[test]
fn the_page_stays_small_for_many_tensors() {
    let side = |value: f32| {
        let names: Vec<_> = (0..20_000).map(|index| format!("t{index}")).collect();
        tensors(&names.iter().map(|name| (&name[..], &[1][..], std::slice::from_ref(&value))).collect::<Vec<_>>())
    };
    let folder = Folder::new();
    folder.model("a", &side(1.0)).model("b", &side(2.0)).run("diff a b --html page.html").exits(1);
    let page = String::from_utf8(folder.read("page.html")).unwrap();
    assert!(page.len() < 400_000 && page.contains("And 19000 more"), "{}", page.len());
}
