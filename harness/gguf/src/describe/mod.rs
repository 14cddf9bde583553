//! The terms in which a number format is described.

mod check;
mod expression;
mod field;
mod float;
mod format;
mod formula;
mod rows;
mod table;
mod tensor_type;

pub use expression::{Expr, Reading, Term};
pub use field::{Field, Kind, Piece};
pub(crate) use field::{at, packed, planes};
pub use float::{Float, FloatClass};
pub(crate) use format::{BigEndian, Format};
pub use table::Table;
pub(crate) use table::codebook;
pub use tensor_type::TensorType;
