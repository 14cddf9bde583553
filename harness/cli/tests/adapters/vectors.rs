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

#[test]
fn the_small_set_is_under_2_mb_and_its_index_reaches_every_value_of_every_field() {
    let project = Project::new();
    project.run(&["vectors", "out", "--small"]).gives(0, &[]);
    let (out, index) = (project.0.path().join("out"), project.read("out/index.tsv"));
    let sizes = walkdir::WalkDir::new(&out).into_iter().flatten().filter(|it| it.file_type().is_file());
    assert!(sizes.map(|file| file.metadata().unwrap().len()).sum::<u64>() < 2_000_000);
    assert!(project.read("out/LICENSES.md").contains("MIT") && project.read("out/README.md").contains("fscanf"));
    let lines: Vec<Vec<_>> = index.lines().map(|line| line.split_whitespace().collect()).collect();
    assert!(
        lines
            .iter()
            .all(|line| line.len() == 6 && line[3..].iter().all(|name| *name == "-" || out.join(name).is_file()))
    );
    for needed in [
        "beyond-4-gib.extents",
        "header-of-megabytes.gguf.gz",
        "ends-one-byte-short",
        "split-00003",
        "-ties.",
        "-carry.",
    ] {
        assert!(index.contains(needed), "{needed}");
    }
    for &ty in TensorType::ALL.iter().filter(|ty| ty.block_len() > 1 && ty.fork().is_none()) {
        let line = lines.iter().find(|line| line[..2] == ["dequantize", ty.name()]).unwrap();
        let blocks = fs::read(out.join(line[3])).unwrap();
        for field in ty.fields().iter().filter(|field| !matches!(field.kind, gguf_exact::Kind::Unused)) {
            let items = blocks
                .chunks(ty.standalone_bytes())
                .flat_map(|block| (0..field.count).map(|item| field.get(block, item)));
            match field.kind.float() {
                None => assert_eq!(items.collect::<BTreeSet<_>>().len(), 1 << field.bits(), "{ty} {}", field.name),
                Some(float) if float.name == "f16" => {
                    assert_eq!(items.map(|it| float.class(it)).collect::<BTreeSet<_>>().len(), 6)
                }
                Some(_) => {}
            }
        }
    }
}

#[test]
fn a_filter_picks_cases() {
    let project = Project::new();
    project.run(&["vectors", "out", "Values/Q4_0"]).gives(0, &["Wrote 1 cases"]);
    project.run(&["vectors", "other", "nothing-like-it"]).gives(2, &["no case has"]);
}
