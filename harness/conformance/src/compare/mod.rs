//! The one comparison. Values match when their bits are equal, except that any NaN matches any NaN. What differs
//! also gets a grade.

mod blocks;
mod grade;
mod header;
mod number;
mod values;

pub use blocks::{OtherBlocks, Weights};
pub(crate) use grade::LARGEST_F16;
pub use grade::{Arithmetic, Grade, Grading, Lane};
pub use header::{Aspect, Coverage, HeaderComparison, HeaderDifference, Scope, compare_headers};
pub use number::{Class, Dtype, Number};
pub use values::{Condition, Difference, Mismatch, Origin, Sample, compare_values};
