//! From blocks to floats.

use gguf_exact::{Cause, Element, Kind, TensorType, dequantize_parallel, f16};
use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadwriteArray1};
use pyo3::prelude::*;

use crate::error::exception;

pub fn type_of(id: u32) -> PyResult<TensorType> {
    TensorType::from_id(id).ok_or_else(|| exception(gguf_exact::Error::from(Cause::UnknownTensorType(id))))
}

#[pyfunction]
pub fn types() -> Vec<(&'static str, u32, usize, usize, String, usize)> {
    let dtype = |ty: TensorType| match ty.fields()[0].kind {
        _ if ty.decodes_to_f32() => "f4".into(),
        Kind::Integer => format!("i{}", ty.block_bytes()),
        _ => format!("f{}", ty.block_bytes()),
    };
    let row =
        |&ty: &TensorType| (ty.name(), ty.id(), ty.block_len(), ty.block_bytes(), dtype(ty), ty.row_header_bytes());
    TensorType::ALL.iter().map(row).collect()
}

#[pyfunction]
pub fn swap(type_id: u32, mut blocks: PyReadwriteArray1<u8>) -> PyResult<()> {
    type_of(type_id)?.swap_byte_order(blocks.as_slice_mut()?).map_err(exception)
}

#[pyfunction]
pub fn decode(type_id: u32, blocks: PyReadonlyArray1<u8>, out: &Bound<PyAny>) -> PyResult<()> {
    let (ty, blocks) = (type_of(type_id)?, blocks.as_slice()?);
    match out.cast::<PyArray1<f32>>() {
        Ok(out) => fill(ty, blocks, out),
        Err(_) => fill(ty, blocks, out.cast::<PyArray1<f16>>()?),
    }
}

fn fill<T: Element + numpy::Element>(ty: TensorType, blocks: &[u8], out: &Bound<PyArray1<T>>) -> PyResult<()> {
    let mut borrowed = out.try_readwrite()?;
    let values = borrowed.as_slice_mut()?;
    out.py().detach(|| dequantize_parallel(ty, blocks, values)).map_err(exception)
}
