//! The writer makes only what ggml loads, whole or not at all, and copies faithfully.

use std::fs;
use std::path::Path;

use gguf_exact::{Array, Gguf, Model, TensorType, Value, ValueType, Writer};
use ggufcheck_corpus::{Source, cases};

fn corpus_file(name: &str) -> Model {
    Model::open(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../corpus/files/{name}.gguf"))).unwrap()
}

fn bytes_of(model: &Model) -> &[u8] {
    model.shards()[0].bytes()
}

#[test]
fn an_unchanged_copy_has_every_byte() {
    let mut copied = 0;
    for case in cases().iter().filter(|case| case.name.starts_with("accept/") || case.name.starts_with("values/q")) {
        if let (Source::Small(make), false) = (&case.source, case.name == "accept/trailing-bytes") {
            let model = Model::from(Gguf::from_bytes(make()).unwrap());
            if model.tensors().all(|tensor| tensor.ty().unwrap().fork().is_none()) {
                assert!(Writer::copy_of(&model).unwrap().to_bytes() == bytes_of(&model), "{}", case.name);
                copied += 1;
            }
        }
    }
    assert!(copied > 60, "{copied}");
}

#[test]
fn a_copy_of_another_encoding_is_its_twin() {
    for (name, twin) in [
        ("disputed/version-1", "accept/everything"),
        ("disputed/big-endian", "accept/everything"),
        ("disputed/big-endian-blocks", "disputed/little-endian-blocks"),
    ] {
        assert!(Writer::copy_of(&corpus_file(name)).unwrap().to_bytes() == bytes_of(&corpus_file(twin)), "{name}");
    }
}

#[test]
fn shards_become_one_file() {
    let model = corpus_file("accept/split-00002-of-00003");
    let merged = Gguf::from_bytes(Writer::copy_of(&model).unwrap().to_bytes()).unwrap();
    assert!(merged.metadata().map(|(key, _)| key).eq(["general.architecture"]));
    assert!(merged.tensors().map(|it| it.data().unwrap()).eq(model.tensors().map(|it| it.data().unwrap())));
}

#[test]
fn a_key_that_is_set_again_keeps_its_place() {
    let mut writer = Writer::default();
    writer.key("a", 1u8.into()).key("general.alignment", 64u32.into()).key("b", 2u8.into()).key("a", "new".into());
    writer.remove_key("general.alignment").remove_key("absent").tensor("t", TensorType::I8, &[1], &[7]).unwrap();
    let file = Gguf::from_bytes(writer.to_bytes()).unwrap();
    assert_eq!(Vec::from_iter(file.metadata()), [("a".into(), "new".into()), ("b".into(), Value::U8(2))]);
    assert_eq!((file.bytes().len() as u64 - file.data_offset(), file.warnings()), (32, vec![]));
}

#[test]
fn what_would_not_load_is_refused_before_the_first_byte() {
    let nested = [Value::Array(Array::new(ValueType::U8, &[]))];
    let refuses = |writer: &mut Writer, why: &str| {
        let mut out = Vec::new();
        let error = writer.write_to(&mut out).unwrap_err().to_string();
        assert!(error.contains(why) && out.is_empty(), "{error}");
    };
    for (key, value, why) in [
        ("", Value::U8(1), "the key is empty"),
        ("a\0b", Value::U8(1), "NUL"),
        ("general.alignment", Value::U32(24), "not a power of two"),
        ("general.alignment", Value::I32(64), "must be a u32"),
        ("deep", Array::new(ValueType::Array, &nested).into(), r#"an array holds arrays ("deep")"#),
        ("split.count", Value::I32(2), "is not a u16"),
    ] {
        refuses(Writer::default().key(key, value), why);
    }
    let long = "n".repeat(64);
    for (name, ne, why) in [("t", &[1][..], "appears twice"), (&long, &[1], "64 bytes"), ("u", &[1; 5], "4 dimensions")]
    {
        let mut writer = Writer::default();
        writer.tensor("t", TensorType::I8, &[1], &[0]).unwrap();
        refuses(writer.tensor(name, TensorType::I8, ne, &[0]).unwrap(), why);
    }
    for &fork in TensorType::ALL.iter().filter(|ty| ty.fork().is_some()) {
        let mut writer = Writer::default();
        refuses(writer.tensor("t", fork, &[256, 0], &[]).unwrap(), "a fork's");
        writer.allow_fork_types().write_to(std::io::sink()).unwrap();
    }
    for (ne, cause) in [([64], "data-size"), ([33], "partial-block"), ([1 << 63], "size-overflow")] {
        assert_eq!(Writer::default().tensor("t", TensorType::Q4_0, &ne, &[0; 18]).unwrap_err().cause().name(), cause);
    }
}

#[test]
fn a_failure_part_way_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.gguf");
    fs::write(&path, "old").unwrap();
    let giving = |len: usize| {
        let mut writer = Writer::default();
        writer.tensor_with("t", TensorType::I8, &[40], move |out| Ok(out.write_all(&vec![1; len])?)).unwrap();
        writer
    };
    for len in [39, 41] {
        let error = giving(len).save(&path).unwrap_err().to_string();
        assert!(
            error.ends_with(&format!(r#"m.gguf: tensor "t": its type and shape take 40 bytes, but {len} were given"#))
        );
    }
    giving(40).save_watched(&path, |_| Err(std::io::ErrorKind::Interrupted.into())).unwrap_err();
    assert_eq!((fs::read(&path).unwrap(), folder.path().read_dir().unwrap().count()), (b"old".into(), 1));
    giving(40).save(&path).unwrap();
    assert_eq!(Gguf::open(&path).unwrap().tensor("t").unwrap().data().unwrap(), [1; 40]);
}

#[cfg(unix)]
#[test]
fn a_model_can_be_saved_over_itself() {
    let folder = tempfile::tempdir().unwrap();
    let (path, data) = (folder.path().join("m.gguf"), crate::noise(1, 5 << 20));
    Writer::default().tensor("t", TensorType::I8, &[5 << 20], &data).unwrap().save(&path).unwrap();
    let model = Model::open(&path).unwrap();
    Writer::copy_of(&model).unwrap().key("general.name", "new".into()).save(&path).unwrap();
    let saved = Model::open(&path).unwrap();
    assert_eq!(saved.get("general.name"), Some("new".into()));
    assert!([&model, &saved].iter().all(|model| model.tensor("t").unwrap().data().unwrap() == data));
}
