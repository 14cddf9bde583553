//! From the names that a user gives to models and their parts.

use std::path::{Path, PathBuf};

use gguf_exact::{Cause, Escaped, Model, Value};
use walkdir::WalkDir;

use crate::problem::Part;
use crate::{Error, Result, Text};

/// Opens a whole model. A file of another format is named as what it is.
pub fn open(path: &Path) -> Result<Model> {
    Ok(Model::open(path)?)
}

/// Opens all that can be read of a model, and gives its faults. A shard that cannot be read is an error.
pub fn open_partial(path: &Path) -> Result<(Model, Vec<gguf_exact::Error>)> {
    let (model, mut faults) = Model::open_partial(path)?;
    match faults.iter().position(|fault| matches!(fault.cause(), Cause::Io(_))) {
        Some(unreadable) => Err(faults.swap_remove(unreadable).into()),
        None => Ok((model, faults)),
    }
}

/// The `.gguf` files in and under a folder, in order of name, and the first of any parts that are yet to be joined.
/// Hidden files and folders are left out. It is an error if there are none.
pub fn models_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.map_err(|error| Error::Request(Escaped::new(&error.to_string()).to_string()))?.into_path();
        let is_model = match Part::of(&path) {
            Some(part) => part.is_first && !part.whole.exists(),
            None => path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf")),
        };
        if is_model && !path.is_dir() {
            found.push(path);
        }
    }
    if found.is_empty() {
        Err(Error::Request(format!("{} holds no .gguf file", Escaped::path(folder))))
    } else {
        Ok(found)
    }
}

/// The value of a key, or an error that suggests near names.
pub fn find_key<'a>(model: &'a Model, name: &[u8]) -> Result<Value<'a>> {
    model.get(name).ok_or_else(|| not_found(model, "key", name, model.metadata().map(|(key, _)| &**key)))
}

pub(crate) fn no_such_tensor(model: &Model, name: &[u8]) -> Error {
    not_found(model, "tensor", name, model.tensors().map(|tensor| &**tensor.name()))
}

fn not_found<'a>(model: &Model, what: &'static str, name: &[u8], names: impl Iterator<Item = &'a [u8]>) -> Error {
    let name = Text::new(name).to_string();
    let wanted = name.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::normalized_levenshtein(&wanted, &name) + f64::from(name.contains(&wanted))
    };
    let names = names.map(|name| Text::new(name).to_string());
    let mut near: Vec<_> = names.map(|name| (likeness(&name), name)).filter(|near| near.0 >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near = near.into_iter().take(3).map(|(_, name)| name).collect();
    Error::NotFound { path: path_of(model).into(), what, name, near }
}

/// The path of the first shard.
pub(crate) fn path_of(model: &Model) -> &Path {
    model.shards()[0].path().unwrap_or(Path::new(""))
}
