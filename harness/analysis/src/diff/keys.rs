//! The metadata that differs.

use std::collections::HashMap;

use gguf_exact::{Model, Value};
use serde::Serialize;

use crate::{Shown, Text};

/// These say how a model is cut into files, and nothing of the model.
const SPLIT_KEYS: [&str; 3] = ["split.no", "split.count", "split.tensors.count"];

/// A key that is missing on one side, or has another type or value.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct KeyDiff<'a> {
    pub key: Text<'a>,
    pub a: Option<Shown<'a>>,
    pub b: Option<Shown<'a>>,
    /// Where two arrays or strings part, which their shortened forms may hide.
    pub first_change: Option<ItemChange<'a>>,
}

/// The first item of an array that differs, or two strings from their first different byte on.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ItemChange<'a> {
    pub index: usize,
    pub a: Shown<'a>,
    pub b: Shown<'a>,
}

pub(super) fn compare<'a>(a: &'a Model, b: &'a Model) -> Vec<KeyDiff<'a>> {
    let mut in_b: HashMap<_, _> = b.metadata().collect();
    let mut pairs: Vec<_> = a.metadata().map(|(key, value)| (key, Some(value), in_b.remove(key))).collect();
    let only_in_b = b.metadata().filter(|(key, _)| in_b.contains_key(key));
    pairs.extend(only_in_b.map(|(key, value)| (key, None, Some(value))));
    pairs
        .into_iter()
        .filter(|(key, ..)| !SPLIT_KEYS.iter().any(|split| key == split))
        .filter(|&(_, a, b)| !a.zip(b).is_some_and(same))
        .map(|(key, a, b)| KeyDiff {
            key: Text::new(key),
            a: a.map(short),
            b: b.map(short),
            first_change: a.zip(b).and_then(first_change),
        })
        .collect()
}

fn short(value: Value) -> Shown {
    Shown::new(value, false)
}

/// Floats are compared by their bits, so that a NaN equals itself.
fn same(pair: (Value, Value)) -> bool {
    match pair {
        (Value::F32(a), Value::F32(b)) => a.to_bits() == b.to_bits(),
        (Value::F64(a), Value::F64(b)) => a.to_bits() == b.to_bits(),
        (Value::Array(a), Value::Array(b)) => {
            a.item_type() == b.item_type() && a.len() == b.len() && a.iter().zip(b.iter()).all(same)
        }
        (a, b) => a == b,
    }
}

fn first_change<'a>(pair: (Value<'a>, Value<'a>)) -> Option<ItemChange<'a>> {
    let (index, (a, b)) = match pair {
        (Value::Array(a), Value::Array(b)) => a.iter().zip(b.iter()).enumerate().find(|item| !same(item.1))?,
        (Value::String(a), Value::String(b)) if a.len().max(b.len()) > Shown::SHORT_BYTES => {
            let index = a.iter().zip(b.iter()).take_while(|(a, b)| a == b).count();
            (index, (Value::String(&a[index..]), Value::String(&b[index..])))
        }
        _ => return None,
    };
    Some(ItemChange { index, a: short(a), b: short(b) })
}

impl std::fmt::Display for ItemChange<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "they part at [{}]: {} -> {}", self.index, self.a, self.b)
    }
}
