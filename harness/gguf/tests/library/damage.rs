//! A damaged file gives an error that says where, and all that can still be read.

use std::fs;

use gguf_exact::{Array, Gguf, TensorType, Value, ValueType, WarningKind};
use ggufcheck_corpus::RawWriter;
use proptest::prelude::*;

use crate::{noise, seeded};

fn sound() -> Vec<u8> {
    let mut writer = RawWriter::default();
    writer.key("name", "tiny".into()).key("tokens", Value::Array(Array::new(ValueType::String, &["a".into(); 3])));
    writer.tensor("first", TensorType::Q4_0, &[32, 2], &noise(1, 36)).unwrap();
    writer.tensor("second", TensorType::F32, &[8], &noise(2, 32)).unwrap().to_bytes()
}

fn open_partial(bytes: &[u8]) -> gguf_exact::Result<(Gguf, Option<gguf_exact::Error>)> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Gguf::open_partial(&file)
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let bytes = sound();
    for len in 0..bytes.len() {
        let error = Gguf::from_bytes(bytes[..len].to_vec()).unwrap_err();
        assert!(error.offset().unwrap() <= len as u64, "{error}");
    }
}

#[test]
fn the_header_and_whole_tensors_of_a_truncated_file_can_be_read() {
    let bytes = sound();
    let (file, damage) = open_partial(&bytes[..bytes.len() - 5]).unwrap();
    let missing = format!("5 of its {} bytes are missing", bytes.len());
    assert!(damage.unwrap().to_string().contains(&missing));
    assert_eq!(file.get("name"), Some("tiny".into()));
    assert_eq!(file.tensor("first").unwrap().data().unwrap(), noise(1, 36));
    assert!(file.tensor("second").unwrap().data().unwrap_err().to_string().contains(&missing));
    assert_eq!(file.warnings(), []);
}

#[test]
fn no_data_is_given_from_a_damaged_header() {
    let bytes = sound();
    let second = bytes.windows(6).position(|window| window == b"second").unwrap();
    let (file, damage) = open_partial(&bytes[..second + 8]).unwrap();
    assert_eq!((damage.unwrap().cause().name(), file.metadata().len()), ("truncated-header", 2));
    assert_eq!(file.tensor("first").unwrap().data().unwrap_err().cause().name(), "damaged-header");
}

#[test]
fn an_unknown_type_costs_only_its_tensor_and_names_the_fork() {
    let mut writer = RawWriter::default();
    writer.raw_tensor("odd", 36, &[32], None, vec![1; 8]).tensor("plain", TensorType::I8, &[1], &[5]).unwrap();
    let file = Gguf::from_bytes(writer.to_bytes()).unwrap();
    let error = file.tensor("odd").unwrap().to_vec::<f32>().unwrap_err().to_string();
    assert!(error.contains(r#"tensor "odd": type id 36 is unknown"#) && error.contains("BitNet"), "{error}");
    assert_eq!(file.tensor("plain").unwrap().to_vec::<f32>().unwrap(), [5.0]);
}

#[test]
fn an_error_names_the_file_and_keeps_names_short_and_harmless() {
    let folder = tempfile::tempdir().unwrap();
    let (path, key) = (folder.path().join("twice.gguf"), format!("\x1B[2J{}", "k".repeat(5000)));
    fs::write(&path, RawWriter::default().key(&key, Value::U8(1)).key(&key, Value::U8(2)).to_bytes()).unwrap();
    let error = Gguf::open(&path).unwrap_err();
    let text = error.to_string();
    assert_eq!(error.path(), Some(&*path));
    assert!(text.contains("twice.gguf: byte 5041: key ") && text.len() < 400 && !text.contains('\x1B'), "{text}");
    assert!(Gguf::open(folder.path()).unwrap_err().to_string().ends_with("not a regular file"));
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn a_changed_byte_is_refused_or_leaves_tensors_inside_the_file(place in 0usize..190, byte: u8) {
        let mut bytes = sound();
        bytes[place] = byte;
        match Gguf::from_bytes(bytes) {
            Err(error) => prop_assert!(error.offset().is_some()),
            Ok(file) => {
                prop_assert!(file.warnings().iter().all(|warning| warning.offset <= file.bytes().len() as u64));
                for tensor in file.tensors().filter(|tensor| tensor.ty().is_ok()) {
                    prop_assert_eq!(tensor.to_vec::<f32>().unwrap().len() as u64, tensor.n_values());
                }
            }
        }
    }
}

#[test]
fn a_count_is_refused_as_soon_as_its_entries_cannot_fit() {
    let cause = |tensors: u64, keys: u64, left: usize| {
        let bytes = [&b"GGUF\x03\0\0\0"[..], &tensors.to_le_bytes(), &keys.to_le_bytes(), &vec![0; left]].concat();
        Gguf::from_bytes(bytes).unwrap_err().cause().name()
    };
    // A key takes 13 bytes or more. A table entry takes 24, and the count of keys is among the bytes that are left.
    assert_eq!([cause(0, 10, 129), cause(0, 10, 130)], ["count-too-large", "empty-key"]);
    assert_eq!([cause(10, 0, 231), cause(10, 0, 232)], ["count-too-large", "duplicate-tensor"]);
}

#[test]
fn a_tensor_with_no_values_overlaps_nothing_and_lacks_nothing() {
    for offset in [32, 1 << 20] {
        let mut writer = RawWriter::default();
        writer.tensor("full", TensorType::I8, &[64], &[1; 64]).unwrap();
        let file = Gguf::from_bytes(writer.raw_tensor("empty", 0, &[0], Some(offset), Vec::new()).to_bytes()).unwrap();
        assert_eq!(file.tensor("empty").unwrap().to_vec::<f32>().unwrap(), []);
    }
}

#[test]
fn an_error_about_an_id_that_others_use_says_who() {
    let users = [(4, "Ollama"), (5, "Q4_3"), (32, "Q4_0"), (37, "IQ4_NL"), (42, "Prism"), (45, "Turbo"), (399, "ik_")];
    for (id, user) in users.into_iter().chain([(48, "Turbo"), (100, "ROCm"), (142, "Prism"), (143, "Prism")]) {
        // The data is cut short, as it seems to be when a fork's blocks are smaller than ggml's.
        let bytes = RawWriter::default().raw_tensor("t", id, &[1024], None, Vec::new()).to_bytes();
        assert!(Gguf::from_bytes(bytes).unwrap_err().to_string().contains(user), "{id}");
    }
}

#[test]
fn a_forks_tensor_has_a_name_and_a_size_that_the_layout_is_checked_by() {
    // IQ2_KS: each of the 32 rows has an f16 and then two blocks of 70 bytes.
    let file = |n_bytes, then: Option<u64>| {
        let mut writer = RawWriter::default();
        writer.raw_tensor("t", 145, &[512, 32], None, vec![1; n_bytes]);
        then.iter().for_each(|&offset| _ = writer.raw_tensor("next", 0, &[8], Some(offset), vec![1; 32]));
        Gguf::from_bytes(writer.to_bytes())
    };
    let sound = file(4544, Some(4544)).unwrap();
    let tensor = sound.tensor("t").unwrap();
    assert_eq!(
        (tensor.type_name(), tensor.fork(), tensor.n_bytes()),
        (Some("IQ2_KS"), Some("ik_llama.cpp"), Some(4544))
    );
    assert!(sound.warnings().iter().map(|warning| warning.kind).eq([WarningKind::ForkType]));
    assert!(tensor.to_vec::<f32>().unwrap_err().to_string().contains("IQ2_KS in the ik_llama.cpp fork"));
    assert_eq!(file(4480, None).unwrap_err().cause().name(), "truncated-data");
    assert_eq!(file(4480, Some(4480)).unwrap_err().cause().name(), "overlap");
}

#[test]
fn blocks_of_another_size_are_refused_by_name() {
    let others = [(9, 8 * 40 * 8, "gguf-py"), (15, 8 * 296, "ik_llama.cpp"), (42, 16 * 34, "Prism")];
    for ((id, n_bytes, owner), is_last) in others.into_iter().flat_map(|other| [(other, false), (other, true)]) {
        let (ty, mut writer) = (TensorType::from_id(id).unwrap(), RawWriter::default());
        writer.raw_tensor("other", id, &[256, 8], None, vec![1; n_bytes]);
        if !is_last {
            writer.tensor("plain", TensorType::I8, &[1], &[5]).unwrap();
        }
        let file = Gguf::from_bytes(writer.to_bytes()).unwrap();
        let error = file.tensor("other").unwrap().to_vec::<f32>().unwrap_err();
        assert!(error.cause().name() == "other-geometry" && error.to_string().contains(owner), "{error}");
        assert!(file.warnings().iter().map(|warning| warning.kind).eq([WarningKind::OtherGeometry]));
        assert!(is_last || file.tensor("plain").unwrap().to_vec::<f32>().unwrap() == [5.0]);

        // Where padding makes both sizes fit, the id means what ggml says.
        for blocks in 1..40 {
            let (ne, data) = ([blocks * ty.block_len() as u64], vec![0; blocks as usize * ty.block_bytes()]);
            let mut writer = RawWriter::default();
            writer.tensor("a", ty, &ne, &data).unwrap().tensor("b", ty, &ne, &data).unwrap();
            assert_eq!(Gguf::from_bytes(writer.to_bytes()).unwrap().warnings(), []);
        }
    }
}

#[test]
fn a_cut_that_happens_to_fit_other_blocks_is_still_a_cut() {
    let mut writer = RawWriter::default();
    for name in ["a", "b"] {
        writer.tensor(name, TensorType::Q2_0, &[2048], &[0; 32 * 18]).unwrap();
    }
    let bytes = writer.to_bytes();
    assert_eq!(Gguf::from_slice(&bytes[..bytes.len() - 32]).unwrap_err().cause().name(), "truncated-data");
}

#[test]
fn a_header_can_be_read_from_any_prefix_that_holds_it() {
    let bytes = sound();
    let header_len = Gguf::from_slice(&bytes).unwrap().header_len().unwrap() as usize;
    for len in 0..bytes.len() {
        match Gguf::from_prefix(&bytes[..len]) {
            Err(error) => assert!(len < header_len && error.is_cut_short(), "{error}"),
            Ok(file) => assert!(file.tensor("second").unwrap().data().unwrap_err().is_cut_short()),
        }
    }
    assert!(!Gguf::from_prefix(b"GGUF\x09\0\0\0").unwrap_err().is_cut_short());
}

#[test]
fn an_array_past_the_limit_of_ggml_is_named() {
    for (len, kinds) in [(1u64 << 30, &[][..]), ((1 << 30) + 1, &[WarningKind::HugeValue])] {
        let array = [&(ValueType::U8 as u32).to_le_bytes()[..], &len.to_le_bytes()].concat();
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, RawWriter::default().raw_key("huge", ValueType::Array as u32, &array).to_bytes()).unwrap();
        file.as_file().set_len(len + 64).unwrap();
        assert_eq!(Vec::from_iter(Gguf::open(&file).unwrap().warnings().iter().map(|warning| warning.kind)), kinds);
    }
}
