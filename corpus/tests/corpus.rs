//! The corpus is what is committed, and it has no holes.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use gguf_exact::{Field, FloatClass, Gguf, Kind, TensorType};
use ggufcheck_corpus::values::{WIDEST_EXHAUSTED, slug};
use ggufcheck_corpus::{Source, cases};
use walkdir::WalkDir;

#[test]
fn the_committed_files_are_those_that_the_code_makes() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("files");
    let files = WalkDir::new(&folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let mut committed: BTreeMap<_, _> =
        files.map(|it| (it.path().to_owned(), std::fs::read(it.path()).unwrap())).collect();
    for case in cases() {
        if let Source::Small(make) = &case.source {
            let is_current = committed.remove(&folder.join(case.file_name())) == Some(make());
            assert!(is_current, "{} is not what the code makes; run `cargo xtask record`", case.name);
        }
    }
    assert!(committed.is_empty(), "these files belong to no case: {:?}", committed.keys());
}

#[test]
fn each_case_has_its_own_name_and_one_line_on_why() {
    let mut names = HashSet::new();
    for case in cases() {
        assert!(names.insert(case.name.to_lowercase()), "{} is there twice", case.name);
        assert!(case.why.ends_with('.') && !case.why.contains('\n'), "{}", case.name);
    }
}

fn file(name: &str) -> Gguf {
    match cases().into_iter().find(|case| case.name == name).unwrap().source {
        Source::Small(make) | Source::Big(make) => Gguf::from_bytes(make()).unwrap(),
        _ => panic!("{name} is not made in memory"),
    }
}

/// What the blocks never try of a field.
fn holes(ty: TensorType, field: &Field, blocks: &[&[u8]]) -> Vec<String> {
    // A block says nothing of a field if another float makes all its values zero, infinite or NaN.
    let others = ty.fields().iter().filter(|other| other.name != field.name);
    let floats: Vec<_> = others.filter_map(|other| Some((other, other.kind.float()?))).collect();
    let is_telling = |block: &&[u8]| {
        let is_plain = |class| matches!(class, FloatClass::Positive | FloatClass::Negative);
        floats.iter().all(|(other, float)| (0..other.count).all(|item| is_plain(float.class(other.get(block, item)))))
    };
    let blocks: Vec<_> = blocks.iter().copied().filter(is_telling).collect();
    let mut holes = Vec::new();
    for item in 0..field.count {
        let seen: HashSet<_> = blocks.iter().map(|block| field.get(block, item)).collect();
        let mut wanted: Vec<u64> = match field.bits() {
            bits @ ..=WIDEST_EXHAUSTED => (0..1 << bits).collect(),
            bits => (0..bits).map(|bit| 1 << bit).chain([0, u64::MAX >> (64 - bits)]).collect(),
        };
        if let Some(float) = field.kind.float().filter(|float| float.signed) {
            // Zero, both ends of the subnormals, the smallest and largest normal, infinity, and a NaN.
            let (normal, infinity) =
                (1 << float.mantissa_bits, ((1 << float.exponent_bits) - 1) << float.mantissa_bits);
            let edges = [0, 1, normal - 1, normal, infinity - 1, infinity, infinity + 1];
            wanted.extend(edges.iter().flat_map(|edge| [*edge, edge | 1 << (field.bits() - 1)]));
        }
        let missing = wanted.iter().filter(|value| !seen.contains(value));
        holes.extend(missing.map(|value| format!("{ty}: {}[{item}] is never {value:#x}", field.name)));
    }
    holes
}

#[test]
fn every_field_takes_every_value_or_edge_in_every_place() {
    for &ty in TensorType::ALL {
        let file = file(&format!("values/{}", slug(ty)));
        let tensors: Vec<_> = file.tensors().map(|tensor| tensor.blocks(0..tensor.n_values()).unwrap()).collect();
        let blocks: Vec<_> = tensors.iter().flat_map(|blocks| blocks.chunks(ty.standalone_bytes())).collect();
        for field in ty.fields().iter().filter(|field| !matches!(field.kind, Kind::Unused)) {
            assert_eq!(holes(ty, field, &blocks).first(), None);
        }
    }
}

#[test]
fn random_blocks_alone_would_leave_holes() {
    let (ty, file) = (TensorType::IQ2_S, file("values/iq2_s"));
    let blocks: Vec<_> = file.tensor("random").unwrap().data().unwrap().chunks(ty.block_bytes()).collect();
    assert!(ty.fields().iter().all(|field| !holes(ty, field, &blocks).is_empty()));
}

#[test]
fn every_type_has_every_kind_of_shape() {
    for &ty in TensorType::ALL {
        let files = ["values", "big"].map(|folder| file(&format!("{folder}/{}", slug(ty))));
        let tensors: Vec<_> = files.iter().flat_map(Gguf::tensors).collect();
        let blocks = |wanted: fn(u64) -> bool| tensors.iter().any(|it| wanted(it.n_values() / ty.block_len() as u64));
        assert!(blocks(|count| count == 1) && blocks(|count| count > 16 && count % 2 == 1), "{ty}");
        assert!((1..=4).all(|dimensions| tensors.iter().any(|tensor| tensor.ne().len() == dimensions)), "{ty}");
        assert!(tensors.iter().any(|tensor| tensor.row_len() > 65_536), "{ty}");
        let last = files[0].tensors().last().unwrap();
        assert_eq!(last.offset() + last.n_bytes().unwrap(), files[0].bytes().len() as u64, "{ty}");
    }
}
