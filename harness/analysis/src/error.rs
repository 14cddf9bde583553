//! Why a job was not done.

use std::io;
use std::path::PathBuf;

use gguf_exact::{Cause, Escaped};

use crate::Problem;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job was not done. Only [`Error::BadFile`] says anything against the model.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{0}")]
    BadFile(Box<Problem>),
    #[error(transparent)]
    Read(gguf_exact::Error),
    #[error("{}: no {what} is named \"{name}\"{}", Escaped::path(path), suggest(near))]
    NotFound { path: PathBuf, what: &'static str, name: String, near: Vec<String> },
    #[error("cannot write {}: {cause}", Escaped::path(path))]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} already exists", Escaped::path(.0))]
    Exists(PathBuf),
    #[error("{} changed while it was being read", Escaped::path(.0))]
    Changed(PathBuf),
    #[error("{0}")]
    Request(String),
    #[error("interrupted")]
    Interrupted,
}

fn suggest(near: &[String]) -> String {
    if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) }
}

impl From<gguf_exact::Error> for Error {
    fn from(error: gguf_exact::Error) -> Self {
        match error.cause() {
            Cause::Io(_) => Self::Read(error),
            _ => Self::BadFile(Box::new(Problem::from(&error))),
        }
    }
}
