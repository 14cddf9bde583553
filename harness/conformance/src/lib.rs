//! Tests any GGUF implementation against answers recorded from pinned references.
//!
//! A [`Suite`] sets a [`Subject`] the tasks of the corpus, and one judge gives each trial an [`Outcome`]. To put that
//! in your own `cargo test`, give a test target `harness = false` and this `main`:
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
//!
//! The feature `full` adds what the `ggufcheck` command needs: programs as subjects, live references, recording,
//! and reports as JUnit XML and HTML.

pub mod compare;
pub mod dump;
mod files;
mod finding;
mod judge;
pub mod known;
mod libtest;
mod oracle;
mod outcome;
mod policy;
pub mod record;
#[cfg(feature = "full")]
pub mod recorder;
pub mod report;
mod run;
mod settle;
pub mod subject;
mod suite;
mod task;
#[cfg(feature = "full")]
pub mod vectors;
#[cfg(feature = "full")]
pub mod verify;
mod words;

pub use anyhow::{Error, Result};
pub use dump::{Dump, Precision};
pub use files::find_model;
pub use finding::{Cause, Finding, LaneMap};
pub use gguf_exact::{self, TensorType};
pub use ggufcheck_corpus::{Case, Task, Tier};
pub use ggufcheck_reference::Reference;
pub use known::Known;
pub use oracle::audit;
pub use outcome::{Failure, Grade, Outcome, Skip, Status};
pub use policy::{Policy, Verdict};
pub use report::Report;
pub use run::Run;
#[cfg(feature = "full")]
pub use subject::{Adapter, Worker};
pub use subject::{Dequantizer, Multiplier, OurGraph, Ours, Quantizer, Subject, interruption, write_our_dump};
pub use suite::Suite;
