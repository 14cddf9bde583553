//! Comparing everything in two dumps but the values.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Debug};

use gguf_exact::TensorType;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value as Json;

use crate::dump::{Contents, Entry, TensorDump, Text};

/// How alike two dumps must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// They are of the same file.
    SameFile,
    /// The expected one is of a twin: its keys and tensors are here too, but maybe elsewhere and among others.
    Twin,
}

/// A part of a header, named as in a dump. A fault in one often brings faults in those after it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "they are the fields of a dump")]
pub enum Aspect {
    Tensors,
    Type,
    Ne,
    NBytes,
    Alignment,
    DataOffset,
    Offset,
    Nb,
    ModelTensors,
    Version,
    Metadata,
    KeyType,
    ItemType,
}

/// One thing in a header that differs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HeaderDifference {
    /// Which part.
    pub aspect: Aspect,
    /// The tensor that it is about, and that tensor's right type.
    pub tensor: Option<(Text, Option<TensorType>)>,
    /// Whether it is in a number that real models do not hold, such as an integer beyond 2^53.
    pub is_extreme: bool,
    message: String,
}

/// The optional parts of a header that were there to compare, and those that were not.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    /// Given.
    #[serde(skip)]
    pub reported: BTreeSet<Aspect>,
    /// Left out, somewhere.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub not_reported: BTreeSet<Aspect>,
}

/// What comparisons of headers found.
#[derive(Debug, Default)]
pub struct HeaderComparison {
    /// In the order of the header.
    pub differences: Vec<HeaderDifference>,
    /// What was compared.
    pub coverage: Coverage,
}

/// Compares the version, the layout, the metadata and the tensor table. Keys and tensors may come in any order.
pub fn compare_headers(expected: &Contents, actual: &Contents, scope: Scope) -> HeaderComparison {
    let mut found = HeaderComparison::default();
    if scope == Scope::SameFile {
        found.optional(About::File, Aspect::Version, expected.version, actual.version);
        found.optional(About::File, Aspect::Alignment, expected.alignment, actual.alignment);
        // Without tensors there is no data, and the references differ on where it would be.
        if !expected.tensors.is_empty() {
            found.optional(About::File, Aspect::DataOffset, expected.data_offset, actual.data_offset);
        }
        let [expected, actual] = [expected, actual].map(|contents| {
            contents.model_tensors.as_ref().map(|names| names.iter().map(|name| &name.0).sorted().collect_vec())
        });
        found.optional(About::File, Aspect::ModelTensors, expected, actual);
    }
    if let Some((expected, actual)) =
        found.given(Aspect::Metadata, expected.metadata.as_ref(), actual.metadata.as_ref())
    {
        found.metadata(expected, actual);
    }
    found.table(&expected.tensors, &actual.tensors, scope);
    found
}

#[derive(Clone, Copy)]
enum About<'a> {
    File,
    Key(&'a Entry),
    Tensor(&'a TensorDump),
}

fn without_trailing_ones(ne: &[u64]) -> &[u64] {
    &ne[..ne.iter().rposition(|&length| length != 1).map_or(0, |last| last + 1)]
}

impl HeaderComparison {
    fn add(&mut self, about: About, aspect: Aspect, what: fmt::Arguments) {
        let (message, tensor) = match about {
            About::File => (what.to_string(), None),
            About::Key(entry) => (format!("key {}: {what}", entry.key), None),
            About::Tensor(it) => (format!("tensor {}: {what}", it.name), Some((it.name.clone(), it.known_type()))),
        };
        self.differences.push(HeaderDifference { aspect, tensor, is_extreme: false, message });
    }

    fn required<T: PartialEq + Debug>(&mut self, about: About, aspect: Aspect, expected: T, actual: T) {
        if expected != actual {
            let [expected, actual] = [expected, actual].map(|value| format!("{value:?}"));
            self.add(about, aspect, format_args!("{aspect} is {actual:.200}, not {expected:.200}"));
        }
    }

    fn given<T>(&mut self, aspect: Aspect, expected: Option<T>, actual: Option<T>) -> Option<(T, T)> {
        let Coverage { reported, not_reported } = &mut self.coverage;
        let expected = expected?;
        (if actual.is_some() { reported } else { not_reported }).insert(aspect);
        Some((expected, actual?))
    }

    fn optional<T: PartialEq + Debug>(&mut self, about: About, aspect: Aspect, expected: Option<T>, actual: Option<T>) {
        if let Some((expected, actual)) = self.given(aspect, expected, actual) {
            self.required(about, aspect, expected, actual);
        }
    }

    fn metadata(&mut self, expected: &[Entry], actual: &[Entry]) {
        let mut by_key: HashMap<_, _> = actual.iter().map(|entry| (&entry.key, entry)).collect();
        for twice in actual.iter().duplicates_by(|entry| &entry.key) {
            self.add(About::Key(twice), Aspect::Metadata, format_args!("it is listed twice"));
        }
        for expected in expected {
            match by_key.remove(&expected.key) {
                Some(actual) => self.entry(expected, actual),
                None => self.add(About::Key(expected), Aspect::Metadata, format_args!("it is missing")),
            }
        }
        for extra in actual.iter().filter(|entry| by_key.contains_key(&entry.key)) {
            self.add(About::Key(extra), Aspect::Metadata, format_args!("it is not in the file"));
        }
    }

    fn entry(&mut self, expected: &Entry, actual: &Entry) {
        let about = About::Key(expected);
        self.optional(about, Aspect::KeyType, Some(&expected.ty), Some(&actual.ty).filter(|ty| !ty.is_empty()));
        let has_items = actual.value.as_array().is_none_or(|items| !items.is_empty());
        if has_items || actual.item_type.is_some() {
            self.optional(about, Aspect::ItemType, expected.item_type.as_ref(), actual.item_type.as_ref());
        }
        let actual = actual.typed_like(expected);
        match (&expected.value, &actual.value) {
            _ if expected.is_digest() => {
                let actual = actual.into_owned().digested().value;
                if actual != expected.value {
                    self.add(about, Aspect::Metadata, format_args!("its value does not have the recorded digest"));
                }
            }
            (Json::Array(right), Json::Array(given)) => {
                if right.len() != given.len() {
                    self.add(about, Aspect::Metadata, format_args!("length is {}, not {}", given.len(), right.len()));
                }
                let differing = right.iter().zip(given).enumerate().filter(|(_, (right, given))| right != given);
                // The first that matters, or else the first.
                if let Some((index, (right, given))) =
                    differing.min_by_key(|(_, (right, _))| is_extreme(expected, right))
                {
                    self.value(expected, &format!("item {index}"), right, given);
                }
            }
            (right, given) if right != given => self.value(expected, "value", right, given),
            _ => {}
        }
    }

    fn value(&mut self, entry: &Entry, what: &str, expected: &Json, actual: &Json) {
        // A byte order mark or a control character must be seen.
        let show = |json: &Json| json.as_str().map_or_else(|| json.to_string(), |text| format!("{text:?}"));
        let [right, given] = [expected, actual].map(show);
        self.add(About::Key(entry), Aspect::Metadata, format_args!("{what} is {given:.200}, not {right:.200}"));
        self.differences.last_mut().expect("one was just added").is_extreme = is_extreme(entry, expected);
    }

    fn table(&mut self, expected: &[TensorDump], actual: &[TensorDump], scope: Scope) {
        if scope == Scope::SameFile && expected.len() != actual.len() {
            let (right, given) = (expected.len(), actual.len());
            self.add(About::File, Aspect::Tensors, format_args!("the count of tensors is {given}, not {right}"));
        }
        let by_name: HashMap<_, _> = actual.iter().rev().map(|tensor| (&tensor.name, tensor)).collect();
        for twice in actual.iter().duplicates_by(|tensor| &tensor.name) {
            self.add(About::Tensor(twice), Aspect::Tensors, format_args!("it is listed twice"));
        }
        for expected in expected {
            match by_name.get(&expected.name) {
                Some(actual) => self.tensor(expected, actual, scope),
                None => self.add(About::Tensor(expected), Aspect::Tensors, format_args!("it is missing")),
            }
        }
    }

    fn tensor(&mut self, expected: &TensorDump, actual: &TensorDump, scope: Scope) {
        let about = About::Tensor(expected);
        let name = |it: &TensorDump| it.known_type().map_or_else(|| it.ty.to_ascii_uppercase(), |ty| ty.name().into());
        self.required(about, Aspect::Type, name(expected), name(actual));
        self.required(about, Aspect::Ne, without_trailing_ones(&expected.ne), without_trailing_ones(&actual.ne));
        self.optional(about, Aspect::NBytes, expected.n_bytes, actual.n_bytes);
        // Strides of the dimensions that are left out need not be given.
        let needed = without_trailing_ones(&expected.ne).len().max(1);
        let given = actual.nb.as_ref().map_or(0, Vec::len).max(needed);
        let strides = expected.nb.as_ref().map(|nb| &nb[..given.min(nb.len())]);
        self.optional(about, Aspect::Nb, strides, actual.nb.as_deref());
        if scope == Scope::SameFile {
            self.optional(about, Aspect::Offset, expected.offset, actual.offset);
        }
    }
}

/// Whether a value of a key is an integer that a double cannot hold, or a float that JSON cannot.
fn is_extreme(entry: &Entry, value: &Json) -> bool {
    let bits = || u64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok();
    let is_odd = |float: f64| !float.is_finite() || (float == 0.0 && float.is_sign_negative());
    match &**entry.item_type.as_ref().unwrap_or(&entry.ty) {
        "f32" => bits().is_some_and(|bits| is_odd(f32::from_bits(bits as u32).into())),
        "f64" => bits().is_some_and(|bits| is_odd(f64::from_bits(bits))),
        _ => value.as_f64().is_some_and(|integer| integer.abs() >= (1u64 << 53) as f64),
    }
}

impl HeaderDifference {
    /// Whether a tensor's values can hardly be right, given this.
    pub fn spoils(&self, tensor: &Text) -> bool {
        match &self.tensor {
            Some((name, _)) => name == tensor && self.aspect != Aspect::Nb,
            None => matches!(self.aspect, Aspect::Alignment | Aspect::DataOffset),
        }
    }
}

impl fmt::Display for HeaderDifference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl Serialize for HeaderDifference {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
