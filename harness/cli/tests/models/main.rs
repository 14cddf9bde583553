//! `inspect`, `validate`, `diff` and `export`, run as a user runs them.
//!
//! Expected values are plain arithmetic, or come from the dumps recorded from the references.

mod converter;
mod damage;
mod diff;
mod export;
mod inspect;
mod original;
#[cfg(target_os = "linux")]
mod process;
mod publishing;
mod support;
mod validate;
mod weights;
