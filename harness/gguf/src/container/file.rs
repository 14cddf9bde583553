//! One GGUF file.

use std::marker::PhantomData;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use bstr::BStr;

use super::bytes::Bytes;
use super::header::Header;
use super::{Encoding, Value};
use crate::{Cause, Error, Result};

/// One GGUF file, checked on opening. Keys, values and tensors borrow from its bytes.
pub struct Gguf {
    pub(super) bytes: Bytes,
    path: Option<PathBuf>,
    pub(super) header: Header,
    /// False if damage leaves it open which bytes belong to which tensor.
    pub(super) layout_is_sound: bool,
    /// Table positions in order of name, sorted on the first look-up.
    pub(super) by_name: OnceLock<Vec<usize>>,
}

impl Gguf {
    /// Maps a file and checks its header. The file must not change while it is open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        whole(Self::open_partial(path)?)
    }

    /// Opens as much of a damaged file as can be read, and gives the first fault beside it.
    ///
    /// If only the data is cut short, the tensors before the cut can be decoded. It is an error if the file
    /// cannot be read at all or is not GGUF.
    pub fn open_partial(path: impl AsRef<Path>) -> Result<(Self, Option<Error>)> {
        let path = path.as_ref();
        let map = Bytes::map(path).map_err(|error| Error::from(error).in_file(Some(path)))?;
        Self::parse(map, Some(path))
    }

    /// Reads a file that is already in memory.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Self> {
        whole(Self::parse(Bytes::InMemory(Box::new(bytes)), None)?)
    }

    /// Reads a file from borrowed bytes, with no copy.
    pub fn from_slice(bytes: &[u8]) -> Result<GgufRef<'_>> {
        whole(GgufRef::parse(bytes)?)
    }

    /// Reads the header from the first bytes of a file. Tensors that are not within them have no data.
    ///
    /// If the header is not all there, the error [says so](Error::is_cut_short): try again with more.
    pub fn from_prefix(bytes: &[u8]) -> Result<GgufRef<'_>> {
        let (file, damage) = GgufRef::parse(bytes)?;
        let damage = damage.filter(|_| !file.layout_is_sound);
        whole((file, damage))
    }

    fn parse(bytes: Bytes, path: Option<&Path>) -> Result<(Self, Option<Error>)> {
        let file = bytes.get();
        let mut header = Header::start(file).map_err(|error| error.in_file(path))?;
        let damage = header.finish(file).err().map(|error| error.in_file(path));
        let layout_is_sound = matches!(damage.as_ref().map(Error::cause), None | Some(Cause::TruncatedData { .. }));
        let path = path.map(Path::to_owned);
        Ok((Self { bytes, path, header, layout_is_sound, by_name: OnceLock::new() }, damage))
    }

    /// Where the file was opened from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The whole file.
    pub fn bytes(&self) -> &[u8] {
        self.bytes.get()
    }

    /// The version and byte order.
    pub fn encoding(&self) -> Encoding {
        self.header.encoding
    }

    /// What tensor offsets are multiples of.
    pub fn alignment(&self) -> u64 {
        self.header.alignment
    }

    /// Where the tensor data starts; 0 if [`Self::open_partial`] could not reach the end of the header.
    pub fn data_offset(&self) -> u64 {
        self.header.data_offset()
    }

    /// Where the tensor table ends, before any padding; `None` if [`Self::open_partial`] could not read that far.
    pub fn header_len(&self) -> Option<u64> {
        self.header.end.map(|end| end as u64)
    }

    /// The keys and their values, in file order.
    pub fn metadata(&self) -> impl ExactSizeIterator<Item = (&BStr, Value<'_>)> {
        self.header.keys.iter().map(|&position| self.read_key(position))
    }

    /// The key and value at this index of [`Self::metadata`].
    pub fn metadata_at(&self, index: usize) -> Option<(&BStr, Value<'_>)> {
        self.header.keys.get(index).map(|&position| self.read_key(position))
    }

    /// The bytes of the key at this index and of its value, unless damage hides where they end.
    pub(super) fn key_bytes(&self, index: usize) -> Option<&[u8]> {
        let Header { keys, tensors, end, .. } = &self.header;
        let end = keys.get(index + 1).or(tensors.first()).or(end.as_ref())?;
        Some(&self.bytes()[keys[index]..*end])
    }

    fn read_key(&self, position: usize) -> (&BStr, Value<'_>) {
        let (key, ty, cursor) = self.header.key_at(self.bytes(), position);
        (key, Value::read(cursor, ty).expect("values are checked on opening"))
    }

    /// The value of a key, found by going through the keys.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value<'_>> {
        self.metadata().find(|(name, _)| *name == key.as_ref()).map(|(_, value)| value)
    }
}

impl std::fmt::Debug for Gguf {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Gguf").field("path", &self.path).finish_non_exhaustive()
    }
}

/// A [`Gguf`] that borrows its bytes.
#[derive(Debug)]
pub struct GgufRef<'a>(Gguf, PhantomData<&'a [u8]>);

impl<'a> GgufRef<'a> {
    #[expect(unsafe_code)]
    fn parse(bytes: &'a [u8]) -> Result<(Self, Option<Error>)> {
        // SAFETY: the file is only ever lent out, for no longer than `Self` lives, and an error owns its text.
        let (file, damage) = Gguf::parse(unsafe { Bytes::borrow(bytes) }, None)?;
        Ok((Self(file, PhantomData), damage))
    }
}

impl Deref for GgufRef<'_> {
    type Target = Gguf;

    fn deref(&self) -> &Gguf {
        &self.0
    }
}

/// Makes damage an error.
pub(super) fn whole<T>((opened, damage): (T, Option<Error>)) -> Result<T> {
    damage.map_or(Ok(opened), Err)
}
