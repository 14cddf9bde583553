//! From floats to blocks.

use std::path::PathBuf;

use gguf_exact::{Cause, quantize_parallel};
use ggufcheck_analysis::Imatrix;
use numpy::{PyArray1, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::decode::type_of;
use crate::error::exception;
use crate::value::text;

#[pyfunction]
pub fn can_quantize(type_id: u32) -> PyResult<bool> {
    Ok(type_of(type_id)?.can_quantize())
}

#[pyfunction]
pub fn quantize(
    py: Python,
    type_id: u32,
    values: PyReadonlyArray1<f32>,
    columns: usize,
    importance: Option<PyReadonlyArray1<f32>>,
    mut out: PyReadwriteArray1<u8>,
    first_row: usize,
) -> PyResult<()> {
    let (ty, values, out) = (type_of(type_id)?, values.as_slice()?, out.as_slice_mut()?);
    let importance = importance.as_ref().map(|importance| importance.as_slice()).transpose()?;
    py.detach(|| quantize_parallel(ty, values, columns, importance, out)).map_err(|error| {
        PyValueError::new_err(match *error.cause() {
            Cause::NotFinite { index, row, column, value } => {
                Cause::NotFinite { index: first_row * columns + index, row: first_row + row, column, value }.to_string()
            }
            Cause::ScaleOverflow { ty, row, column } => {
                Cause::ScaleOverflow { ty, row: first_row + row, column }.to_string()
            }
            _ => error.to_string(),
        })
    })
}

type Importances<'py> = (Bound<'py, PyString>, Bound<'py, PyArray1<f32>>);

#[pyfunction]
pub fn read_imatrix(py: Python<'_>, path: PathBuf) -> PyResult<Vec<Importances<'_>>> {
    let imatrix = py.detach(|| Imatrix::open(path)).map_err(exception)?;
    imatrix.iter().map(|(name, values)| Ok((text(py, name)?, PyArray1::from_slice(py, values)))).collect()
}
