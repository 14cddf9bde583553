//! What is asked of a whole GGUF model: what is in it, whether it is sound, how it differs from another, and
//! its values in other formats.
//!
//! Every job follows shards, runs on all cores, and takes little memory however large a tensor is. Results do
//! not depend on the number of cores. They serialize to the JSON that the `ggufcheck` command prints.
//!
//! ```no_run
//! use ggufcheck_analysis::{SILENT, validate};
//!
//! let model = gguf_exact::Model::open("model.gguf")?;
//! for problem in validate::check(&model, &[], SILENT)?.problems {
//!     println!("{problem}");
//! }
//! # Ok::<(), ggufcheck_analysis::Error>(())
//! ```

pub mod diff;
mod error;
pub mod export;
mod imatrix;
pub mod inspect;
mod llama_cpp;
mod metadata;
mod open;
mod output;
mod problem;
mod recipe;
mod source;
mod squares;
pub mod statistics;
mod text;
pub mod validate;
mod watch;
mod weights;
mod work;

pub use error::{Error, Result};
pub use imatrix::Imatrix;
pub use metadata::Shown;
pub use open::{find_key, models_in, open, open_partial};
pub use output::{Output, check_reports};
pub use problem::{Problem, Severity};
pub use text::{Text, decimal, plural, significant};
pub use watch::Watch;
pub use weights::{View, Weights};
pub use work::{Progress, SILENT};
