//! An open model.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use gguf_exact::Tensor;
use ggufcheck_analysis::inspect::Entry;
use ggufcheck_analysis::{open, validate};
use numpy::ndarray::ArrayView1;
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::error::exception;
use crate::pool::beside;
use crate::value::{Plain, text};

/// A shard, and an index in its table.
type Place = (usize, usize);
/// A tensor's name, `ne`, type, offset, size and place.
type Row<'py> = (Bound<'py, PyString>, Vec<u64>, String, u64, Option<u64>, Place);

#[pyclass(frozen, module = "gguf_exact._native")]
pub struct Model(gguf_exact::Model);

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

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        self.0.metadata().map(|(key, _)| text(py, key)).collect()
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

    fn data<'py>(this: &Bound<'py, Self>, place: Place) -> PyResult<Bound<'py, PyArray1<u8>>> {
        Self::lend(this, place, |tensor| tensor.data().map(Cow::Borrowed))
    }

    fn blocks<'py>(this: &Bound<'py, Self>, place: Place, start: u64, stop: u64) -> PyResult<Bound<'py, PyArray1<u8>>> {
        Self::lend(this, place, |tensor| tensor.blocks(start..stop))
    }

    fn warnings(&self, py: Python) -> Vec<String> {
        let found = py.detach(|| Vec::from_iter(self.0.shards().iter().map(|shard| shard.warnings())));
        let in_shard = |(path, warnings): (&Path, Vec<_>)| {
            Vec::from_iter(warnings.iter().map(|warning| format!("{}: {warning}", path.display())))
        };
        self.paths().into_iter().zip(found).flat_map(in_shard).collect()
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
    /// Some bytes of a tensor as a read-only array, which keeps the file mapped.
    #[expect(unsafe_code)]
    fn lend<'py>(
        this: &Bound<'py, Self>,
        (shard, index): Place,
        bytes: impl for<'a> FnOnce(Tensor<'a>) -> gguf_exact::Result<Cow<'a, [u8]>> + Send,
    ) -> PyResult<Bound<'py, PyArray1<u8>>> {
        let tensor = this.get().0.shards().get(shard).and_then(|file| file.tensor_at(index));
        let tensor = tensor.ok_or_else(|| PyIndexError::new_err((shard, index)))?;
        let array = match this.py().detach(|| bytes(tensor)).map_err(exception)? {
            Cow::Owned(swapped) => PyArray1::from_vec(this.py(), swapped),
            // SAFETY: the bytes are in a map that `this` owns and never changes, and the array holds on to `this`.
            Cow::Borrowed(mapped) => unsafe {
                PyArray1::borrow_from_array(&ArrayView1::from(mapped), this.clone().into_any())
            },
        };
        // numpy refuses to undo this, because the array's base is no writable buffer.
        array.try_readwrite()?.make_nonwriteable();
        Ok(array)
    }
}
