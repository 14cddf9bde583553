//! Where a file's bytes are.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

pub(super) enum Bytes {
    Mapped(Mmap),
    InMemory(Box<dyn AsRef<[u8]> + Send + Sync>),
}

#[expect(unsafe_code)]
impl Bytes {
    pub fn map(path: &Path) -> io::Result<Self> {
        // Opening a pipe would block, and neither a pipe nor a folder can be mapped.
        if !path.metadata()?.is_file() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
        }
        // SAFETY: the map is only read, and `open` tells its callers that the file must not change meanwhile.
        unsafe { Mmap::map(&File::open(path)?) }.map(Self::Mapped)
    }

    /// # Safety
    ///
    /// The result must not be read once `bytes` are gone.
    pub unsafe fn borrow(bytes: &[u8]) -> Self {
        struct Lent(*const [u8]);
        // SAFETY: it stands for a `&[u8]`.
        unsafe impl Send for Lent {}
        // SAFETY: as above.
        unsafe impl Sync for Lent {}
        impl AsRef<[u8]> for Lent {
            fn as_ref(&self) -> &[u8] {
                // SAFETY: the caller of `borrow` keeps the bytes alive.
                unsafe { &*self.0 }
            }
        }
        Self::InMemory(Box::new(Lent(bytes)))
    }

    #[inline]
    pub fn get(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::InMemory(bytes) => (**bytes).as_ref(),
        }
    }
}
