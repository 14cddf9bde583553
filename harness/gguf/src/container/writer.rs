//! Writing a file that ggml will load, a piece at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use bstr::{BStr, BString};

use super::table::byte_size;
use super::{ALIGNMENT_KEY, DEFAULT_ALIGNMENT, Encoder, Encoding, Gguf, Model, Tensor, Value, split};
use crate::{Cause, Error, LlamaCpp, OutFile, Result, TensorType, Warning, WarningKind};

/// About as much of a copied tensor as is in memory at once.
const PIECE: usize = 2 << 20;

/// The plan of a GGUF file. Tensor data that is copied or made on demand is not touched until the file is written,
/// and then only a piece at a time.
///
/// What ggml or llama.cpp's loader would refuse is an error on writing, before the first byte.
///
/// ```
/// use gguf_exact::{Gguf, TensorType, Writer};
///
/// let mut writer = Writer::default();
/// writer.key("general.name", "tiny".into());
/// writer.tensor("one", TensorType::F32, &[1], &1f32.to_le_bytes())?;
/// let file = Gguf::from_bytes(writer.to_bytes())?;
/// assert_eq!(file.tensor("one").unwrap().to_vec::<f32>()?, [1.0]);
/// # Ok::<(), gguf_exact::Error>(())
/// ```
#[derive(Default)]
pub struct Writer<'a> {
    encoding: Encoding,
    /// Each key's bytes with those of its value, unless it was removed.
    keys: Vec<Option<Cow<'a, [u8]>>>,
    places: HashMap<BString, usize>,
    alignment: Option<u64>,
    /// Vocabulary files end with their last value, and so do their copies.
    ends_unpadded: bool,
    allows_fork_types: bool,
    tensors: Vec<Entry<'a>>,
}

struct Entry<'a> {
    name: BString,
    ty: TensorType,
    ne: Vec<u64>,
    n_bytes: u64,
    data: Box<Data<'a>>,
}

type Data<'a> = dyn Fn(&mut dyn Write) -> Result<()> + Send + Sync + 'a;

impl<'a> Writer<'a> {
    /// Starts with a model's keys and tensors. If nothing is changed, a file as ggml or gguf-py writes it keeps every
    /// byte. Shards become one file, and a big-endian or version 1 file becomes one that ggml reads.
    pub fn copy_of(model: &'a Model) -> Result<Self> {
        let mut writer = Self::with_keys_of(model);
        model.tensors().try_for_each(|tensor| writer.copy_tensor(tensor).map(drop))?;
        Ok(writer)
    }

    /// Starts with a model's keys, but for those that tie its shards together, and no tensors.
    pub fn with_keys_of(model: &'a Model) -> Self {
        let (file, mut writer) = (&model.shards()[0], Self::default());
        let is_native = file.encoding().version > 1 && !file.encoding().big_endian;
        if is_native {
            writer.encoding = file.encoding();
        }
        for (index, (key, value)) in file.metadata().enumerate() {
            match file.key_bytes(index).filter(|_| is_native) {
                Some(stored) => writer.set(key, value, stored.into()),
                None => writer.key(key, value),
            };
        }
        if model.shards().len() > 1 {
            writer.remove_key(split::NUMBER).remove_key(split::COUNT).remove_key(split::TENSORS);
        }
        writer.ends_unpadded = file.header_len() == Some(file.bytes().len() as u64);
        writer
    }

    /// Sets a key. One that is already there keeps its place. `general.alignment` also aligns the data.
    ///
    /// llama.cpp wants each of its keys with one type, so mind the literal: `4096u32.into()`, not `4096.into()`.
    pub fn key(&mut self, key: impl AsRef<[u8]>, value: Value) -> &mut Self {
        let mut encoder = Encoder::new(self.encoding);
        encoder.key(key.as_ref(), value.ty() as u32);
        encoder.value(value);
        self.set(key.as_ref().into(), value, encoder.bytes.into())
    }

    fn set(&mut self, key: &BStr, value: Value, encoded: Cow<'a, [u8]>) -> &mut Self {
        if key == ALIGNMENT_KEY {
            self.alignment = value.as_u64().filter(|alignment| alignment.is_power_of_two());
        }
        match *self.places.entry(key.into()).or_insert(self.keys.len()) {
            place if place < self.keys.len() => self.keys[place] = Some(encoded),
            _ => self.keys.push(Some(encoded)),
        }
        self
    }

    /// Removes a key, if it is there.
    pub fn remove_key(&mut self, key: impl AsRef<[u8]>) -> &mut Self {
        let key = BStr::new(&key);
        if let Some(place) = self.places.remove(key) {
            self.keys[place] = None;
        }
        self.alignment = self.alignment.filter(|_| key != ALIGNMENT_KEY);
        self
    }

    /// Lets tensors have a [fork's type](TensorType::fork), although ggml will then not load the file.
    pub fn allow_fork_types(&mut self) -> &mut Self {
        self.allows_fork_types = true;
        self
    }

    /// Adds a tensor, with a copy of the little-endian blocks that fill its shape. `ne` has the row length first.
    pub fn tensor(&mut self, name: impl AsRef<[u8]>, ty: TensorType, ne: &[u64], blocks: &[u8]) -> Result<&mut Self> {
        let name = BStr::new(&name);
        check_size(name, size_of_tensor(name, ty, ne)?, blocks.len() as u64)?;
        let blocks = blocks.to_vec();
        self.tensor_with(name, ty, ne, move |out| Ok(out.write_all(&blocks)?))
    }

    /// Adds a tensor whose little-endian blocks `write` gives when their turn comes, in pieces of any size.
    pub fn tensor_with(
        &mut self,
        name: impl AsRef<[u8]>,
        ty: TensorType,
        ne: &[u64],
        write: impl Fn(&mut dyn Write) -> Result<()> + Send + Sync + 'a,
    ) -> Result<&mut Self> {
        let name = BStr::new(&name);
        let n_bytes = size_of_tensor(name, ty, ne)?;
        self.tensors.push(Entry { name: name.into(), ty, ne: ne.into(), n_bytes, data: Box::new(write) });
        Ok(self)
    }

    /// Adds a tensor of an open file, as it is.
    pub fn copy_tensor(&mut self, tensor: Tensor<'a>) -> Result<&mut Self> {
        self.copy_tensor_as(tensor.name(), tensor)
    }

    /// Adds a tensor of an open file under another name.
    pub fn copy_tensor_as(&mut self, name: impl AsRef<[u8]>, tensor: Tensor<'a>) -> Result<&mut Self> {
        // This fails now if the data is not all there, or cannot be swapped.
        tensor.blocks(0..0)?;
        let (ty, data, file) = (tensor.ty()?, tensor.data()?, tensor.file());
        self.tensor_with(name, ty, tensor.ne(), move |out| {
            for stored in data.chunks(PIECE.next_multiple_of(ty.block_bytes())) {
                let mut piece = Cow::Borrowed(stored);
                if file.encoding().big_endian {
                    ty.swap_byte_order(piece.to_mut())?;
                }
                out.write_all(&piece)?;
                file.bytes.release(stored);
            }
            Ok(())
        })
    }

    /// Writes the file, which appears whole or not at all, as an [`OutFile`] does. Except on Windows, it may replace
    /// the file that it copies from.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_watched(path, |_| Ok(()))
    }

    /// As [`Self::save`]. After each piece, `watch` is told the bytes written so far, and may end the job.
    pub fn save_watched(&self, path: impl AsRef<Path>, watch: impl FnMut(u64) -> io::Result<()>) -> Result<()> {
        let path = path.as_ref();
        let save = || {
            let mut file = OutFile::create(path)?;
            self.write(Counted { out: BufWriter::with_capacity(PIECE / 8, &mut file), len: 0, watch })?;
            if path.exists() {
                // The old file may be the only copy, so the new one must be on the disk before it goes.
                file.file().sync_data()?;
            }
            Ok(file.finish()?)
        };
        save().map_err(|error: Error| if error.path().is_some() { error } else { error.in_file(Some(path)) })
    }

    /// Writes the file to any stream.
    pub fn write_to(&self, out: impl Write) -> Result<()> {
        self.write(Counted { out, len: 0, watch: |_| Ok(()) })
    }

    /// The whole file in memory, for tests and other small files.
    ///
    /// # Panics
    ///
    /// If [`Self::write_to`] would give an error.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_to(&mut bytes).unwrap_or_else(|error| panic!("{error}"));
        bytes
    }

    fn write(&self, mut out: Counted<impl Write, impl FnMut(u64) -> io::Result<()>>) -> Result<()> {
        let alignment = self.alignment.unwrap_or(DEFAULT_ALIGNMENT);
        out.write_all(&self.header(alignment)?)?;
        if !(self.ends_unpadded && self.tensors.is_empty()) {
            out.pad(alignment)?;
        }
        for Entry { name, n_bytes, data, .. } in &self.tensors {
            let (name, start) = (BStr::new(name), out.len);
            data(&mut out).map_err(|error| if error.path().is_some() { error } else { error.in_tensor(name) })?;
            check_size(name, *n_bytes, out.len - start)?;
            out.pad(alignment)?;
        }
        Ok(out.flush()?)
    }

    /// The header, which our reader has gone through: it knows what ggml and llama.cpp refuse.
    fn header(&self, alignment: u64) -> Result<Vec<u8>> {
        let mut header = Encoder::new(self.encoding);
        header.preamble(self.tensors.len() as u64, self.places.len() as u64);
        self.keys.iter().flatten().for_each(|key| header.bytes.extend_from_slice(key));
        self.tensors.iter().fold(0u64, |offset, Entry { name, ty, ne, n_bytes, .. }| {
            header.tensor(name, ne, ty.id(), offset);
            offset.saturating_add(n_bytes.next_multiple_of(alignment))
        });
        let warnings = Gguf::from_prefix(&header.bytes).map_err(Error::without_offset)?.warnings();
        let is_refused = |warning: &Warning| match warning.kind {
            // The padding is still to come.
            WarningKind::UnpaddedHeader => false,
            WarningKind::ForkType => !self.allows_fork_types,
            kind => kind.llama_cpp() == LlamaCpp::Refuses,
        };
        match warnings.into_iter().find(is_refused) {
            Some(warning) => Err(Cause::WouldNotLoad(warning).into()),
            None => Ok(header.bytes),
        }
    }
}

impl std::fmt::Debug for Writer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Writer").field("keys", &self.places.len()).field("tensors", &self.tensors.len()).finish()
    }
}

fn size_of_tensor(name: &BStr, ty: TensorType, ne: &[u64]) -> Result<u64> {
    let size = byte_size(ty.id(), ne)
        .and_then(|size| size.ok_or_else(|| Cause::PartialBlock { ty, row: ne.first().copied().unwrap_or(1) }));
    size.map_err(|cause| Error::from(cause).in_tensor(name))
}

fn check_size(name: &BStr, expected: u64, given: u64) -> Result<()> {
    if given == expected { Ok(()) } else { Err(Error::from(Cause::DataSize { expected, given }).in_tensor(name)) }
}

struct Counted<W, F> {
    out: W,
    len: u64,
    watch: F,
}

impl<W: Write, F: FnMut(u64) -> io::Result<()>> Counted<W, F> {
    fn pad(&mut self, alignment: u64) -> io::Result<()> {
        io::copy(&mut io::repeat(0).take(self.len.next_multiple_of(alignment) - self.len), self).map(drop)
    }
}

impl<W: Write, F: FnMut(u64) -> io::Result<()>> Write for Counted<W, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write(&bytes[..bytes.len().min(2 * PIECE)])?;
        self.len += written as u64;
        // `write_all` would try again after an error of the kind `Interrupted`.
        (self.watch)(self.len).map_err(io::Error::other)?;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
