//! A zero-copy GGUF reader, a streaming writer, and kernels for every ggml type that give the same bits as ggml.
//!
//! ```no_run
//! let model = gguf_exact::Model::open("model.gguf")?;
//! println!("{:?}", model.get("general.architecture"));
//! for tensor in model.tensors() {
//!     let values: Vec<f32> = tensor.to_vec()?;
//!     println!("{:?} {} {:?}: {:?}", tensor.name(), tensor.ty()?, tensor.ne(), values.first());
//! }
//! # Ok::<(), gguf_exact::Error>(())
//! ```
//!
//! [`Gguf`] is one file, [`Model`] is a file or a set of shards, and [`dequantize`] decodes bare blocks.

#[cfg(target_endian = "big")]
compile_error!("gguf-exact reads big-endian files, but runs only on little-endian CPUs");

mod container;
mod decode;
mod describe;
mod encode;
mod error;
mod escaped;
mod formats;
mod out_file;

pub use bstr::BStr;
pub use container::{
    Array, Encoder, Encoding, ForeignType, Geometry, Gguf, GgufRef, Items, LlamaCpp, MAX_DIMS, MAX_NESTING, Model,
    Tensor, Value, ValueType, Warning, WarningKind, Writer,
};
pub use decode::{
    Element, SimdLevel, dequantize, dequantize_as, dequantize_parallel, dequantize_rows_to_vec, dequantize_to_vec,
};
pub use describe::{Expr, Field, Float, FloatClass, Kind, Piece, Reading, Table, TensorType, Term};
pub use encode::{quantize, quantize_parallel};
pub use error::{Cause, Error, Result};
pub use escaped::Escaped;
pub use half::{bf16, f16};
pub use out_file::OutFile;
