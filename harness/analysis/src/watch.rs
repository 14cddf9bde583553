//! Noticing that an input changed while it was read.

use std::fs::Metadata;
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::time::SystemTime;

use gguf_exact::Model;

use crate::{Error, Result};

/// The state of some models' files. Files are mapped, so a write by another program shows through at once.
#[derive(Debug, Default)]
pub struct Watch(Vec<(PathBuf, Stamp)>);

#[derive(Debug, PartialEq)]
struct Stamp {
    /// Tells a file from one that has taken its name.
    identity: (u64, u64),
    len: u64,
    modified: Option<SystemTime>,
    /// Moves even if the writer puts `modified` back.
    touched: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        #[cfg(unix)]
        let (identity, touched) = {
            use std::os::unix::fs::MetadataExt;
            ((file.dev(), file.ino()), (file.ctime(), file.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (identity, touched) = Default::default();
        Self { identity, len: file.len(), modified: file.modified().ok(), touched }
    }
}

impl Watch {
    /// Watches nothing yet.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Also watches a model, from now on.
    pub fn add(&mut self, model: &Model) {
        self.0.extend(model.shards().iter().filter_map(|shard| {
            let stamp = Stamp::of(&shard.path()?.metadata().ok()?);
            // The length that was mapped, so that a change since opening shows too.
            Some((shard.path()?.to_owned(), Stamp { len: shard.bytes().len() as u64, ..stamp }))
        }));
    }

    /// Fails if a file has been written to. One that was deleted or replaced is still mapped, and whole.
    pub fn check(&self) -> Result<()> {
        let has_changed = |(path, old): &&(PathBuf, Stamp)| {
            path.metadata().map(|file| Stamp::of(&file)).is_ok_and(|new| new.identity == old.identity && new != *old)
        };
        self.0.iter().find(has_changed).map_or(Ok(()), |(path, _)| Err(Error::Changed(path.clone())))
    }

    /// Does a job on some models. If one changes meanwhile, that is the result, however the job ended.
    pub(crate) fn during<T>(models: &[&Model], job: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut watch = Self::new();
        models.iter().for_each(|model| watch.add(model));
        watch.check()?;
        // A header is checked only on opening, so one that changes can make a panic.
        let result = panic::catch_unwind(AssertUnwindSafe(job));
        watch.check()?;
        result.unwrap_or_else(|panic| panic::resume_unwind(panic))
    }
}
