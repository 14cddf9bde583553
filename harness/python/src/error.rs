//! The libraries' errors as Python's exceptions, with the same messages.

use std::io;

use gguf_exact::Cause;
use ggufcheck_analysis::Error;
use pyo3::PyErr;
use pyo3::exceptions::PyValueError;

pyo3::create_exception!(
    gguf_exact,
    GgufError,
    PyValueError,
    "A file is not sound GGUF, or a tensor cannot be decoded."
);

pub fn exception(error: impl Into<Error>) -> PyErr {
    let error = error.into();
    if let Error::Read(read) = &error
        && let Cause::Io(cause) = read.cause()
    {
        return io::Error::new(cause.kind(), error.to_string()).into();
    }
    GgufError::new_err(error.to_string())
}
