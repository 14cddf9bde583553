//! ggml's context, strided tensors and compute graph, as a reference for checking.
//!
//! It is written to be read, not to be fast, and has only the operations whose bits are determined. What ggml
//! would abort on is an [`Error`].
//!
//! ```
//! use ggufcheck_graph::Context;
//!
//! let mut context = Context::new(1024);
//! let matrix = context.new_f32(&[3, 2], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let weights = context.new_f32(&[2], &[10.0, 100.0])?;
//! let transposed = context.transpose(matrix)?;
//! let columns = context.cont(transposed)?;
//! let product = context.mul(columns, weights)?;
//!
//! context.compute(&context.build_forward(&[product]))?;
//! assert_eq!(context[transposed].layout().nb(), [12, 4, 24, 24]);
//! assert_eq!(context.to_f32(product)?, [10.0, 400.0, 20.0, 500.0, 30.0, 600.0]);
//! # Ok::<(), ggufcheck_graph::Error>(())
//! ```

mod compute;
mod context;
mod error;
mod graph;
mod layout;
mod ops;
mod print;
mod tensor;

pub use context::Context;
pub use error::{Error, Result};
pub use gguf_exact::TensorType;
pub use graph::Graph;
pub use layout::{DIMS, Layout};
pub use tensor::{Op, Tensor, TensorId};
