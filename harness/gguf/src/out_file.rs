//! A file that appears whole or not at all.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// A temporary file beside its final place, which it takes on [`finish`](Self::finish). Dropping it removes it.
///
/// ```
/// use std::io::Write;
///
/// let folder = tempfile::tempdir()?;
/// let path = folder.path().join("report.txt");
/// let mut out = gguf_exact::OutFile::create(&path)?;
/// out.write_all(b"whole")?;
/// assert!(!path.exists());
/// out.finish()?;
/// assert_eq!(std::fs::read(&path)?, b"whole");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
pub struct OutFile {
    file: NamedTempFile,
    place: PathBuf,
    replace: bool,
}

impl OutFile {
    /// Starts a file that may replace another. It keeps that one's mode, and goes where a symbolic link leads.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let permissions = match path.metadata() {
            Ok(old) if old.is_file() => Some(old.permissions()),
            Ok(_) => return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file")),
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Err(error) => return Err(error),
        };
        // Links that go round in a circle were an error above.
        let mut place = path.to_owned();
        while let Ok(target) = fs::read_link(&place) {
            place.pop();
            place.push(target);
        }
        let out = Self::beside(&place, true)?;
        permissions.into_iter().try_for_each(|permissions| out.file().set_permissions(permissions))?;
        Ok(out)
    }

    /// Starts a file that replaces nothing. If the name is taken, now or on finishing, the error is
    /// [`ErrorKind::AlreadyExists`].
    pub fn create_new(path: impl AsRef<Path>) -> io::Result<Self> {
        match path.as_ref().symlink_metadata() {
            Ok(_) => Err(io::Error::new(ErrorKind::AlreadyExists, "it already exists")),
            Err(_) => Self::beside(path.as_ref(), false),
        }
    }

    fn beside(place: &Path, replace: bool) -> io::Result<Self> {
        let place = std::path::absolute(place)?;
        // Opened here so that it gets the usual permissions, not a temporary file's.
        let open = |path: &Path| OpenOptions::new().read(true).write(true).create_new(true).open(path);
        let folder = place.parent().unwrap_or(&place);
        let file = tempfile::Builder::new().prefix(".ggufcheck-").suffix(".partial").make_in(folder, open)?;
        Ok(Self { file, place, replace })
    }

    /// The temporary file.
    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    /// Writes at a place of its own, so that many threads can write at once. Do not mix it with [`Write`].
    #[cfg(unix)]
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(self.file(), bytes, offset)
    }

    /// Writes at a place of its own, so that many threads can write at once. Do not mix it with [`Write`].
    #[cfg(windows)]
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            match std::os::windows::fs::FileExt::seek_write(self.file(), &bytes[done..], offset + done as u64)? {
                0 => return Err(ErrorKind::WriteZero.into()),
                written => done += written,
            }
        }
        Ok(())
    }

    /// Gives the file its name.
    pub fn finish(self) -> io::Result<()> {
        let Self { file, place, replace } = self;
        let renamed = if replace { file.persist(place) } else { file.persist_noclobber(place) };
        renamed.map(drop).map_err(|failed| failed.error)
    }
}

impl Write for OutFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file().flush()
    }
}
