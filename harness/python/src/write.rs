//! Writing a model.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;

use gguf_exact::Writer;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::decode::type_of;
use crate::error::exception;
use crate::model::{Model, Place};
use crate::value::{Text, with_value};

#[derive(FromPyObject)]
pub enum Data {
    Copied(Py<Model>, Place),
    /// A type id, `ne`, and a function that gives the bytes.
    Made(u32, Vec<u64>, Py<PyAny>),
}

#[pyfunction]
pub fn write(
    py: Python,
    path: PathBuf,
    source: Option<&Model>,
    removed: Vec<Text>,
    changes: Vec<(Text, String, Bound<PyAny>)>,
    tensors: Vec<(Text, Data)>,
    allow_fork_types: bool,
) -> PyResult<()> {
    // An exception waits here while the writer unwinds, and is then raised as it was.
    let raised = OnceLock::new();
    let keep = |error: PyErr| {
        raised.get_or_init(|| error);
        io::Error::other("an exception was raised")
    };

    let mut writer = source.map_or_else(Writer::default, |model| Writer::with_keys_of(&model.0));
    if allow_fork_types {
        writer.allow_fork_types();
    }
    removed.iter().for_each(|key| _ = writer.remove_key(key));
    for (key, ty, value) in &changes {
        with_value(key, ty, value, |value| _ = writer.key(key, value))?;
    }
    for (name, data) in &tensors {
        match data {
            Data::Copied(model, place) => writer.copy_tensor_as(name, model.get().tensor(*place)?),
            Data::Made(type_id, ne, make) => writer.tensor_with(name, type_of(*type_id)?, ne, move |out| {
                let written = Python::attach(|py| {
                    let array: PyReadonlyArray1<u8> = make.call0(py)?.extract(py)?;
                    Ok(out.write_all(array.as_slice()?))
                });
                Ok(written.map_err(keep)??)
            }),
        }
        .map_err(exception)?;
    }

    let mut next_look = 0;
    let look_for_signals = |written: u64| {
        if written >= next_look {
            next_look = written + (32 << 20);
            Python::attach(|py| py.check_signals()).map_err(keep)?;
        }
        Ok(())
    };
    let saved = py.detach(|| writer.save_watched(&path, look_for_signals));
    saved.map_err(|error| raised.get().map_or_else(|| exception(error), |raised| raised.clone_ref(py)))
}
