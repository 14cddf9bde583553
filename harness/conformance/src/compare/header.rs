//! Comparing everything in two dumps but the values.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Debug;

use serde_json::Value as Json;

use crate::dump::{Contents, Entry, TensorDump};

/// How alike two dumps must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// They are of the same file.
    SameFile,
    /// The expected one is of a twin: its keys and tensors are here too, but maybe elsewhere and among others.
    Twin,
}

/// What a comparison of headers found.
#[derive(Debug, Default)]
pub struct HeaderComparison {
    /// One line for each difference.
    pub differences: Vec<String>,
    /// The optional parts that the subject left out.
    pub not_reported: BTreeSet<&'static str>,
}

/// Compares the version, the layout, the metadata and the tensor table.
pub fn compare_headers(expected: &Contents, actual: &Contents, scope: Scope) -> HeaderComparison {
    let mut found = HeaderComparison::default();
    if scope == Scope::SameFile {
        found.optional("", "version", expected.version, actual.version);
        found.optional("", "alignment", expected.alignment, actual.alignment);
        // Without tensors there is no data, and the references differ on where it would be.
        if !expected.tensors.is_empty() {
            found.optional("", "data_offset", expected.data_offset, actual.data_offset);
        }
        found.optional(
            "",
            "model_tensors",
            expected.model_tensors.as_ref().map(names),
            actual.model_tensors.as_ref().map(names),
        );
    }
    match (&expected.metadata, &actual.metadata) {
        (Some(expected), Some(actual)) => found.metadata(expected, actual),
        (Some(_), None) => drop(found.not_reported.insert("metadata")),
        (None, _) => {}
    }
    found.table(&expected.tensors, &actual.tensors, scope);
    found
}

fn names<'a>(names: impl IntoIterator<Item = &'a crate::dump::Text>) -> Vec<&'a bstr::BString> {
    names.into_iter().map(|name| &name.0).collect()
}

fn without_trailing_ones(ne: &[u64]) -> &[u64] {
    &ne[..ne.iter().rposition(|&length| length != 1).map_or(0, |last| last + 1)]
}

impl HeaderComparison {
    fn required<T: PartialEq + Debug>(&mut self, place: &str, what: &str, expected: T, actual: T) {
        if expected != actual {
            let [expected, actual] = [expected, actual].map(|value| format!("{value:?}"));
            self.differences.push(format!("{place}{what} is {actual:.200}, not {expected:.200}"));
        }
    }

    fn optional<T: PartialEq + Debug>(
        &mut self,
        place: &str,
        what: &'static str,
        expected: Option<T>,
        actual: Option<T>,
    ) {
        match (expected, actual) {
            (Some(expected), Some(actual)) => self.required(place, what, expected, actual),
            (Some(_), None) => drop(self.not_reported.insert(what)),
            (None, _) => {}
        }
    }

    fn metadata(&mut self, expected: &[Entry], actual: &[Entry]) {
        let mut by_key: HashMap<_, _> = actual.iter().map(|entry| (&entry.key, entry)).collect();
        if by_key.len() < actual.len() {
            self.differences.push("a key is listed twice".into());
        }
        for expected in expected {
            match by_key.remove(&expected.key) {
                Some(actual) if expected.is_digest() => self.entry(expected, &actual.clone().digested()),
                Some(actual) => self.entry(expected, actual),
                None => self.differences.push(format!("key {} is missing", expected.key)),
            }
        }
        let extra = actual.iter().filter(|entry| by_key.contains_key(&entry.key));
        self.differences.extend(extra.map(|entry| format!("key {} is not in the file", entry.key)));
    }

    fn entry(&mut self, expected: &Entry, actual: &Entry) {
        let place = format!("key {}: ", expected.key);
        self.required(&place, "type", &expected.ty, &actual.ty);
        self.optional(&place, "item_type", expected.item_type.as_ref(), actual.item_type.as_ref());
        match (&expected.value, &actual.value) {
            (Json::Array(expected), Json::Array(actual)) => {
                self.required(&place, "length", expected.len(), actual.len());
                if let Some(index) = expected.iter().zip(actual).position(|(one, other)| one != other) {
                    self.required(&place, &format!("item {index}"), Shown(&expected[index]), Shown(&actual[index]));
                }
            }
            (expected, actual) => self.required(&place, "value", Shown(expected), Shown(actual)),
        }
    }

    fn table(&mut self, expected: &[TensorDump], actual: &[TensorDump], scope: Scope) {
        if scope == Scope::SameFile {
            self.required("", "the count of tensors", expected.len(), actual.len());
        }
        for (index, expected) in expected.iter().enumerate() {
            match scope.counterpart(expected, index, actual) {
                Some(actual) => self.tensor(expected, actual, scope),
                None => self.differences.push(format!("tensor {} is missing from place {index}", expected.name)),
            }
        }
    }

    fn tensor(&mut self, expected: &TensorDump, actual: &TensorDump, scope: Scope) {
        let place = format!("tensor {}: ", expected.name);
        self.required(&place, "type", expected.ty.to_ascii_uppercase(), actual.ty.to_ascii_uppercase());
        self.required(&place, "ne", without_trailing_ones(&expected.ne), without_trailing_ones(&actual.ne));
        self.optional(&place, "n_bytes", expected.n_bytes, actual.n_bytes);
        // Strides of the dimensions that are left out need not be given.
        let needed = without_trailing_ones(&expected.ne).len().max(1);
        let given = actual.nb.as_ref().map_or(0, Vec::len).max(needed);
        let strides = expected.nb.as_ref().map(|nb| &nb[..given.min(nb.len())]);
        self.optional(&place, "nb", strides, actual.nb.as_deref());
        if scope == Scope::SameFile {
            self.optional(&place, "offset", expected.offset, actual.offset);
        }
    }
}

impl Scope {
    /// The tensor of another dump that stands for the expected one at this index.
    pub fn counterpart<'a>(
        self,
        expected: &TensorDump,
        index: usize,
        actual: &'a [TensorDump],
    ) -> Option<&'a TensorDump> {
        let same_name = |tensor: &&TensorDump| tensor.name == expected.name;
        match self {
            Self::SameFile => actual.get(index).filter(same_name),
            Self::Twin => actual.iter().find(same_name),
        }
    }
}

/// A value for a message, where a byte order mark or a control character must be seen.
#[derive(PartialEq)]
struct Shown<'a>(&'a Json);

impl Debug for Shown<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.0 {
            Json::String(text) => text.fmt(f),
            other => write!(f, "{other}"),
        }
    }
}
