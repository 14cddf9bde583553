//! `ggufcheck vectors` and `ggufcheck dump`.

use std::collections::BTreeSet;
use std::fs;

use gguf_exact::TensorType;
use serde_json::Value as Json;

use crate::Project;

#[test]
fn the_manifest_leads_to_files_blocks_and_values() {
    let project = Project::new();
    project.run(&["vectors", "out"]).gives(0, &["README.md", "Left out models/stories260K"]);
    let manifest: Json = serde_json::from_str(&project.read("out/manifest.json")).unwrap();
    let read = |name: &Json| fs::read(project.0.path().join("out").join(name.as_str().unwrap())).unwrap();
    let mut types = BTreeSet::new();
    for case in manifest["cases"].as_array().unwrap() {
        let file = read(&case["file"]);
        if !case["name"].as_str().unwrap().starts_with("values/") {
            continue;
        }
        for tensor in case["tensors"].as_array().unwrap() {
            let (blocks, values) = (read(&tensor["blocks"]), read(&tensor["values"]));
            assert!(file[tensor["offset"].as_u64().unwrap() as usize..].starts_with(&blocks), "{tensor}");
            let ty = TensorType::from_name(tensor["type"].as_str().unwrap()).unwrap();
            let width: usize = tensor["dtype"].as_str().unwrap()[2..].parse().unwrap();
            assert_eq!(values.len() / width, blocks.len() / ty.block_bytes() * ty.block_len(), "{tensor}");
            if ty == TensorType::Q8_0 && tensor["name"] == "ordinary" {
                let first =
                    gguf_exact::f16::from_le_bytes([blocks[0], blocks[1]]).to_f32() * f32::from(blocks[2] as i8);
                assert_eq!(values[..4], first.to_le_bytes());
            }
            types.insert(ty.name());
        }
    }
    assert_eq!(types.len(), TensorType::ALL.iter().filter(|ty| ty.fork().is_none()).count());
    project.run(&["vectors", "out"]).gives(2, &["out is not empty"]);
}

#[test]
fn dump_exits_0_on_a_bad_file_and_2_on_a_missing_one() {
    let project = Project::new();
    project.write("bad.gguf", "GGUF");
    project.run(&["dump", "bad.gguf", "out"]).gives(0, &[]);
    assert!(project.read("out/dump.json").starts_with(r#"{"verdict":"rejected""#));
    project.run(&["dump", "bad.gguf", "out"]).gives(2, &["out is not empty"]);
    project.run(&["dump", "missing.gguf", "other"]).gives(2, &["missing.gguf"]);
}
