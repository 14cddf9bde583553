//! The GGUF container: a header, typed metadata, a table of tensors, and their data.

mod cursor;
mod file;
mod header;
mod model;
mod table;
mod tensor;
mod value;
mod warning;
mod writer;

pub use cursor::Encoding;
pub use file::Gguf;
pub use model::Model;
pub use tensor::Tensor;
pub use value::{Array, Value, ValueType};
pub use warning::{Warning, WarningKind};
pub use writer::Writer;

/// The most dimensions that a tensor may have. ggml stops at 4; published diffusion models have 5.
pub const MAX_DIMS: usize = 8;
/// The deepest that metadata arrays may be nested.
pub const MAX_NESTING: usize = 64;

const MAGIC: &[u8] = b"GGUF";
const ALIGNMENT_KEY: &str = "general.alignment";
const DEFAULT_ALIGNMENT: u64 = 32;
/// ggml's own limit on dimensions.
const GGML_DIMS: usize = 4;
