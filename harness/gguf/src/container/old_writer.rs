//! Writing GGUF files, sound or deliberately not.

use std::io::{self, Seek, SeekFrom, Write};

use super::table::byte_size;
use super::{ALIGNMENT_KEY, DEFAULT_ALIGNMENT, Encoding, MAGIC, Value};
use crate::{Cause, Result, TensorType};

/// Builds a GGUF file in memory. It writes what it is told, duplicate keys too, so that it can make bad files.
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
#[derive(Clone, Default)]
pub struct Writer {
    keys: Encoder,
    key_count: u64,
    alignment: Option<u64>,
    tensors: Vec<Entry>,
}

#[derive(Clone)]
struct Entry {
    /// The table entry up to its offset.
    encoded: Vec<u8>,
    offset: Option<u64>,
    data: Vec<u8>,
}

impl Writer {
    /// A writer for another version or byte order than the default, which is version 3, little-endian.
    pub fn new(encoding: Encoding) -> Self {
        Self { keys: Encoder { encoding, bytes: Vec::new() }, ..Self::default() }
    }

    /// Adds a key. A u32 `general.alignment` also sets the alignment of the data.
    pub fn key(&mut self, key: impl AsRef<[u8]>, value: Value) -> &mut Self {
        if let Value::U32(alignment) = value
            && alignment > 0
            && key.as_ref() == ALIGNMENT_KEY.as_bytes()
        {
            self.alignment = Some(alignment.into());
        }
        self.raw_key(key, value.ty() as u32, &[]).keys.value(value);
        self
    }

    /// Adds a key with any type id and any bytes for a value.
    pub fn raw_key(&mut self, key: impl AsRef<[u8]>, type_id: u32, value: &[u8]) -> &mut Self {
        self.key_count += 1;
        self.keys.string(key.as_ref());
        self.keys.number(type_id.to_le_bytes());
        self.keys.bytes.extend(value);
        self
    }

    /// Adds a tensor, from little-endian blocks that must fill its shape.
    pub fn tensor(&mut self, name: impl AsRef<[u8]>, ty: TensorType, ne: &[u64], blocks: &[u8]) -> Result<&mut Self> {
        if byte_size(ty.id(), ne)? != Some(blocks.len() as u64) {
            return Err(Cause::LengthMismatch { ty, bytes: blocks.len(), values: ne.iter().product() }.into());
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
        let mut entry = self.encoder();
        entry.string(name.as_ref());
        entry.number((ne.len() as u32).to_le_bytes());
        ne.iter().for_each(|&length| entry.length(length));
        entry.number(type_id.to_le_bytes());
        self.tensors.push(Entry { encoded: entry.bytes, offset, data });
        self
    }

    /// Writes the file to a new, empty `out`. Padding is skipped over, so a huge alignment gives a sparse file.
    pub fn write_to(&self, mut out: impl Write + Seek) -> io::Result<()> {
        let alignment = self.alignment.unwrap_or(DEFAULT_ALIGNMENT);
        let mut header = self.encoder();
        header.bytes.extend(MAGIC);
        header.number(header.encoding.version.to_le_bytes());
        header.length(self.tensors.len() as u64);
        header.length(self.key_count);
        header.bytes.extend(&self.keys.bytes);

        let (mut placed, mut data_end) = (Vec::new(), 0u64);
        for Entry { encoded, offset, data } in &self.tensors {
            let offset = offset.unwrap_or(data_end.next_multiple_of(alignment));
            header.bytes.extend(encoded);
            header.number(offset.to_le_bytes());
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

    /// The file's bytes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = io::Cursor::new(Vec::new());
        self.write_to(&mut bytes).expect("writing to memory cannot fail");
        bytes.into_inner()
    }

    fn encoder(&self) -> Encoder {
        Encoder { encoding: self.keys.encoding, bytes: Vec::new() }
    }
}

#[derive(Clone, Default)]
struct Encoder {
    encoding: Encoding,
    bytes: Vec<u8>,
}

impl Encoder {
    fn number<const N: usize>(&mut self, little_endian: [u8; N]) {
        self.bytes.extend(self.encoding.reorder(little_endian));
    }

    fn length(&mut self, length: u64) {
        match self.encoding.length_bytes() {
            4 => self.number(u32::try_from(length).expect("version 1 has 32-bit lengths").to_le_bytes()),
            _ => self.number(length.to_le_bytes()),
        }
    }

    fn string(&mut self, text: &[u8]) {
        self.length(text.len() as u64);
        self.bytes.extend(text);
    }

    fn value(&mut self, value: Value) {
        match value {
            Value::U8(number) => self.number(number.to_le_bytes()),
            Value::I8(number) => self.number(number.to_le_bytes()),
            Value::U16(number) => self.number(number.to_le_bytes()),
            Value::I16(number) => self.number(number.to_le_bytes()),
            Value::U32(number) => self.number(number.to_le_bytes()),
            Value::I32(number) => self.number(number.to_le_bytes()),
            Value::F32(number) => self.number(number.to_le_bytes()),
            Value::U64(number) => self.number(number.to_le_bytes()),
            Value::I64(number) => self.number(number.to_le_bytes()),
            Value::F64(number) => self.number(number.to_le_bytes()),
            Value::Bool(flag) => self.number([flag.into()]),
            Value::String(text) => self.string(text),
            Value::Array(array) => {
                self.number((array.item_type() as u32).to_le_bytes());
                self.length(array.len() as u64);
                array.iter().for_each(|item| self.value(item));
            }
        }
    }
}
