//! Where results may be written, and writing them there.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use gguf_exact::{Gguf, Model, OutFile};
use same_file::{Handle, is_same_file};

use crate::{Error, Result};

/// A file that appears whole or not at all, and never in the place of an input.
pub struct Output<'a> {
    path: &'a Path,
    file: OutFile,
}

impl<'a> Output<'a> {
    pub(crate) fn create(path: &'a Path, replace: bool, inputs: &[&Model]) -> Result<Self> {
        let mut inputs = inputs.iter().flat_map(|model| model.shards()).filter_map(Gguf::path);
        if path.is_file() && inputs.any(|input| is_same_file(input, path).unwrap_or(false)) {
            return Err(refusal(path, "it is a file of the input"));
        }
        let file = if replace { OutFile::create(path) } else { OutFile::create_new(path) };
        Ok(Self { path, file: file.map_err(|cause| failure(path, cause))? })
    }

    /// Fails now, before any long work, if a report cannot go to `path`. It may replace an older report.
    pub fn report(path: &'a Path, inputs: &[&Model]) -> Result<Self> {
        let output = Self::create(path, true, inputs)?;
        check_reports(&[path]).map(|()| output)
    }

    /// Writes the whole file.
    pub fn write(self, contents: &str) -> Result<()> {
        self.write_at(0, contents.as_bytes())?;
        self.finish()
    }

    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes).map_err(|cause| failure(self.path, cause))
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.file.finish().map_err(|cause| failure(self.path, cause))
    }
}

/// Fails if a report would replace a model or other data, another of these reports, or the one on stdout.
pub fn check_reports(paths: &[&Path]) -> Result<()> {
    // Where a file would be made, or else where it is.
    let place = |path: &Path| {
        let path = path
            .canonicalize()
            .or_else(|_| path.read_link().map(|target| path.with_file_name(target)))
            .unwrap_or(path.into());
        Some(std::path::absolute(&path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    for (index, &path) in paths.iter().enumerate() {
        if place(path).is_some() && paths[..index].iter().any(|other| place(other) == place(path)) {
            return Err(refusal(path, "another report goes there"));
        }
        let Some(old) = path.is_file().then(|| File::open(path).ok()).flatten() else { continue };
        let mut start = Vec::new();
        (&old).take(4096).read_to_end(&mut start).map_err(|cause| failure(path, cause))?;
        let is_text = !start.contains(&0) && !str::from_utf8(&start).is_err_and(|error| error.error_len().is_some());
        if !is_text || path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gguf")) {
            return Err(refusal(path, "it holds a model or other data, not a report"));
        }
        if Handle::from_file(old).is_ok_and(|old| Handle::stdout().is_ok_and(|stdout| stdout == old)) {
            return Err(refusal(path, "stdout goes there"));
        }
    }
    Ok(())
}

pub(crate) fn refusal(path: &Path, why: &str) -> Error {
    failure(path, io::Error::other(why))
}

fn failure(path: &Path, cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::AlreadyExists => Error::Exists(path.into()),
        _ => Error::Write { path: path.into(), cause },
    }
}
