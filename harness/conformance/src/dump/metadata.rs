//! Metadata in JSON without loss, in one canonical form so that equal values are equal JSON.
//!
//! An integer is a number, a float is its bits in hex, and an array inside an array is its item type and then its
//! items. An adapter may also give an integer as a decimal string, and a float as a number.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail};
use bstr::BStr;
use gguf_exact::{Array, Value, ValueType};
use ggufcheck_reference::sha256;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::Text;

/// A key and its typed value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The key.
    pub key: Text,
    /// `u8`, `i8`, `u16`, `i16`, `u32`, `i32`, `u64`, `i64`, `f32`, `f64`, `bool`, `string` or `array`. It is
    /// empty if the reader keeps no types.
    #[serde(rename = "type", default)]
    pub ty: String,
    /// The type of an array's items. It may be left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_type: Option<String>,
    /// The value.
    pub value: Json,
}

impl Entry {
    /// An entry in canonical form.
    pub fn new(key: &BStr, value: Value) -> Self {
        let array = value.as_array();
        Self {
            key: key.into(),
            ty: value.ty().to_string(),
            item_type: array.map(|array| array.item_type().to_string()),
            value: array.map_or_else(|| encode(value), |array| items(array).collect()),
        }
    }

    pub(super) fn canonicalize(&mut self) -> Result<()> {
        self.ty.make_ascii_lowercase();
        self.item_type.iter_mut().for_each(|ty| ty.make_ascii_lowercase());
        if self.ty.is_empty() {
            return Ok(());
        }
        let result = match (value_type(&self.ty), &mut self.value, &self.item_type) {
            (Ok(ValueType::Array), Json::Array(_), None) => Ok(()),
            (Ok(ValueType::Array), Json::Array(items), Some(item_type)) => canonicalize_items(item_type, items),
            (Ok(ValueType::Array), ..) => Err(anyhow!("an array needs a list for a value")),
            (ty, value, _) => ty.and_then(|ty| canonicalize(ty, value)),
        };
        result.with_context(|| format!("key {}", self.key))
    }

    /// The entry in canonical form, with the types of `other` where it has none. A value that is not of those types
    /// stays as it is, and so differs.
    pub(crate) fn typed_like(&self, other: &Self) -> Cow<'_, Self> {
        if !self.ty.is_empty() && (self.item_type.is_some() || other.item_type.is_none()) {
            return Cow::Borrowed(self);
        }
        let mut typed = self.clone();
        typed.ty = if self.ty.is_empty() { other.ty.clone() } else { typed.ty };
        typed.item_type = typed.item_type.or(other.item_type.clone());
        if self.item_type.is_none() {
            type_inner_arrays(&mut typed.value, &other.value, 0);
        }
        _ = typed.canonicalize();
        Cow::Owned(typed)
    }

    /// Replaces an array, or a long string, by its digest.
    pub(crate) fn digested(mut self) -> Self {
        const LONG: usize = 200;
        let json = self.value.to_string();
        if self.value.is_array() || json.len() > LONG {
            self.value = json!({ "items": self.value.as_array().map(Vec::len), "sha256": sha256(json) });
        }
        self
    }

    pub(crate) fn is_digest(&self) -> bool {
        self.value.get("sha256").is_some()
    }
}

/// Puts the item type in front of each inner array that lacks it. `start` skips the outer one's own.
fn type_inner_arrays(given: &mut Json, like: &Json, start: usize) {
    let (Json::Array(given), Json::Array(like)) = (given, like) else { return };
    for (inner, like) in given.iter_mut().zip(like).skip(start) {
        if let (Json::Array(items), Json::Array(typed)) = (&mut *inner, like) {
            if items.len() + 1 == typed.len() {
                items.insert(0, typed[0].clone());
            }
            type_inner_arrays(inner, like, 1);
        }
    }
}

fn items(array: Array) -> impl Iterator<Item = Json> {
    array.iter().map(encode)
}

fn encode(value: Value) -> Json {
    match value {
        Value::F32(number) => format!("{:#010x}", if number.is_nan() { f32::NAN } else { number }.to_bits()).into(),
        Value::F64(number) => format!("{:#018x}", if number.is_nan() { f64::NAN } else { number }.to_bits()).into(),
        Value::Bool(flag) => flag.into(),
        Value::String(text) => json!(Text::from(text)),
        Value::Array(array) => [array.item_type().to_string().into()].into_iter().chain(items(array)).collect(),
        integer => json!(integer.as_integer()),
    }
}

fn value_type(name: &str) -> Result<ValueType> {
    name.to_ascii_lowercase()
        .parse()
        .map_err(|_| anyhow!("{name:?} is not a type of value, as \"u32\" or \"string\" is"))
}

fn canonicalize_items(item_type: &str, items: &mut [Json]) -> Result<()> {
    let ty = value_type(item_type)?;
    // The items behind a bad one must not look wrong too.
    items.iter_mut().map(|item| canonicalize(ty, item)).reduce(Result::and).unwrap_or(Ok(()))
}

fn canonicalize(ty: ValueType, json: &mut Json) -> Result<()> {
    let bits = json.as_str().and_then(|text| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok());
    let canonical = match ty {
        ValueType::Array => {
            let Some([Json::String(item_type), items @ ..]) = json.as_array_mut().map(Vec::as_mut_slice) else {
                bail!("an array inside an array is a list of its item type and then its items");
            };
            item_type.make_ascii_lowercase();
            return canonicalize_items(item_type, items);
        }
        ValueType::String if json.is_string() => return Ok(()),
        ValueType::String => Text::deserialize(&*json).ok().map(|text| json!(text)),
        ValueType::Bool => json.as_bool().map(Json::from),
        ValueType::F32 => {
            // A reader that keeps no types has only doubles, whose bits take 16 digits.
            let is_double = json.as_str().is_some_and(|text| text.len() == 18);
            let narrow = |bits| {
                if is_double { Some(f64::from_bits(bits) as f32) } else { bits.try_into().ok().map(f32::from_bits) }
            };
            let from_bits = bits.and_then(narrow);
            from_bits.or(json.as_f64().map(|number| number as f32)).map(|number| encode(Value::F32(number)))
        }
        ValueType::F64 => bits.map(f64::from_bits).or(json.as_f64()).map(|number| encode(Value::F64(number))),
        // A number that is not an integer is kept: it is a wrong value, not a broken dump.
        _ => json.as_str().map_or(json.as_number().cloned(), |text| text.parse().ok()).map(Json::Number),
    };
    *json = canonical.with_context(|| format!("{:.60} is not of type {ty}", json.to_string()))?;
    Ok(())
}
