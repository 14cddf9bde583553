//! The keys and file names of a split model, read as llama.cpp reads them.
//!
//! The first shard speaks for the set. Of a later one, only its number counts.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Gguf, Value, ValueType};
use crate::Cause;

pub(super) const NUMBER: &str = "split.no";
pub(super) const COUNT: &str = "split.count";
pub(super) const TENSORS: &str = "split.tensors.count";

/// A shard's place in its set.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Split {
    /// From 1, as in file names.
    pub number: u64,
    pub count: u64,
}

pub(super) fn integer(file: &Gguf, key: &str) -> Option<u64> {
    file.get(key)?.as_u64()
}

impl Split {
    pub fn of(file: &Gguf) -> Option<Self> {
        let number = integer(file, NUMBER).unwrap_or(0).saturating_add(1);
        let named = file.path().filter(|_| number > 1).and_then(|path| {
            let count = path.file_stem()?.to_string_lossy().rsplit_once("-of-")?.1.parse().ok()?;
            Self { number, count }.stem(path).map(|_| count)
        });
        // Merging leaves the keys behind, with a count of 0.
        let count = named.or_else(|| integer(file, COUNT)).filter(|&count| count > 1)?;
        Some(Self { number, count })
    }

    fn suffix(self) -> String {
        format!("-{:05}-of-{:05}.gguf", self.number, self.count)
    }

    /// What the shards' names have in common, if the path names this one.
    fn stem(self, path: &Path) -> Option<String> {
        let name = path.file_name()?.to_string_lossy();
        name.strip_suffix(&self.suffix()).filter(|_| self.number <= self.count).map(str::to_owned)
    }

    /// The path of the shard that is to be `other`, given the path of this one.
    pub fn sibling(self, path: &Path, other: Self) -> Result<PathBuf, Cause> {
        let Self { number, count } = self;
        let stem = self.stem(path).ok_or_else(|| Cause::RenamedShard { number, count, suffix: self.suffix() })?;
        Ok(path.with_file_name(stem + &other.suffix()))
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "shard {} of {}", self.number, self.count)
    }
}

/// The keys that llama.cpp asks of a file, and that it lacks or has with another type.
pub(super) fn unfit_keys<'a>(get: impl Fn(&str) -> Option<Value<'a>>) -> impl Iterator<Item = &'static str> {
    let integer = |key| get(key).and_then(|value| value.as_u64()).unwrap_or(0);
    let (is_later, is_split) = (integer(NUMBER) > 0, integer(COUNT) > 1);
    let asked = [
        (NUMBER, ValueType::U16, is_split || (is_later && get(COUNT).is_none())),
        (COUNT, ValueType::U16, !is_later && get(COUNT).is_some()),
        (TENSORS, ValueType::I32, !is_later && is_split),
    ];
    let is_unfit = move |&(key, ty, is_asked): &_| is_asked && get(key).map(|value| value.ty()) != Some(ty);
    asked.into_iter().filter(is_unfit).map(|(key, ..)| key)
}

/// The counts that both shards have, and that differ.
pub(super) fn stale_keys(first: &Gguf, later: &Gguf) -> impl Iterator<Item = &'static str> {
    let differs = |key: &&str| integer(first, key).zip(integer(later, key)).is_some_and(|(one, other)| one != other);
    [COUNT, TENSORS].into_iter().filter(differs)
}
