use std::fs;

use gguf_exact::TensorType;
use ggufcheck_conformance::compare::Dtype;
use ggufcheck_conformance::record::Records;
use ggufcheck_corpus::RawWriter;
use serde_json::json;

use crate::support::*;

#[test]
fn every_type_is_written_with_the_values_of_the_references() {
    let (folder, records) = (Folder::new(), Records::built_in());
    for &ty in TensorType::ALL {
        let case = format!("values/{}", ty.name().to_lowercase());
        folder.case("m", &case).run("export m -o out.safetensors --force").exits(0);
        let file = folder.read("out.safetensors");
        let (header, data) = safetensors(&file);
        let mut dumps = ty
            .fork()
            .map_or(vec!["ggml", "gguf-py"], |worker| vec![worker])
            .into_iter()
            .map(|reference| recorded(reference, &case));
        let dump = dumps.find(|dump| dump["tensors"][0]["sha256"].is_string()).unwrap();
        for tensor in dump["tensors"].as_array().unwrap() {
            let entry = &header[tensor["name"].as_str().unwrap()];
            let [start, end] = [0, 1].map(|side| entry["data_offsets"][side].as_u64().unwrap() as usize);
            let expected = records.values(tensor["sha256"].as_str().unwrap()).unwrap();
            assert!(Dtype::of(Some(ty)).canonical(&data[start..end]) == expected, "{case} {}", tensor["name"]);
            assert_eq!(entry["dtype"], if ty.decodes_to_f32() { "F32" } else { ty.name() });
        }
    }
}

#[test]
fn shapes_are_in_the_order_of_numpy_and_large_tensors_stay_in_order() {
    let data = f32_bytes(&Vec::from_iter((0..300_000).map(|index| index as f32)));
    let folder = Folder::new();
    folder.model("m", &model(TensorType::F32, &[1000, 100, 3], &data));
    folder.run("export m -o w.npy --tensor w").exits(0);
    let npy = folder.read("w.npy");
    let header = "{'descr': '<f4', 'fortran_order': False, 'shape': (3,100,1000,)}";
    assert!(npy == [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), &data].concat());

    let report = folder.run("export m -o m.safetensors --json").exits(0).json();
    let file = folder.read("m.safetensors");
    assert_has(&report, json!({"n_tensors": 1, "n_bytes": file.len()}));
    assert_eq!(safetensors(&file).0["w"]["shape"], json!([3, 100, 1000]));
}

#[test]
fn narrow_floats_round_to_even_and_overflow_is_reported() {
    // Halfway between two f16, halfway between two bf16, too large for f16, and infinite already.
    let values = [1.0 + 3.0 / 2048.0, 1.0 + 1.0 / 256.0, 65536.0, f32::INFINITY];
    let folder = Folder::new();
    folder.model("m", &floats(&values));
    for (dtype, bits, overflowed) in
        [("f16", [0x3C02, 0x3C04, 0x7C00, 0x7C00], 1), ("bf16", [0x3F80, 0x3F80, 0x4780, 0x7F80], 0)]
    {
        let run = folder.run(&format!("export m -o out.safetensors --dtype {dtype} --force --json")).exits(0);
        assert_eq!(run.stderr.contains("1 value too large"), overflowed == 1);
        assert_eq!(run.json()["overflowed"], overflowed);
        let file = folder.read("out.safetensors");
        let (header, data) = safetensors(&file);
        assert_eq!(header["w"]["dtype"], dtype.to_uppercase());
        assert_eq!(data, bits.map(u16::to_le_bytes).concat());
    }
}

#[test]
fn a_file_is_replaced_only_when_told_to_and_the_input_never() {
    let folder = Folder::new();
    folder.model("m", &floats(&[1.0])).write("old.npy", "old");
    folder.run("export m -o old.npy").exits(2).complains("--force");
    assert_eq!(folder.read("old.npy"), b"old");
    folder.run("export m -o old.npy --force").exits(0);
    assert!(folder.read("old.npy").starts_with(b"\x93NUMPY"));

    fs::hard_link(folder.path("m"), folder.path("alias.npy")).unwrap();
    folder.run("export m -o alias.npy --force").exits(2).complains("it is a file of the input");
}

#[test]
fn a_refused_export_leaves_nothing() {
    let mut reserved = RawWriter::default();
    reserved.tensor("__metadata__", TensorType::F32, &[1], &[0; 4]).unwrap();
    let folder = Folder::new();
    folder.case("many", "accept/everything").case("unknown", "disputed/type-removed").model("reserved", &reserved);
    folder.run("export many -o out.npy").exits(2).complains("holds one tensor");
    folder.run("export many -o out.bin").exits(2).complains(".safetensors or .npy");
    folder.run("export reserved -o out.safetensors").exits(2).complains("__metadata__");
    folder.run("export unknown -o out.safetensors").exits(1).complains("type id 4 is unknown");
    assert_eq!(folder.names(), ["many", "reserved", "unknown"]);
}
