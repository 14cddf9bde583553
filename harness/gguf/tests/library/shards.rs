//! A split model opens from any shard, and a shard that is missing or foreign is named.

use std::fs;
use std::path::PathBuf;

use gguf_exact::{Model, TensorType, Value, WarningKind};
use ggufcheck_corpus::RawWriter;
use tempfile::TempDir;

struct Set(TempDir);

impl Set {
    fn new() -> Self {
        let set = Self(TempDir::new().unwrap());
        [(1, "a"), (2, "b"), (3, "c")].into_iter().for_each(|(number, name)| set.write(number, number, 3, &[name]));
        set
    }

    fn path(&self, number: u16) -> PathBuf {
        self.0.path().join(format!("model-{number:05}-of-00003.gguf"))
    }

    /// Writes, in the place of shard `place`, a file that says it is shard `number` of `count`.
    fn write(&self, place: u16, number: u16, count: u16, tensors: &[&str]) {
        let mut writer = RawWriter::default();
        writer.key("split.no", Value::U16(number - 1)).key("split.count", Value::U16(count));
        writer.key("split.tensors.count", Value::I32(3));
        tensors.iter().for_each(|name| _ = writer.tensor(name, TensorType::I8, &[1], name.as_bytes()).unwrap());
        fs::write(self.path(place), writer.to_bytes()).unwrap();
    }

    fn write_keys(&self, place: u16, keys: &[(&str, Value)]) {
        let mut writer = RawWriter::default();
        keys.iter().for_each(|&(key, value)| _ = writer.key(key, value));
        fs::write(self.path(place), writer.tensor([place as u8], TensorType::I8, &[1], &[1]).unwrap().to_bytes())
            .unwrap();
    }

    /// Each warning's kind and key, which must not depend on the shard that is opened.
    fn warnings(&self) -> Vec<(WarningKind, String)> {
        let [first, second] = [1, 2].map(|number| {
            let model = Model::open(self.path(number)).unwrap();
            assert_eq!(model.shards().len(), 3);
            Vec::from_iter(model.warnings().map(|(_, it)| (it.kind, it.item.unwrap().replace('"', ""))))
        });
        assert_eq!(first, second);
        first
    }

    fn error(&self) -> String {
        Model::open(self.path(1)).unwrap_err().to_string()
    }
}

#[test]
fn any_shard_gives_the_whole_model_in_order() {
    let set = Set::new();
    for number in 1..=3 {
        let model = Model::open(set.path(number)).unwrap();
        assert!(model.tensors().map(|tensor| tensor.name()).eq(["a", "b", "c"]));
        assert_eq!(model.tensor("c").unwrap().data().unwrap(), b"c");
        assert_eq!((model.get("split.no"), model.metadata().len()), (Some(Value::U16(0)), 3));
    }
}

#[test]
fn a_missing_shard_is_named_and_the_others_can_be_read() {
    let set = Set::new();
    fs::remove_file(set.path(2)).unwrap();
    assert!(set.error().ends_with("model-00002-of-00003.gguf: shard 2 of 3 is missing"));
    let (model, faults) = Model::open_partial(set.path(3)).unwrap();
    assert!(faults.len() == 1 && model.tensors().map(|tensor| tensor.name()).eq(["a", "c"]));
}

#[test]
fn a_foreign_shard_is_named() {
    let set = Set::new();
    for (number, count, name) in [(3, 3, "b"), (1, 0, "b"), (2, 3, "a")] {
        set.write(2, number, count, &[name]);
        assert!(set.error().contains("model-00002-of-00003.gguf: this shard does not belong"), "{}", set.error());
    }
    set.write(2, 2, 3, &["b", "x"]);
    assert!(set.error().ends_with("shard 1 of 3 of a model with 3 tensors, but the shards hold 4"), "{}", set.error());
}

#[test]
fn a_renamed_shard_says_so_and_a_merged_model_stands_alone() {
    let set = Set::new();
    let renamed = set.0.path().join("model.gguf");
    fs::copy(set.path(1), &renamed).unwrap();
    assert_eq!(Model::open(renamed).unwrap_err().cause().name(), "renamed-shard");
    for count in [0, 1] {
        set.write(1, 1, count, &["a"]);
        assert_eq!(Model::open(set.path(1)).unwrap().shards().len(), 1);
    }
}

#[test]
fn a_later_shard_needs_only_its_number() {
    let set = Set::new();
    set.write_keys(2, &[("split.no", 1u16.into())]);
    assert_eq!(set.warnings(), []);
    set.write_keys(2, &[("split.no", 1u16.into()), ("split.count", 3u64.into()), ("split.tensors.count", 9u8.into())]);
    assert_eq!(set.warnings(), [(WarningKind::StaleSplitKey, "split.tensors.count".into())]);
    set.write_keys(2, &[("split.no", 1u32.into())]);
    assert_eq!(set.warnings(), [(WarningKind::SplitKey, "split.no".into())]);
    set.write_keys(2, &[("split.count", 3u16.into())]);
    assert!(set.error().ends_with("it should be shard 2 of 3, but is shard 1 of 3"), "{}", set.error());
}

#[test]
fn the_first_shard_needs_each_key_with_its_own_type() {
    let set = Set::new();
    let keys = [("split.no", 0u16.into()), ("split.count", 3u16.into()), ("split.tensors.count", 3i32.into())];
    for (index, (key, value)) in keys.into_iter().enumerate() {
        let mut spoilt = keys.to_vec();
        spoilt[index].1 = Value::U32(Value::as_u64(&value).unwrap() as u32);
        set.write_keys(1, &spoilt);
        assert_eq!(set.warnings(), [(WarningKind::SplitKey, key.into())]);
        if key != "split.count" {
            spoilt.remove(index);
            set.write_keys(1, &spoilt);
            assert_eq!(set.warnings(), [(WarningKind::SplitKey, key.into())]);
        }
    }
}
