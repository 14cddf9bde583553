//! The GGUF container: a header, typed metadata, a table of tensors, and their data.

mod bytes;
mod cursor;
mod encoder;
mod file;
mod foreign;
pub(crate) mod forks;
mod header;
mod model;
mod oddities;
mod split;
mod table;
mod tensor;
mod value;
mod warning;
mod writer;

pub use cursor::Encoding;
pub use encoder::Encoder;
pub use file::{Gguf, GgufRef};
pub use foreign::ForeignType;
pub use forks::Geometry;
pub use model::Model;
pub use tensor::Tensor;
pub use value::{Array, Items, Value, ValueType};
pub use warning::{LlamaCpp, Warning, WarningKind};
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
/// ggml keeps a tensor's name and its terminator in this many bytes.
const GGML_NAME_BYTES: usize = 64;
/// ggml's limit on the bytes of a string and the items of an array.
const GGML_LENGTH: usize = 1 << 30;
