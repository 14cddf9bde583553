//! What is odd about a file that still has one clear meaning.

use std::collections::BTreeMap;
use std::fmt;

use bstr::BStr;

use super::{GGML_DIMS, GGML_LENGTH, GGML_NAME_BYTES, Gguf, Value, ValueType, split};
use crate::error::quoted;

/// ggml's CPU back end asserts that a mapped buffer starts on a multiple of this.
const BUFFER_ALIGNMENT: u64 = 32;

/// One kind of oddity, with the first place where it occurs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What is odd.
    pub kind: WarningKind,
    /// The byte of the file where it first occurs, or where that key or table entry starts.
    pub offset: u64,
    /// The key or tensor there, escaped for display.
    pub item: Option<String>,
    /// How many keys, tensors or places have it.
    pub count: u64,
}

/// A kind of oddity. `Display` gives its stable name, such as `big-endian`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "`meaning` documents each")]
pub enum WarningKind {
    #[strum(serialize = "version-1")]
    Version1,
    BigEndian,
    SmallAlignment,
    OddBool,
    #[strum(serialize = "invalid-utf8")]
    InvalidUtf8,
    NulInText,
    NestedArray,
    LongTensorName,
    ManyDimensions,
    UnknownType,
    ScatteredData,
    NonzeroPadding,
    MissingPadding,
    UnpaddedHeader,
    UnalignedData,
    HugeValue,
    OtherGeometry,
    SplitKey,
    StaleSplitKey,
    ForkType,
}

/// What llama.cpp does with a model that has some oddity. It maps the data itself, so it is not always ggml's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LlamaCpp {
    /// It does not mind.
    Loads,
    /// It aborts if it maps a run of tensors that starts with such a one, and loads them with mmap turned off.
    MayAbort,
    /// It does not load the model, or reads wrong numbers from it.
    Refuses,
}

impl WarningKind {
    /// What it means, whether ggml refuses it, and whether gguf-py does.
    const fn facts(self) -> (&'static str, bool, bool) {
        match self {
            Self::Version1 => ("the file is GGUF version 1", true, true),
            Self::BigEndian => ("the file is big-endian", true, false),
            Self::SmallAlignment => ("the alignment is less than the 8 that the spec demands", false, false),
            Self::OddBool => ("a bool is neither 0 nor 1, and is read as true", false, false),
            Self::InvalidUtf8 => ("text is not valid UTF-8", false, true),
            Self::NulInText => ("text holds a NUL byte, where ggml cuts it short", false, false),
            Self::NestedArray => ("an array holds arrays", true, false),
            Self::LongTensorName => ("a tensor's name has 64 bytes or more", true, false),
            Self::ManyDimensions => ("a tensor has more than 4 dimensions", true, false),
            Self::UnknownType => ("a tensor's type is unknown, so it cannot be decoded", true, true),
            Self::ScatteredData => ("tensor data has gaps, or is not in the order of the table", true, false),
            Self::NonzeroPadding => ("padding is not zero", false, false),
            Self::MissingPadding => ("the padding after the last tensor is missing", true, false),
            Self::UnpaddedHeader => ("the tensors are all empty, and the header's padding is missing", true, false),
            Self::UnalignedData => ("a tensor's data does not start on a multiple of 32 bytes", false, false),
            Self::HugeValue => ("a string or an array is longer than 2^30", true, false),
            Self::OtherGeometry => ("a tensor's blocks are not ggml's, so it cannot be decoded", true, false),
            Self::SplitKey => {
                ("a key that a shard needs is missing, or is not a u16 (an i32 for the tensors)", false, false)
            }
            Self::StaleSplitKey => ("a later shard's count is not the first shard's", false, false),
            Self::ForkType => ("a tensor's type is not ggml's but a fork's", true, true),
        }
    }

    /// What is odd, in words.
    pub const fn meaning(self) -> &'static str {
        self.facts().0
    }

    /// Whether ggml, on a little-endian CPU, refuses to load such a file.
    pub const fn ggml_refuses(self) -> bool {
        self.facts().1
    }

    /// Whether gguf-py fails to read such a file.
    pub const fn gguf_py_refuses(self) -> bool {
        self.facts().2
    }

    /// What llama.cpp does with such a model.
    pub const fn llama_cpp(self) -> LlamaCpp {
        match self {
            Self::MissingPadding => LlamaCpp::Loads,
            Self::UnalignedData => LlamaCpp::MayAbort,
            Self::SplitKey => LlamaCpp::Refuses,
            _ if self.ggml_refuses() => LlamaCpp::Refuses,
            _ => LlamaCpp::Loads,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, offset, item, count } = self;
        write!(f, "{kind}: {} (byte {offset}", kind.meaning())?;
        item.iter().try_for_each(|item| write!(f, ", {item}"))?;
        if *count > 1 {
            write!(f, ", and {} more", count - 1)?;
        }
        f.write_str(match (kind.ggml_refuses(), kind.gguf_py_refuses()) {
            (true, true) => "); ggml and gguf-py refuse this",
            (true, false) => "); ggml refuses this",
            (false, true) => "); gguf-py refuses this",
            (false, false) => "); neither ggml nor gguf-py refuses this",
        })?;
        f.write_str(match (kind.ggml_refuses(), kind.llama_cpp()) {
            (true, LlamaCpp::Loads) => ", but llama.cpp loads it",
            (false, LlamaCpp::Refuses) => ", but llama.cpp does",
            (_, LlamaCpp::MayAbort) => ", but llama.cpp may abort unless mmap is off",
            _ => "",
        })
    }
}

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

pub(super) fn find(file: &Gguf) -> Vec<Warning> {
    let mut found = Found::default();
    let version = (super::MAGIC.len() as u64, None);
    found.note(file.encoding().version == 1, WarningKind::Version1, version);
    found.note(file.encoding().big_endian, WarningKind::BigEndian, version);
    found.metadata(file);
    found.table(file);
    if let Some(end) = file.header.end.filter(|_| file.layout_is_sound) {
        found.layout(file, end);
        split::unfit_keys(|key| file.get(key)).for_each(|key| found.key(file, key, WarningKind::SplitKey));
    }
    found.0.into_values().collect()
}

/// The warning for a later shard whose counts are not those of the first.
pub(super) fn stale_split_keys(first: &Gguf, later: &Gguf) -> Option<Warning> {
    let mut found = Found::default();
    split::stale_keys(first, later).for_each(|key| found.key(later, key, WarningKind::StaleSplitKey));
    found.0.into_values().next()
}
