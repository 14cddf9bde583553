//! `gguf_exact._native`: the Rust libraries' calls, for the Python package beside this crate.
//!
//! `python/gguf_exact/_native.pyi` documents each of them. Arrays are flat here, and get their shapes there.

mod command;
mod corpus;
mod decode;
mod encode;
mod error;
mod model;
mod pool;
mod value;
mod write;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        command::command,
        corpus::{run_corpus, trials},
        decode::{decode, swap, types},
        encode::{can_quantize, quantize, read_imatrix},
        error::GgufError,
        model::Model,
        write::write,
    };
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
