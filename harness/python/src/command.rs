//! The `ggufcheck` command, for those who have no Rust to build it.

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
pub fn command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| ggufcheck::run(arguments))
}
