//! One pass over a header, which checks it and notes where each key and tensor is.

use std::collections::HashSet;

use bstr::BStr;

use super::cursor::{Cursor, Encoding};
use super::forks::{self, GEOMETRIES, Geometry};
use super::table::{LARGEST, TensorEntry};
use super::{ALIGNMENT_KEY, DEFAULT_ALIGNMENT, MAGIC, Value, ValueType};
use crate::escaped::quoted;
use crate::{Cause, Result};

pub(super) struct Header {
    pub encoding: Encoding,
    pub alignment: u64,
    /// Where each key starts. Reading one again costs less than keeping it.
    pub keys: Vec<usize>,
    /// Where each entry of the tensor table starts.
    pub tensors: Vec<usize>,
    /// Where the table ends, if it could be read that far.
    pub end: Option<usize>,
    /// The ids whose blocks, in this file, are not ggml's.
    geometries: Vec<&'static Geometry>,
}

impl Header {
    /// Reads the magic and the version. If these are wrong, nothing can be made of the file.
    pub fn start(file: &[u8]) -> Result<Self> {
        let magic = &file[..file.len().min(MAGIC.len())];
        if !MAGIC.starts_with(magic) {
            return Err(Cause::NotGguf(magic.into()).at(0));
        }
        let mut cursor = Cursor::new(file, 0, Encoding::default());
        cursor.take(MAGIC.len() as u64)?;
        // Nothing marks a big-endian file but that its version, a small number, is in the upper bytes.
        let stored = cursor.u32()?;
        let big_endian = stored & 0xFFFF == 0;
        let version = if big_endian { stored.swap_bytes() } else { stored };
        if !(1..=3).contains(&version) {
            return Err(Cause::UnknownVersion(version).at(MAGIC.len()));
        }
        let encoding = Encoding { version, big_endian };
        let (keys, tensors, geometries) = Default::default();
        Ok(Self { encoding, alignment: DEFAULT_ALIGNMENT, keys, tensors, end: None, geometries })
    }

    /// Reads the rest. After an error, the header holds all that came before the fault.
    pub fn finish(&mut self, file: &[u8]) -> Result<()> {
        let mut cursor = Cursor::new(file, MAGIC.len() + 4, self.encoding);
        let length = self.encoding.length_bytes();
        let mut at_tensor_count = cursor;
        cursor.length()?;
        let key_count = cursor.count("keys", length + 4 + 1)?;
        self.read_keys(&mut cursor, key_count)?;
        // Checked only now, so that the keys of a file that is cut short can still be read.
        let tensor_count = at_tensor_count.count("tensors", length + 4 + 4 + 8)?;
        self.read_table(&mut cursor, tensor_count, file)?;
        self.check_layout(file)
    }

    fn read_keys(&mut self, cursor: &mut Cursor, count: usize) -> Result<()> {
        let mut seen = HashSet::new();
        for _ in 0..count {
            let position = cursor.position();
            let key = cursor.string()?;
            let fault = if key.is_empty() {
                Err(Cause::EmptyKey.at(position))
            } else if key.contains(&0) {
                Err(Cause::NulInKey.at(position))
            } else if !seen.insert(key) {
                Err(Cause::DuplicateKey.at(position))
            } else {
                self.read_value(cursor, key)
            };
            fault.map_err(|error| error.in_key(key))?;
            self.keys.push(position);
        }
        Ok(())
    }

    fn read_value(&mut self, cursor: &mut Cursor, key: &BStr) -> Result<()> {
        let ty = ValueType::read(cursor)?;
        if key == ALIGNMENT_KEY {
            self.alignment = match Value::read(*cursor, ty)? {
                Value::U32(alignment) if alignment.is_power_of_two() => alignment.into(),
                Value::U32(alignment) => return Err(Cause::AlignmentValue(alignment).at(cursor.position())),
                _ => return Err(Cause::AlignmentType(ty).at(cursor.position())),
            };
        }
        ty.skip(cursor, 1, 0)
    }

    fn read_table(&mut self, cursor: &mut Cursor, count: usize, file: &[u8]) -> Result<()> {
        let (mut seen, mut has_reused_id) = (HashSet::new(), false);
        for _ in 0..count {
            let entry = TensorEntry::read(cursor)?;
            if !seen.insert(entry.name) {
                return Err(Cause::DuplicateTensor.at(entry.position).in_tensor(entry.name));
            }
            has_reused_id |= GEOMETRIES.iter().any(|geometry| geometry.id == entry.type_id);
            self.tensors.push(entry.position);
        }
        self.end = Some(cursor.position());
        if has_reused_id {
            let entries = self.tensors.iter().map(|&position| self.entry_at(file, position));
            let data_len = (file.len() as u64).saturating_sub(self.data_offset());
            self.geometries = forks::geometries_in(entries, data_len, self.alignment);
        }
        Ok(())
    }

    /// Checks that every tensor is aligned, apart from the others, and inside the file.
    fn check_layout(&self, file: &[u8]) -> Result<()> {
        let alignment = self.alignment;
        let mut extents = Vec::with_capacity(self.tensors.len());
        for &position in &self.tensors {
            let entry = self.entry_at(file, position);
            let offset = entry.offset;
            let start = self.data_offset().saturating_add(offset);
            // A tensor of an unknown type has at least a first byte.
            let end = start.saturating_add(entry.n_bytes.unwrap_or((!entry.ne.contains(&0)).into()));
            if end > LARGEST {
                return Err(entry.error(Cause::OffsetOverflow(offset)));
            }
            if !offset.is_multiple_of(alignment) {
                return Err(entry.error(Cause::UnalignedOffset { offset, alignment }));
            }
            if start < end {
                extents.push((start, end, position));
            }
        }
        extents.sort_unstable();
        if let Some(&[(.., first), (.., second)]) = extents.windows(2).find(|pair| pair[0].1 > pair[1].0) {
            let (first, second) = (self.entry_at(file, first), self.entry_at(file, second));
            return Err(second.error(Cause::Overlap(quoted(first.name))).with_type_id(first.type_id));
        }
        match extents.last() {
            Some(&(_, expected, last)) if expected > file.len() as u64 => {
                let cause = Cause::TruncatedData { missing: expected - file.len() as u64, expected };
                Err(cause.at(file.len()).with_type_id(self.entry_at(file, last).type_id))
            }
            _ => Ok(()),
        }
    }

    /// The blocks that this id has here, if they are not ggml's.
    pub fn other_geometry(&self, id: u32) -> Option<&'static Geometry> {
        self.geometries.iter().copied().find(|geometry| geometry.id == id)
    }

    pub fn data_offset(&self) -> u64 {
        self.end.map_or(0, |end| (end as u64).next_multiple_of(self.alignment))
    }

    /// The key that starts at one of [`Self::keys`], its type, and a cursor at its value.
    pub fn key_at<'a>(&self, file: &'a [u8], position: usize) -> (&'a BStr, ValueType, Cursor<'a>) {
        let mut cursor = Cursor::new(file, position, self.encoding);
        let key = cursor.string().expect("keys are checked on opening");
        (key, ValueType::read(&mut cursor).expect("types are checked on opening"), cursor)
    }

    /// The table entry that starts at one of [`Self::tensors`].
    pub fn entry_at<'a>(&self, file: &'a [u8], position: usize) -> TensorEntry<'a> {
        let mut cursor = Cursor::new(file, position, self.encoding);
        let entry = TensorEntry::read(&mut cursor).expect("the table is checked on opening");
        TensorEntry { n_bytes: entry.n_bytes.filter(|_| self.other_geometry(entry.type_id).is_none()), ..entry }
    }
}
