//! The terms in which a number format is described.

mod field;
mod float;
mod tensor_type;

pub use field::{Field, Kind, Piece};
pub(crate) use field::{at, packed, planes};
pub use float::{Float, FloatClass};
pub(crate) use tensor_type::Format;
pub use tensor_type::TensorType;
