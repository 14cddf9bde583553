//! Metadata values, borrowed from the file.

use std::fmt;

use bstr::BStr;

use super::MAX_NESTING;
use super::cursor::{Cursor, Encoding};
use crate::{Cause, Escaped, Result};

/// A metadata value. Strings keep their bytes, which need not be UTF-8.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumDiscriminants)]
#[strum_discriminants(
    name(ValueType),
    doc = "The type of a [`Value`]. `as u32` gives its id in a file.",
    derive(Hash, strum::Display, strum::EnumString, strum::FromRepr, strum::VariantArray),
    strum(serialize_all = "lowercase"),
    allow(missing_docs)
)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Value<'a> {
    U8(u8),
    I8(i8),
    U16(u16),
    I16(i16),
    U32(u32),
    I32(i32),
    F32(f32),
    Bool(bool),
    String(&'a BStr),
    Array(Array<'a>),
    U64(u64),
    I64(i64),
    F64(f64),
}

/// A metadata array, whose items are read only when asked for.
#[derive(Clone, Copy)]
pub struct Array<'a> {
    item_type: ValueType,
    len: usize,
    items: Source<'a>,
}

/// The items of an [`Array`], in order.
#[derive(Clone, Debug)]
pub struct Items<'a>(Array<'a>);

#[derive(Clone, Copy)]
enum Source<'a> {
    InFile(Cursor<'a>),
    Listed(&'a [Value<'a>]),
}

impl ValueType {
    pub(super) fn read(cursor: &mut Cursor) -> Result<Self> {
        let position = cursor.position();
        let id = cursor.u32()?;
        Self::from_repr(id as usize).ok_or_else(|| Cause::UnknownValueType(id).at(position))
    }

    /// The size of a number, or of an empty string or array.
    fn least_bytes(self, encoding: Encoding) -> u64 {
        match self {
            Self::U8 | Self::I8 | Self::Bool => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
            Self::String => encoding.length_bytes(),
            Self::Array => 4 + encoding.length_bytes(),
        }
    }

    /// Steps over `count` values, checking that they are whole. `depth` arrays are around them.
    pub(super) fn skip(self, cursor: &mut Cursor, count: usize, depth: usize) -> Result<()> {
        match self {
            Self::String => {
                // Vocabularies spend their time here, and a local copy stays in registers.
                let mut local = *cursor;
                for _ in 0..count {
                    local.string()?;
                }
                *cursor = local;
            }
            Self::Array => {
                for _ in 0..count {
                    if depth == MAX_NESTING {
                        return Err(Cause::NestingTooDeep.at(cursor.position()));
                    }
                    let array = Array::read(cursor)?;
                    array.item_type.skip(cursor, array.len, depth + 1)?;
                }
            }
            _ => drop(cursor.take(count as u64 * self.least_bytes(cursor.encoding))?),
        }
        Ok(())
    }
}

impl<'a> Value<'a> {
    /// The value at the cursor. An array's items are not visited.
    pub(super) fn read(mut cursor: Cursor<'a>, ty: ValueType) -> Result<Self> {
        Ok(match ty {
            ValueType::U8 => Self::U8(u8::from_le_bytes(cursor.number()?)),
            ValueType::I8 => Self::I8(i8::from_le_bytes(cursor.number()?)),
            ValueType::U16 => Self::U16(u16::from_le_bytes(cursor.number()?)),
            ValueType::I16 => Self::I16(i16::from_le_bytes(cursor.number()?)),
            ValueType::U32 => Self::U32(u32::from_le_bytes(cursor.number()?)),
            ValueType::I32 => Self::I32(i32::from_le_bytes(cursor.number()?)),
            ValueType::F32 => Self::F32(f32::from_le_bytes(cursor.number()?)),
            ValueType::U64 => Self::U64(u64::from_le_bytes(cursor.number()?)),
            ValueType::I64 => Self::I64(i64::from_le_bytes(cursor.number()?)),
            ValueType::F64 => Self::F64(f64::from_le_bytes(cursor.number()?)),
            ValueType::Bool => Self::Bool(cursor.number()? != [0]),
            ValueType::String => Self::String(cursor.string()?),
            ValueType::Array => Self::Array(Array::read(&mut cursor)?),
        })
    }

    /// Which of the 13 types this is.
    pub fn ty(&self) -> ValueType {
        self.into()
    }

    /// The number, if this is an integer of any width.
    pub fn as_integer(&self) -> Option<i128> {
        Some(match *self {
            Self::U8(number) => number.into(),
            Self::I8(number) => number.into(),
            Self::U16(number) => number.into(),
            Self::I16(number) => number.into(),
            Self::U32(number) => number.into(),
            Self::I32(number) => number.into(),
            Self::U64(number) => number.into(),
            Self::I64(number) => number.into(),
            _ => return None,
        })
    }

    /// The number, if this is an integer of any width and is not negative.
    pub fn as_u64(&self) -> Option<u64> {
        self.as_integer()?.try_into().ok()
    }

    /// The number, if this is an f32.
    pub fn as_f32(&self) -> Option<f32> {
        if let Self::F32(number) = *self { Some(number) } else { None }
    }

    /// The number, if this is a float of either width.
    pub fn as_f64(&self) -> Option<f64> {
        if let Self::F64(number) = *self { Some(number) } else { self.as_f32().map(f64::from) }
    }

    /// The flag, if this is a bool.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = *self { Some(flag) } else { None }
    }

    /// The text, if this is a string and is UTF-8. [`Self::as_string`] takes any string.
    pub fn as_str(&self) -> Option<&'a str> {
        str::from_utf8(self.as_string()?).ok()
    }

    /// The bytes, if this is a string.
    pub fn as_string(&self) -> Option<&'a BStr> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The array, if this is one.
    pub fn as_array(&self) -> Option<Array<'a>> {
        if let Self::Array(array) = self { Some(*array) } else { None }
    }
}

macro_rules! from {
    ($($variant:ident($inner:ty)),*) => {$(
        impl<'a> From<$inner> for Value<'a> {
            fn from(inner: $inner) -> Self {
                Self::$variant(inner)
            }
        }
    )*};
}

from!(U8(u8), I8(i8), U16(u16), I16(i16), U32(u32), I32(i32), U64(u64), I64(i64), F32(f32), F64(f64));
from!(Bool(bool), String(&'a BStr), Array(Array<'a>));

/// A string displays as its text, with U+FFFD for what is not UTF-8. Inside an array it is quoted and escaped.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::F32(number) => number.fmt(f),
            Self::F64(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::String(text) => text.fmt(f),
            Self::Array(array) => array.fmt(f),
            _ => self.as_integer().expect("the other types are integers").fmt(f),
        }
    }
}

impl<'a> From<&'a String> for Value<'a> {
    fn from(text: &'a String) -> Self {
        text.as_str().into()
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::String(text.into())
    }
}

impl<'a> Array<'a> {
    /// An array to give to a [`Writer`](crate::Writer).
    ///
    /// # Panics
    ///
    /// If an item is not of `item_type`.
    pub fn new(item_type: ValueType, items: &'a [Value<'a>]) -> Self {
        assert!(items.iter().all(|item| item.ty() == item_type), "every item must be of type {item_type}");
        Self { item_type, len: items.len(), items: Source::Listed(items) }
    }

    /// Leaves the cursor at the first item.
    fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let item_type = ValueType::read(cursor)?;
        let len = cursor.count("array items", item_type.least_bytes(cursor.encoding))?;
        Ok(Self { item_type, len, items: Source::InFile(*cursor) })
    }

    /// The type of the items, which even an empty array has.
    pub fn item_type(&self) -> ValueType {
        self.item_type
    }

    /// How many items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The item at an index. A file's strings and arrays have no fixed size, so those before it are stepped over:
    /// to look up many tokens, collect [`Self::iter`] first.
    pub fn get(&self, index: usize) -> Option<Value<'a>> {
        self.iter().nth(index)
    }

    /// The items, in order.
    pub fn iter(&self) -> Items<'a> {
        Items(*self)
    }

    /// The file from the first item on.
    pub(super) fn stored(&self) -> &'a [u8] {
        match self.items {
            Source::InFile(cursor) => cursor.rest(),
            Source::Listed(_) => &[],
        }
    }

    /// Drops up to `count` items from the front.
    #[inline]
    fn advance(&mut self, count: usize) {
        let count = count.min(self.len);
        self.len -= count;
        match &mut self.items {
            Source::Listed(values) => *values = &values[count..],
            Source::InFile(cursor) => self.item_type.skip(cursor, count, 0).expect("arrays are checked on opening"),
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline]
    fn next(&mut self) -> Option<Value<'a>> {
        let item = match &mut self.0.items {
            _ if self.0.len == 0 => return None,
            Source::Listed(values) => values[0],
            // Vocabularies are long, so a string is read and stepped over at once.
            Source::InFile(cursor) if self.0.item_type == ValueType::String => {
                self.0.len -= 1;
                return Some(Value::String(cursor.string().expect("arrays are checked on opening")));
            }
            Source::InFile(cursor) => Value::read(*cursor, self.0.item_type).expect("arrays are checked on opening"),
        };
        self.0.advance(1);
        Some(item)
    }

    fn nth(&mut self, index: usize) -> Option<Value<'a>> {
        self.0.advance(index);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len, Some(self.0.len))
    }
}

impl ExactSizeIterator for Items<'_> {}

impl<'a> IntoIterator for Array<'a> {
    type Item = Value<'a>;
    type IntoIter = Items<'a>;

    fn into_iter(self) -> Items<'a> {
        self.iter()
    }
}

impl<'a> IntoIterator for &Array<'a> {
    type Item = Value<'a>;
    type IntoIter = Items<'a>;

    fn into_iter(self) -> Items<'a> {
        self.iter()
    }
}

impl fmt::Display for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("[")?;
        for (index, item) in self.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { ", " })?;
            match item {
                Value::String(text) => Escaped::new(text).quoted().fmt(f)?,
                _ => item.fmt(f)?,
            }
        }
        f.write_str("]")
    }
}

impl PartialEq for Array<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.item_type == other.item_type && self.iter().eq(other.iter())
    }
}

impl fmt::Debug for Array<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
