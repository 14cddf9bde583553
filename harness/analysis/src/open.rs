//! From the names that a user gives to a model and its tensors.

use std::path::Path;

use gguf_exact::{Cause, Model, Tensor};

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

/// The tensor of this name, or an error that suggests near names.
pub fn find_tensor<'a>(model: &'a Model, name: &[u8]) -> Result<Tensor<'a>> {
    model.tensor(name).ok_or_else(|| {
        let name = Text::new(name).to_string();
        Error::NoSuchTensor { path: path_of(model).into(), near: near_names(model, &name), name }
    })
}

fn near_names(model: &Model, wanted: &str) -> Vec<String> {
    let wanted = wanted.to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        strsim::normalized_levenshtein(&wanted, &name) + f64::from(name.contains(&wanted))
    };
    let names = model.tensors().map(|tensor| Text::new(tensor.name()).to_string());
    let mut near: Vec<_> = names.map(|name| (likeness(&name), name)).filter(|near| near.0 >= 0.5).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    near.into_iter().take(3).map(|(_, name)| name).collect()
}

/// The path of the first shard.
pub(crate) fn path_of(model: &Model) -> &Path {
    model.shards()[0].path().unwrap_or(Path::new(""))
}
