//! Tests any GGUF reader and dequantizer against dumps recorded from ggml and gguf-py.
//!
//! A [`Subject`] turns a file into a [`Dump`]. A [`Suite`] runs it over the corpus, and compares each file's
//! header and each tensor with the references' dumps. To put that in your own `cargo test`, give a test target
//! `harness = false` and this `main`:
//!
//! ```no_run
//! use ggufcheck_conformance::{Dequantizer, Suite};
//!
//! # fn my_q8_0(_: &[u8]) -> Vec<f32> { Vec::new() }
//! fn main() -> std::process::ExitCode {
//!     let subject = Dequantizer::new("mine", |ty, blocks| match ty.name() {
//!         "Q8_0" => Some(my_q8_0(blocks)),
//!         _ => None,
//!     });
//!     Suite::of(subject).cargo_test()
//! }
//! ```

pub mod compare;
pub mod dump;
mod expect;
mod graph;
mod judge;
pub mod known;
mod libtest;
mod models;
mod outcome;
pub mod record;
pub mod report;
mod subject;
mod suite;
pub mod vectors;
pub mod verify;

pub use dump::Dump;
pub use gguf_exact::TensorType;
pub use graph::OurGraph;
pub use models::find_model;
pub use outcome::{Failure, Outcome, Status};
pub use subject::{Adapter, Dequantizer, Ours, Subject, interruption, write_our_dump};
pub use suite::Suite;
