//! A model: one file, or the shards that `llama-gguf-split` makes of it.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use bstr::BStr;

use super::file::whole;
use super::{Gguf, Tensor, Value};
use crate::error::quoted;
use crate::{Cause, Error, Result};

/// A whole model, whether it is one file or a set of shards.
#[derive(Debug)]
pub struct Model {
    shards: Vec<Gguf>,
}

/// What a shard says of its place in the set.
#[derive(Clone, Copy, PartialEq)]
struct Split {
    /// From 1, as in file names.
    number: u64,
    count: u64,
    tensors: Option<u64>,
}

impl Split {
    fn of(file: &Gguf) -> Option<Self> {
        let integer = |key| u64::try_from(file.get(key)?.as_integer()?).ok();
        // Merging leaves the keys behind, with a count of 0.
        let count = integer("split.count").filter(|&count| count > 1)?;
        let number = integer("split.no").unwrap_or(0).saturating_add(1);
        Some(Self { number, count, tensors: integer("split.tensors.count") })
    }

    fn suffix(self) -> String {
        format!("-{:05}-of-{:05}.gguf", self.number, self.count)
    }

    /// The path of the shard that is to be `other`, given the path of this one.
    fn sibling(self, path: &Path, other: Self) -> Result<PathBuf> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Self { number, count, .. } = self;
        match name.strip_suffix(&self.suffix()) {
            Some(stem) if number <= count => Ok(path.with_file_name(format!("{stem}{}", other.suffix()))),
            _ => Err(fault(path, Cause::RenamedShard { number, count, suffix: self.suffix() })),
        }
    }

    /// Opens the shard that is to be this one.
    fn open(self, path: &Path) -> Result<(Gguf, Option<Error>)> {
        let Self { number, count, .. } = self;
        let (shard, damage) = Gguf::open_partial(path).map_err(|error| match error.cause() {
            Cause::Io(io) if io.kind() == ErrorKind::NotFound => fault(path, Cause::MissingShard { number, count }),
            _ => error,
        })?;
        let found = Self::of(&shard);
        if damage.is_none() && found != Some(self) {
            let found = found.map_or("not a shard".into(), |split| split.to_string());
            return Err(fault(path, Cause::ForeignShard(format!("it should be {self}, but is {found}"))));
        }
        Ok((shard, damage))
    }
}

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "shard {} of {}", self.number, self.count)?;
        self.tensors.iter().try_for_each(|tensors| write!(f, " of a model with {tensors} tensors"))
    }
}

fn fault(path: &Path, cause: Cause) -> Error {
    Error::from(cause).in_file(Some(path))
}

impl Model {
    /// Opens a file and, if it is any shard of a split model, the other shards beside it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (model, faults) = Self::open_partial(path)?;
        whole((model, faults.into_iter().next()))
    }

    /// Opens all that can be read, and gives the faults beside it: at most one for each shard.
    /// See [`Gguf::open_partial`].
    pub fn open_partial(path: impl AsRef<Path>) -> Result<(Self, Vec<Error>)> {
        // A corrupt count must not send us looking for billions of files.
        const MOST_FAULTS: usize = 100;
        let path = path.as_ref();
        let (file, damage) = Gguf::open_partial(path)?;
        let mut faults = Vec::from_iter(damage);
        let Some(split) = Split::of(&file) else { return Ok((Self { shards: vec![file] }, faults)) };

        let (mut shards, mut place) = (Vec::new(), 0);
        for number in (1..=split.count).filter(|&number| number != split.number) {
            let wanted = Split { number, ..split };
            let Ok(sibling) = split.sibling(path, wanted).map_err(|error| faults.push(error)) else { break };
            match wanted.open(&sibling) {
                Ok((shard, damage)) => {
                    shards.push(shard);
                    place += usize::from(number < split.number);
                    faults.extend(damage);
                }
                Err(error) => faults.push(error),
            }
            if faults.len() >= MOST_FAULTS {
                break;
            }
        }
        shards.insert(place, file);
        let model = Self { shards };
        if faults.is_empty() {
            faults.extend(model.check_tensors(path, split).err());
        }
        Ok((model, faults))
    }

    fn check_tensors(&self, path: &Path, split: Split) -> Result<()> {
        let mut seen = HashSet::new();
        if let Some(twice) = self.tensors().find(|tensor| !seen.insert(tensor.name())) {
            let reason = format!("an earlier shard also has its tensor {}", quoted(twice.name()));
            return Err(Error::from(Cause::ForeignShard(reason)).in_file(twice.file().path()));
        }
        if split.tensors.is_some_and(|tensors| tensors != seen.len() as u64) {
            let reason = format!("it is {split}, but the shards hold {}", seen.len());
            return Err(fault(path, Cause::ForeignShard(reason)));
        }
        Ok(())
    }

    /// The files, in order. There is at least one.
    pub fn shards(&self) -> &[Gguf] {
        &self.shards
    }

    /// The keys and their values, which the first shard holds.
    pub fn metadata(&self) -> impl ExactSizeIterator<Item = (&BStr, Value<'_>)> {
        self.shards[0].metadata()
    }

    /// The value of a key.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value<'_>> {
        self.shards[0].get(key)
    }

    /// The tensors of all shards, in order.
    pub fn tensors(&self) -> impl Iterator<Item = Tensor<'_>> + Clone {
        self.shards.iter().flat_map(Gguf::tensors)
    }

    /// The tensor of this name, in whichever shard.
    pub fn tensor(&self, name: impl AsRef<[u8]>) -> Option<Tensor<'_>> {
        self.shards.iter().find_map(|shard| shard.tensor(&name))
    }
}
