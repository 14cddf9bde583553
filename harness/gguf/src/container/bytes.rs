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

    /// Gives back the pages of a mapped part that has been read, so that one pass over a file holds little of it.
    pub fn release(&self, part: &[u8]) {
        #[cfg(unix)]
        if let Self::Mapped(map) = self {
            // Reading a page also maps its neighbours, those that were given back among them.
            const NEIGHBOURS: usize = 2 << 20;
            let end = part.as_ptr_range().end.addr() - map.as_ptr().addr();
            let start = (end - part.len()).saturating_sub(NEIGHBOURS);
            // SAFETY: the map is a read-only view of a file, so a page that is read again has the same bytes.
            _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, end - start) };
        }
        #[cfg(not(unix))]
        let _ = part;
    }

    #[inline]
    pub fn get(&self) -> &[u8] {
        match self {
            Self::Mapped(map) => map,
            Self::InMemory(bytes) => (**bytes).as_ref(),
        }
    }
}
