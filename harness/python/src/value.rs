//! Metadata as plain Python values.

use gguf_exact::Value;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

/// Bytes that are not UTF-8 become lone surrogates, as they do in file names, so nothing is lost.
pub fn text<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyString>> {
    PyString::from_bytes(py, bytes)
        .or_else(|_| PyString::from_encoded_object(&PyBytes::new(py, bytes), Some(c"utf-8"), Some(c"surrogateescape")))
}

pub struct Plain<'a>(pub Value<'a>);

impl<'py> IntoPyObject<'py> for Plain<'_> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self.0 {
            Value::String(bytes) => text(py, bytes).map(Bound::into_any),
            Value::Array(array) => PyList::new(py, array.iter().map(Plain)).map(Bound::into_any),
            Value::Bool(flag) => flag.into_bound_py_any(py),
            Value::F32(number) => number.into_bound_py_any(py),
            Value::F64(number) => number.into_bound_py_any(py),
            Value::U64(number) => number.into_bound_py_any(py),
            // The stable ABI has no quick way from an i128.
            integer => integer.as_integer().map(|number| number as i64).into_bound_py_any(py),
        }
    }
}
