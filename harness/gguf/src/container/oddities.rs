//! Going through a file for what deserves a [`Warning`].

use std::collections::BTreeMap;

use bstr::BStr;

use super::{GGML_DIMS, GGML_LENGTH, GGML_NAME_BYTES, Gguf, Value, ValueType, Warning, WarningKind, split};
use crate::escaped::quoted;

/// ggml's CPU back end asserts that a mapped buffer starts on a multiple of this.
const BUFFER_ALIGNMENT: u64 = 32;

#[derive(Default)]
struct Found(BTreeMap<WarningKind, Warning>);

/// A byte offset, and the key or tensor there.
type Place<'a> = (u64, Option<&'a BStr>);

impl Found {
    fn note(&mut self, applies: bool, kind: WarningKind, (offset, name): Place) {
        if applies {
            self.0.entry(kind).or_insert_with(|| Warning { kind, offset, item: name.map(quoted), count: 0 }).count += 1;
        }
    }

    /// Notes a key by its name. One that is missing has no place but the file's start.
    fn key(&mut self, file: &Gguf, key: &str, kind: WarningKind) {
        let index = file.metadata().position(|(name, _)| name == key);
        self.note(true, kind, (index.map_or(0, |index| file.header.keys[index] as u64), Some(key.into())));
    }

    fn text(&mut self, text: &[u8], place: Place) {
        self.note(text.len() > GGML_LENGTH, WarningKind::HugeValue, place);
        self.note(!text.is_ascii() && str::from_utf8(text).is_err(), WarningKind::InvalidUtf8, place);
        self.note(text.contains(&0), WarningKind::NulInText, place);
    }

    fn bools(&mut self, stored: &[u8], place: Place) {
        self.note(stored.iter().any(|&byte| byte > 1), WarningKind::OddBool, place);
    }

    fn value(&mut self, value: Value, place: Place) {
        match value {
            Value::String(text) => self.text(text, place),
            Value::Array(array) if array.len() > GGML_LENGTH => self.note(true, WarningKind::HugeValue, place),
            Value::Array(array) => match array.item_type() {
                ValueType::Bool => self.bools(&array.stored()[..array.len()], place),
                ValueType::String | ValueType::Array => array.iter().for_each(|item| self.value(item, place)),
                _ => {}
            },
            _ => {}
        }
    }

    fn metadata(&mut self, file: &Gguf) {
        for (&position, (key, value)) in file.header.keys.iter().zip(file.metadata()) {
            let place = (position as u64, Some(key));
            let nested = value.as_array().is_some_and(|array| array.item_type() == ValueType::Array);
            self.note(nested, WarningKind::NestedArray, place);
            self.note(key == super::ALIGNMENT_KEY && file.alignment() < 8, WarningKind::SmallAlignment, place);
            self.text(key, place);
            self.value(value, place);
            if let (_, ValueType::Bool, cursor) = file.header.key_at(file.bytes(), position) {
                self.bools(&cursor.rest()[..1], place);
            }
        }
    }

    fn table(&mut self, file: &Gguf) {
        for tensor in file.tensors() {
            let place = (tensor.entry.position as u64, Some(tensor.name()));
            self.text(tensor.name(), place);
            self.note(tensor.name().len() >= GGML_NAME_BYTES, WarningKind::LongTensorName, place);
            self.note(tensor.ne().len() > GGML_DIMS, WarningKind::ManyDimensions, place);
            let is_other = file.header.other_geometry(tensor.type_id()).is_some();
            self.note(is_other, WarningKind::OtherGeometry, place);
            self.note(tensor.n_bytes().is_none() && !is_other, WarningKind::UnknownType, place);
            self.note(tensor.fork().is_some(), WarningKind::ForkType, place);
        }
    }

    /// Checks the padding that starts at `end`, and gives where it stops.
    fn padding(&mut self, file: &Gguf, end: u64) -> u64 {
        // A huge alignment can put gigabytes of a sparse file here.
        const CHECKED: usize = 4096;
        let padded = end.next_multiple_of(file.alignment());
        let stored = file.bytes().get(end as usize..).unwrap_or_default();
        let mut padding = stored.iter().take(CHECKED.min((padded - end) as usize));
        self.note(padding.any(|&byte| byte != 0), WarningKind::NonzeroPadding, (end, None));
        padded
    }

    fn layout(&mut self, file: &Gguf, header_end: usize) {
        let mut expected = Some(self.padding(file, header_end as u64));
        let mut data_end = 0;
        for tensor in file.tensors() {
            let place = (tensor.entry.position as u64, Some(tensor.name()));
            self.note(expected.is_some_and(|offset| offset != tensor.offset()), WarningKind::ScatteredData, place);
            let is_unaligned = tensor.n_values() > 0 && !tensor.offset().is_multiple_of(BUFFER_ALIGNMENT);
            self.note(is_unaligned, WarningKind::UnalignedData, place);
            expected = tensor.n_bytes().map(|n_bytes| self.padding(file, tensor.offset() + n_bytes));
            data_end = data_end.max(tensor.n_bytes().map_or(0, |n_bytes| tensor.offset() + n_bytes));
        }
        let len = file.bytes().len() as u64;
        let only_padding_is_missing = (data_end..data_end.next_multiple_of(file.alignment())).contains(&len);
        self.note(only_padding_is_missing, WarningKind::MissingPadding, (len, None));
        let all_empty = file.tensors().len() > 0 && file.tensors().all(|tensor| tensor.n_values() == 0);
        self.note(all_empty && len < file.data_offset(), WarningKind::UnpaddedHeader, (len, None));
    }
}

impl Gguf {
    /// What is odd about the file, once for each kind. This reads every string, which opening does not.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut found = Found::default();
        let version = (super::MAGIC.len() as u64, None);
        found.note(self.encoding().version == 1, WarningKind::Version1, version);
        found.note(self.encoding().big_endian, WarningKind::BigEndian, version);
        found.metadata(self);
        found.table(self);
        if let Some(end) = self.header.end.filter(|_| self.layout_is_sound) {
            found.layout(self, end);
            split::unfit_keys(|key| self.get(key)).for_each(|key| found.key(self, key, WarningKind::SplitKey));
        }
        found.0.into_values().collect()
    }
}

/// The warning for a later shard whose counts are not those of the first.
pub(super) fn stale_split_keys(first: &Gguf, later: &Gguf) -> Option<Warning> {
    let mut found = Found::default();
    split::stale_keys(first, later).for_each(|key| found.key(later, key, WarningKind::StaleSplitKey));
    found.0.into_values().next()
}
