//! Metadata values as text and as JSON.

use std::fmt;

use gguf_exact::{Escaped, Value};
use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::Text;

/// A metadata value to show, whole or shortened.
///
/// It serializes as its `type` and `value`; an array also has its true `length`. Strings are never cut there.
#[derive(Clone, Copy, Debug)]
pub struct Shown<'a> {
    value: Value<'a>,
    most_items: usize,
}

const SHORT_ITEMS: usize = 6;
/// Bytes of a string that take the room of one item.
const ITEM_BYTES: usize = 12;

impl<'a> Shown<'a> {
    /// The longest string that is never shortened.
    pub(crate) const SHORT_BYTES: usize = SHORT_ITEMS * ITEM_BYTES;

    /// Shows only the start of long arrays and strings, unless `whole`.
    pub fn new(value: Value<'a>, whole: bool) -> Self {
        Self { value, most_items: if whole { usize::MAX } else { SHORT_ITEMS } }
    }

    /// The type, such as `u32` or `string[50257]`.
    pub fn type_name(&self) -> String {
        match self.value {
            Value::Array(array) => format!("{}[{}]", array.item_type(), array.len()),
            value => value.ty().to_string(),
        }
    }

    /// The type and then the value.
    pub fn with_type(&self) -> String {
        format!("{} {self}", self.type_name())
    }

    /// What serializes as the value alone.
    pub fn bare(self) -> impl Serialize {
        Bare(self)
    }

    fn items(self) -> impl Iterator<Item = Self> {
        // Fewer at each depth, or nested arrays would multiply the length.
        let most_items = if self.most_items == usize::MAX { usize::MAX } else { self.most_items / 2 };
        let items = self.value.as_array().into_iter().flat_map(|array| array.iter());
        items.take(self.most_items).map(move |value| Self { value, most_items })
    }
}

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.value {
            Value::String(text) => Escaped::new(text).cut(self.most_items.saturating_mul(ITEM_BYTES)).quoted().fmt(f),
            Value::Array(array) => {
                let mut separator = "";
                f.write_str("[")?;
                for item in self.items() {
                    write!(f, "{}{item}", std::mem::replace(&mut separator, ", "))?;
                }
                if array.len() > self.most_items { write!(f, "{separator}...]") } else { f.write_str("]") }
            }
            Value::Bool(flag) => write!(f, "{flag}"),
            Value::F32(number) => write!(f, "{number:?}"),
            Value::F64(number) => write!(f, "{number:?}"),
            integer => write!(f, "{}", integer.as_integer().unwrap_or_default()),
        }
    }
}

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("type", &self.value.ty().to_string())?;
        if let Some(array) = self.value.as_array() {
            map.serialize_entry("item_type", &array.item_type().to_string())?;
            map.serialize_entry("length", &array.len())?;
        }
        map.serialize_entry("value", &Bare(*self))?;
        map.end()
    }
}

/// A value without its type.
struct Bare<'a>(Shown<'a>);

impl Serialize for Bare<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.value {
            Value::String(text) => Text::new(text).serialize(serializer),
            Value::Array(_) => serializer.collect_seq(self.0.items().map(Bare)),
            Value::Bool(flag) => serializer.serialize_bool(flag),
            Value::F32(number) if number.is_finite() => serializer.serialize_f32(number),
            Value::F64(number) if number.is_finite() => serializer.serialize_f64(number),
            value => match value.as_integer() {
                Some(integer) => serializer.serialize_i128(integer),
                // JSON has no NaN or infinity.
                None => serializer.collect_str(&self.0),
            },
        }
    }
}
