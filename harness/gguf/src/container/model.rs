//! A model: one file, or the shards that `llama-gguf-split` makes of it.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use bstr::BStr;

use super::file::whole;
use super::split::{self, Split};
use super::{Gguf, Tensor, Value, Warning, oddities};
use crate::escaped::quoted;
use crate::{Cause, Error, Result};

/// A whole model, whether it is one file or a set of shards.
#[derive(Debug)]
pub struct Model {
    shards: Vec<Gguf>,
}

/// Opens the file that is to be this shard.
fn open_shard(wanted: Split, path: &Path) -> Result<(Gguf, Option<Error>)> {
    let Split { number, count } = wanted;
    let (shard, damage) = Gguf::open_partial(path).map_err(|error| match error.cause() {
        Cause::Io(io) if io.kind() == ErrorKind::NotFound => fault(path, Cause::MissingShard { number, count }),
        _ => error,
    })?;
    let found = Split::of(&shard);
    if damage.is_none() && found != Some(wanted) {
        let found = found.map_or("not a shard".into(), |split| split.to_string());
        return Err(fault(path, Cause::ForeignShard(format!("it should be {wanted}, but is {found}"))));
    }
    Ok((shard, damage))
}

fn fault(path: &Path, cause: Cause) -> Error {
    Error::from(cause).in_file(Some(path))
}

/// One file as a model by itself, even if it is a shard.
impl From<Gguf> for Model {
    fn from(file: Gguf) -> Self {
        Self { shards: vec![file] }
    }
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
        let Some(split) = Split::of(&file) else { return Ok((file.into(), faults)) };

        let (mut shards, mut place) = (Vec::new(), 0);
        for number in (1..=split.count).filter(|&number| number != split.number) {
            let wanted = Split { number, ..split };
            let sibling = split.sibling(path, wanted);
            let Ok(sibling) = sibling.map_err(|cause| faults.push(fault(path, cause))) else { break };
            match open_shard(wanted, &sibling) {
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
            faults.extend(model.check_tensors(split.count).err());
        }
        Ok((model, faults))
    }

    fn check_tensors(&self, count: u64) -> Result<()> {
        let mut seen = HashSet::new();
        if let Some(twice) = self.tensors().find(|tensor| !seen.insert(tensor.name())) {
            let reason = format!("an earlier shard also has its tensor {}", quoted(twice.name()));
            return Err(Error::from(Cause::ForeignShard(reason)).in_file(twice.file().path()));
        }
        let first = &self.shards[0];
        if let Some(tensors) = split::integer(first, split::TENSORS).filter(|&tensors| tensors != seen.len() as u64) {
            let held = seen.len();
            let reason =
                format!("it is shard 1 of {count} of a model with {tensors} tensors, but the shards hold {held}");
            return Err(Error::from(Cause::ForeignShard(reason)).in_file(first.path()));
        }
        Ok(())
    }

    /// The files, in order. There is at least one.
    pub fn shards(&self) -> &[Gguf] {
        &self.shards
    }

    /// What is odd about each shard, and about its place in the set. See [`Gguf::warnings`].
    pub fn warnings(&self) -> impl Iterator<Item = (&Gguf, Warning)> {
        self.shards.iter().flat_map(|shard| {
            let stale = oddities::stale_split_keys(&self.shards[0], shard);
            shard.warnings().into_iter().chain(stale).map(move |warning| (shard, warning))
        })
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
