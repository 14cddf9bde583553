//! A file that appears whole or not at all.

use std::fs::OpenOptions;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Mutex;

use gguf_exact::{Gguf, Model};
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// A temporary file beside its final place. Dropping it removes it.
pub struct OutFile<'a> {
    path: &'a Path,
    replace: bool,
    file: Mutex<NamedTempFile>,
}

impl<'a> OutFile<'a> {
    /// Fails at once if `path` is a file of the `inputs`, or exists and is not to be replaced.
    pub fn create(path: &'a Path, replace: bool, inputs: &[&Model]) -> Result<Self> {
        let refuse = |why| Err(failure(path, io::Error::other(why)));
        if path.exists() {
            let mut inputs = inputs.iter().flat_map(|model| model.shards()).filter_map(Gguf::path);
            if !path.is_file() {
                return refuse("it is not a regular file");
            } else if inputs.any(|input| same_file::is_same_file(input, path).unwrap_or(false)) {
                return refuse("it is a file of the input");
            }
        }
        if !replace && path.symlink_metadata().is_ok() {
            return Err(Error::Exists(path.into()));
        }
        // Opened here so that it gets the usual permissions, not a temporary file's.
        let open = |path: &Path| OpenOptions::new().write(true).create_new(true).open(path);
        let folder = path.parent().unwrap_or(Path::new(""));
        let file = tempfile::Builder::new().prefix(".ggufcheck-").suffix(".partial").make_in(folder, open);
        Ok(Self { path, replace, file: Mutex::new(file.map_err(|cause| failure(path, cause))?) })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut temporary = self.file.lock().expect("writing does not panic");
        let file = temporary.as_file_mut();
        let written = file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes));
        written.map_err(|cause| failure(self.path, cause))
    }

    /// Gives the file its name.
    pub fn finish(self) -> Result<()> {
        let file = self.file.into_inner().expect("writing does not panic");
        let renamed = if self.replace { file.persist(self.path) } else { file.persist_noclobber(self.path) };
        renamed.map(drop).map_err(|failed| match failed.error.kind() {
            ErrorKind::AlreadyExists => Error::Exists(self.path.into()),
            _ => failure(self.path, failed.error),
        })
    }
}

fn failure(path: &Path, cause: io::Error) -> Error {
    Error::Write { path: path.into(), cause }
}
