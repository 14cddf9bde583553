//! Making GGUF files, sound or deliberately not.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use gguf_exact::{Cause, Encoder, Encoding, Result, TensorType, Value};

/// Builds a GGUF file in memory. It writes what it is told, duplicate keys too, so that it can make bad files.
#[derive(Clone, Default)]
pub struct RawWriter {
    keys: Encoder,
    key_count: u64,
    alignment: Option<u64>,
    tensors: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    name: Vec<u8>,
    ne: Vec<u64>,
    type_id: u32,
    offset: Option<u64>,
    data: Vec<u8>,
}

impl RawWriter {
    /// A writer for another version or byte order than the default, which is version 3, little-endian.
    pub fn new(encoding: Encoding) -> Self {
        Self { keys: Encoder::new(encoding), ..Self::default() }
    }

    /// Adds a key. A u32 `general.alignment` also sets the alignment of the data.
    pub fn key(&mut self, key: impl AsRef<[u8]>, value: Value) -> &mut Self {
        if let (b"general.alignment", Value::U32(alignment @ 1..)) = (key.as_ref(), value) {
            self.alignment = Some(alignment.into());
        }
        self.raw_key(key, value.ty() as u32, &[]).keys.value(value);
        self
    }

    /// Adds a key with any type id and any bytes for a value.
    pub fn raw_key(&mut self, key: impl AsRef<[u8]>, type_id: u32, value: &[u8]) -> &mut Self {
        self.key_count += 1;
        self.keys.key(key.as_ref(), type_id);
        self.keys.bytes.extend(value);
        self
    }

    /// Adds a tensor, from little-endian blocks that must fill its shape.
    pub fn tensor(&mut self, name: impl AsRef<[u8]>, ty: TensorType, ne: &[u64], blocks: &[u8]) -> Result<&mut Self> {
        let (&row, outer) = ne.split_first().unwrap_or((&1, &[]));
        let (expected, given) =
            (ty.row_bytes(row as usize) as u64 * outer.iter().product::<u64>(), blocks.len() as u64);
        if given != expected {
            return Err(Cause::DataSize { expected, given }.into());
        }
        let mut data = blocks.to_vec();
        if self.keys.encoding.big_endian {
            ty.swap_byte_order(&mut data)?;
        }
        Ok(self.raw_tensor(name, ty.id(), ne, None, data))
    }

    /// Adds a tensor unchecked, with its data at `offset` in the data section or else after all before it.
    pub fn raw_tensor(
        &mut self,
        name: impl AsRef<[u8]>,
        type_id: u32,
        ne: &[u64],
        offset: Option<u64>,
        data: Vec<u8>,
    ) -> &mut Self {
        self.tensors.push(Entry { name: name.as_ref().into(), ne: ne.into(), type_id, offset, data });
        self
    }

    /// Writes the file to a new, empty `out`. Padding is skipped over.
    pub fn write_to(&self, mut out: impl Write + Seek) -> io::Result<()> {
        let alignment = self.alignment.unwrap_or(32);
        let mut header = Encoder::new(self.keys.encoding);
        header.preamble(self.tensors.len() as u64, self.key_count);
        header.bytes.extend(&self.keys.bytes);

        let (mut placed, mut data_end) = (Vec::new(), 0u64);
        for Entry { name, ne, type_id, offset, data } in &self.tensors {
            let offset = offset.unwrap_or(data_end.next_multiple_of(alignment));
            header.tensor(name, ne, *type_id, offset);
            if !data.is_empty() {
                placed.push((offset, data));
                data_end = data_end.max(offset + data.len() as u64);
            }
        }
        let data_offset = (header.bytes.len() as u64).next_multiple_of(alignment);
        out.seek(SeekFrom::Start(data_offset + data_end.next_multiple_of(alignment) - 1))?;
        out.write_all(&[0])?;
        out.rewind()?;
        out.write_all(&header.bytes)?;
        for (offset, data) in placed {
            out.seek(SeekFrom::Start(data_offset + offset))?;
            out.write_all(data)?;
        }
        out.flush()
    }

    /// Writes a file whose padding takes no room on the disk, however huge its alignment.
    pub fn write_sparse(&self, path: &Path) -> io::Result<()> {
        let file = File::create(path)?;
        #[cfg(windows)]
        allow_holes(&file);
        self.write_to(file)
    }

    /// The file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = io::Cursor::new(Vec::new());
        self.write_to(&mut bytes).expect("writing to memory cannot fail");
        bytes.into_inner()
    }
}

/// Windows fills what is skipped with zeros unless it is asked not to. If it cannot oblige, the file is still right.
#[cfg(windows)]
#[expect(unsafe_code)]
fn allow_holes(file: &File) {
    use std::os::windows::io::AsRawHandle;
    use std::ptr::{null, null_mut};

    use windows_sys::Win32::System::IO::DeviceIoControl;
    use windows_sys::Win32::System::Ioctl::FSCTL_SET_SPARSE;

    // SAFETY: the handle is open, and this request takes no buffers.
    unsafe { DeviceIoControl(file.as_raw_handle(), FSCTL_SET_SPARSE, null(), 0, null_mut(), 0, &mut 0, null_mut()) };
}
