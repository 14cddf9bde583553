//! The one comparison. Values match when their bits are equal, except that any NaN matches any NaN.

mod header;
mod number;
mod values;

pub use header::{HeaderComparison, Scope, compare_headers};
pub use number::{Class, Layout, Number};
pub use values::{Condition, Difference, Mismatch, Place, compare_values};
