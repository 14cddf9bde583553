//! Checking many files, and each set of shards once.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use gguf_exact::{Escaped, Gguf};
use serde::Serialize;

use super::{Options, Report, check_against};
use crate::{Error, Progress, Result, models_in, open_partial};

/// What became of one model.
#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Outcome {
    /// It is known whether it is sound.
    Checked(Report),
    /// Nothing can be said of it.
    NotChecked {
        /// Its path, escaped.
        file: String,
        /// Why, escaped.
        error: String,
    },
}

/// Files that are yet to be checked.
#[derive(Debug)]
pub struct Batch {
    paths: std::vec::IntoIter<PathBuf>,
    seen: HashSet<PathBuf>,
}

impl Batch {
    /// These files, and the [models in](models_in) these folders.
    pub fn new(paths: &[PathBuf]) -> Result<Self> {
        let files = paths.iter().map(|path| if path.is_dir() { models_in(path) } else { Ok(vec![path.clone()]) });
        Ok(Self { paths: files.collect::<Result<Vec<_>>>()?.concat().into_iter(), seen: HashSet::new() })
    }

    /// Checks the next model that is no part of an earlier one.
    pub fn check_next(&mut self, options: Options, progress: Progress) -> Option<Outcome> {
        let path = self.paths.find(|path| self.seen.insert(place(path)))?;
        let report = match open_partial(&path) {
            Ok((model, faults)) => {
                let files =
                    model.shards().iter().filter_map(Gguf::path).chain(faults.iter().filter_map(|fault| fault.path()));
                self.seen.extend(files.map(place));
                check_against(&model, &faults, options, progress)
            }
            Err(Error::BadFile(problem)) => Ok(Report::unopened(&path, *problem)),
            Err(error) => Err(error),
        };
        Some(report.map_or_else(
            |error| Outcome::NotChecked {
                file: Escaped::path(&path).to_string(),
                error: Escaped::new(&error.to_string()).to_string(),
            },
            Outcome::Checked,
        ))
    }
}

/// A file's name in its real folder. A link is not followed, since shards find each other by name.
fn place(path: &Path) -> PathBuf {
    let folder = || std::path::absolute(path).ok()?.parent()?.canonicalize().ok();
    folder().zip(path.file_name()).map_or_else(|| path.into(), |(folder, name)| folder.join(name))
}
