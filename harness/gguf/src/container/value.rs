//! Metadata values, borrowed from the file.

use std::fmt;

use bstr::BStr;

use super::MAX_NESTING;
use super::cursor::{Cursor, Encoding};
use crate::{Cause, Result};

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
    items: Items<'a>,
}

#[derive(Clone, Copy)]
enum Items<'a> {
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

    /// The bytes, if this is a string.
    pub fn as_string(&self) -> Option<&'a BStr> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    /// The array, if this is one.
    pub fn as_array(&self) -> Option<Array<'a>> {
        if let Self::Array(array) = self { Some(*array) } else { None }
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
        Self { item_type, len: items.len(), items: Items::Listed(items) }
    }

    /// Leaves the cursor at the first item.
    fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let item_type = ValueType::read(cursor)?;
        let len = cursor.count("array items", item_type.least_bytes(cursor.encoding))?;
        Ok(Self { item_type, len, items: Items::InFile(*cursor) })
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

    /// The items, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Value<'a>> + use<'a> {
        let Self { item_type, len, mut items } = *self;
        (0..len).map(move |index| match &mut items {
            Items::Listed(values) => values[index],
            Items::InFile(cursor) => Value::read(*cursor, item_type)
                .and_then(|value| item_type.skip(cursor, 1, 0).map(|()| value))
                .expect("arrays are checked on opening"),
        })
    }

    /// The file from the first item on.
    pub(super) fn stored(&self) -> &'a [u8] {
        match self.items {
            Items::InFile(cursor) => cursor.rest(),
            Items::Listed(_) => &[],
        }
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
