//! The bytes of a header's parts.

use super::{Encoding, MAGIC, Value};

/// Appends the parts of a header to [`Self::bytes`], and checks nothing. To write a file, use a [`Writer`](crate::Writer).
///
/// # Panics
///
/// If a length does not fit in the 32 bits that version 1 has for it.
#[derive(Clone, Debug, Default)]
pub struct Encoder {
    /// How numbers are written.
    pub encoding: Encoding,
    /// What has been written.
    pub bytes: Vec<u8>,
}

impl Encoder {
    /// One that has written nothing.
    pub fn new(encoding: Encoding) -> Self {
        Self { encoding, bytes: Vec::new() }
    }

    /// The magic, the version and the counts.
    pub fn preamble(&mut self, tensors: u64, keys: u64) {
        self.bytes.extend(MAGIC);
        self.number(self.encoding.version.to_le_bytes());
        self.length(tensors);
        self.length(keys);
    }

    /// A key and the id of its type. The value comes next.
    pub fn key(&mut self, key: &[u8], type_id: u32) {
        self.string(key);
        self.number(type_id.to_le_bytes());
    }

    /// A value, without its type.
    pub fn value(&mut self, value: Value) {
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

    /// An entry of the tensor table.
    pub fn tensor(&mut self, name: &[u8], ne: &[u64], type_id: u32, offset: u64) {
        self.string(name);
        self.number((ne.len() as u32).to_le_bytes());
        ne.iter().for_each(|&length| self.length(length));
        self.number(type_id.to_le_bytes());
        self.number(offset.to_le_bytes());
    }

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
}
