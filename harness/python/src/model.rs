//! An open model.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use gguf_exact::{Gguf, Tensor};
use ggufcheck_analysis::inspect::Entry;
use ggufcheck_analysis::{Weights, open, validate};
use numpy::PyArray1;
use numpy::ndarray::ArrayView1;
use pyo3::exceptions::PyIndexError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::error::exception;
use crate::pool::beside;
use crate::value::{Plain, text, type_name};

type Floats<'py> = Bound<'py, PyArray1<f32>>;

/// A shard, and an index in its table.
pub type Place = (usize, usize);
/// A tensor's name, `ne`, type, offset, size and place.
type Row<'py> = (Bound<'py, PyString>, Vec<u64>, String, u64, Option<u64>, Place);

#[pyclass(frozen, module = "gguf_exact._native")]
pub struct Model(pub gguf_exact::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| open(&path)).map(Self).map_err(exception)
    }

    fn paths(&self) -> Vec<&Path> {
        self.0.shards().iter().filter_map(|shard| shard.path()).collect()
    }

    fn data_offset(&self) -> u64 {
        self.0.shards()[0].data_offset()
    }

    fn key_types<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, PyString>, String)>> {
        self.0.metadata().map(|(key, value)| Ok((text(py, key)?, type_name(value)))).collect()
    }

    fn value(&self, index: usize) -> PyResult<Plain<'_>> {
        self.0.shards()[0].metadata_at(index).map(|(_, value)| Plain(value)).ok_or_else(|| PyIndexError::new_err(index))
    }

    fn table<'py>(&self, py: Python<'py>) -> PyResult<Vec<Row<'py>>> {
        let mut rows = Vec::new();
        for (shard, file) in self.0.shards().iter().enumerate() {
            for (index, tensor) in file.tensors().enumerate() {
                let Entry { ne, ty, n_bytes, .. } = Entry::of(tensor);
                rows.push((text(py, tensor.name())?, ne, ty, tensor.offset(), n_bytes, (shard, index)));
            }
        }
        Ok(rows)
    }

    #[expect(unsafe_code)]
    fn data<'py>(this: &Bound<'py, Self>, place: Place) -> PyResult<(Bound<'py, PyArray1<u8>>, bool)> {
        let tensor = this.get().tensor(place)?;
        let mapped = ArrayView1::from(tensor.data().map_err(exception)?);
        // SAFETY: the bytes are in a map that `this` owns and never changes, and the array holds on to `this`.
        let array = unsafe { PyArray1::borrow_from_array(&mapped, this.clone().into_any()) };
        // numpy refuses to undo this, because the array's base is no writable buffer. `make_nonwriteable` would take
        // a write borrow, which fails while another thread reads the same bytes.
        array.call_method1(intern!(this.py(), "setflags"), (false,))?;
        Ok((array, tensor.file().encoding().big_endian))
    }

    fn check_decodable(&self, place: Place) -> PyResult<()> {
        self.tensor(place)?.blocks(0..0).map(drop).map_err(exception)
    }

    fn weights<'py>(&self, py: Python<'py>, place: Place) -> PyResult<(Vec<u64>, Option<Floats<'py>>)> {
        let weights = Weights::of(&self.0, self.tensor(place)?);
        let scaled = py.detach(|| weights.scale.map(|_| weights.to_vec()).transpose()).map_err(exception)?;
        Ok((weights.ne, scaled.map(|values| PyArray1::from_vec(py, values))))
    }

    fn warnings(&self, py: Python) -> Vec<String> {
        let located = |(shard, warning): (&Gguf, _)| Some(format!("{}: {warning}", shard.path()?.display()));
        py.detach(|| self.0.warnings().filter_map(located).collect())
    }

    fn check(&self, py: Python) -> PyResult<String> {
        // Each step forward makes this thread look for Ctrl-C. It hangs up if there was one, which ends the job.
        let (step, steps) = mpsc::sync_channel(1);
        let progress = move |_| match step.try_send(()) {
            Err(mpsc::TrySendError::Disconnected(())) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let job = move || validate::check(&self.0, &[], &progress);
        let watch = || steps.into_iter().try_for_each(|()| Python::attach(|py| py.check_signals()));
        let report = py.detach(|| beside(job, watch))?.map_err(exception)?;
        Ok(serde_json::to_string(&report).expect("a report is plain data"))
    }
}

impl Model {
    pub fn tensor(&self, (shard, index): Place) -> PyResult<Tensor<'_>> {
        let tensor = self.0.shards().get(shard).and_then(|file| file.tensor_at(index));
        tensor.ok_or_else(|| PyIndexError::new_err((shard, index)))
    }
}
