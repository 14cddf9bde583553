//! What a subject answers.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tempfile::TempDir;

use crate::dump::{Bytes, Contents, Dump, Precision};
use crate::{Failure, Skip, Status};

/// An answer or the lack of one, and what the subject printed meanwhile.
#[derive(Debug)]
pub struct Reply<T> {
    /// What it said.
    pub answer: Result<T, Lapse>,
    /// The first and the last that it printed.
    pub log: String,
}

/// Why there is no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lapse {
    /// It does not do this, for this reason.
    Unsupported(String),
    /// It tried, and reported this error.
    Error(String),
    /// It ended, or broke the protocol, in this way.
    Crashed(String),
    /// It took too long, in this way.
    TimedOut(String),
    /// It was not asked, after hanging on too many such requests.
    GivenUp,
}

/// A verdict on a file, whose values may be on disk.
#[derive(Debug)]
pub struct Opened {
    /// The verdict and the header.
    pub dump: Dump,
    /// Holds `0.bin` and so on. They are opened one at a time, since there can be more than a process may map.
    folder: Option<Arc<TempDir>>,
}

/// Numbers in the form of a dump.
#[derive(Debug)]
pub struct Values {
    /// Little-endian.
    pub data: Data,
    /// What they were computed into.
    pub precision: Precision,
}

/// Bytes that cost nothing until their size has been checked.
#[derive(Debug)]
pub struct Data(Store);

#[derive(Debug)]
enum Store {
    Memory(Bytes),
    /// The file comes first, so that it is closed before its folder is removed.
    Disk {
        file: File,
        len: u64,
        _folder: Arc<TempDir>,
    },
}

impl<T> Reply<T> {
    /// An answer with no log.
    pub fn of(answer: T) -> Self {
        Self { answer: Ok(answer), log: String::new() }
    }

    /// Changes the answer, which may turn out to be none.
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Result<U, Lapse>) -> Reply<U> {
        Reply { answer: self.answer.and_then(next), log: self.log }
    }
}

impl<T> From<Lapse> for Reply<T> {
    fn from(lapse: Lapse) -> Self {
        Self { answer: Err(lapse), log: String::new() }
    }
}

impl From<Lapse> for Status {
    fn from(lapse: Lapse) -> Self {
        match lapse {
            Lapse::Unsupported(reason) => Self::Unsupported(reason),
            Lapse::Error(message) => Self::Fail(Failure::Error(message)),
            Lapse::Crashed(how) => Self::Crash(how),
            Lapse::TimedOut(how) => Self::Timeout(how),
            Lapse::GivenUp => Self::Skipped(Skip::GivenUp),
        }
    }
}

impl From<Dump> for Opened {
    fn from(dump: Dump) -> Self {
        Self { dump, folder: None }
    }
}

impl Opened {
    /// A dump whose values are the numbered files of a folder.
    pub fn in_folder(dump: Dump, folder: Arc<TempDir>) -> Self {
        Self { dump, folder: Some(folder) }
    }

    /// The values of the tensor at this place in `header`, which is this dump's or an earlier one's of the same file.
    pub fn values(&self, header: &Contents, index: usize) -> Result<Values, Lapse> {
        let tensor = &header.tensors[index];
        let data = match &self.folder {
            Some(folder) => Data::open(folder, &format!("{index}.bin"))?,
            None => self.dump.contents().and_then(|own| own.tensors.get(index)?.values.clone()).map(Data::from),
        };
        let reason = || Lapse::Unsupported(tensor.unsupported.clone().unwrap_or("no values were given".into()));
        Ok(Values { data: data.ok_or_else(reason)?, precision: tensor.precision })
    }
}

impl From<Bytes> for Data {
    fn from(bytes: Bytes) -> Self {
        Self(Store::Memory(bytes))
    }
}

impl Data {
    /// A file of a folder, if it is there.
    pub(crate) fn open(folder: &Arc<TempDir>, name: &str) -> Result<Option<Self>, Lapse> {
        let open = |path: &Path| match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // Opening a pipe would wait for ever.
            Ok(metadata) if !metadata.is_file() => Err(io::Error::other("not a regular file")),
            found => {
                Ok(Some(Self(Store::Disk { len: found?.len(), file: File::open(path)?, _folder: folder.clone() })))
            }
        };
        open(&folder.path().join(name)).map_err(|error| Lapse::Crashed(format!("{name}: {error}")))
    }

    /// How many bytes there are.
    pub fn size(&self) -> u64 {
        match &self.0 {
            Store::Memory(bytes) => bytes.len() as u64,
            Store::Disk { len, .. } => *len,
        }
    }

    /// Some of them.
    pub fn get(&self, range: Range<u64>) -> Result<Bytes, Lapse> {
        let read = |mut file: &File| {
            let mut bytes = vec![0; (range.end - range.start) as usize];
            file.seek(SeekFrom::Start(range.start)).and_then(|_| file.read_exact(&mut bytes)).map(|()| bytes.into())
        };
        match &self.0 {
            Store::Memory(bytes) => Ok(bytes.slice(range.start as usize..range.end as usize)),
            Store::Disk { file, .. } => {
                read(file).map_err(|error| Lapse::Crashed(format!("its output changed: {error}")))
            }
        }
    }

    /// All of them.
    pub fn all(&self) -> Result<Bytes, Lapse> {
        self.get(0..self.size())
    }
}
