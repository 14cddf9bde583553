//! A handle on one number format.

use std::fmt;

use super::{Field, Kind};
use crate::decode::Decoder;
use crate::{Cause, Result};

/// The one description of a number format. Each file in `formats/` holds one.
pub(crate) struct Format {
    pub id: u32,
    pub block_len: usize,
    pub block_bytes: usize,
    /// Every bit of a block belongs to exactly one field.
    pub fields: &'static [Field],
    /// A value in terms of the fields.
    pub formula: &'static str,
    /// Whether big-endian files have an agreed layout: each number wider than a byte is reversed.
    pub big_endian: bool,
    pub decoder: Decoder,
}

/// A ggml tensor type, such as [`TensorType::Q4_K`]. Plain types have blocks of one value.
#[derive(Clone, Copy)]
pub struct TensorType {
    pub(crate) name: &'static str,
    pub(crate) format: &'static Format,
}

impl TensorType {
    /// The type that ggml gives this id.
    pub fn from_id(id: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.id() == id)
    }

    /// The type of this name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|ty| ty.name.eq_ignore_ascii_case(name))
    }

    /// The id in a file's tensor table.
    pub const fn id(self) -> u32 {
        self.format.id
    }

    /// The name, in upper case.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// Values in a block.
    pub const fn block_len(self) -> usize {
        self.format.block_len
    }

    /// Bytes in a block.
    pub const fn block_bytes(self) -> usize {
        self.format.block_bytes
    }

    /// Bits stored for each value, scales included.
    pub fn bits_per_weight(self) -> f64 {
        (self.block_bytes() * 8) as f64 / self.block_len() as f64
    }

    /// What a block holds, and where.
    pub const fn fields(self) -> &'static [Field] {
        self.format.fields
    }

    /// A value in terms of the [`fields`](Self::fields), in one line.
    pub const fn formula(self) -> &'static str {
        self.format.formula
    }

    /// Whether ggml computes with this type as `f32`. The integer types and F64 it keeps as they are;
    /// [`dequantize`](crate::dequantize) rounds those to the nearest `f32`.
    pub fn decodes_to_f32(self) -> bool {
        match self.fields()[0].kind {
            Kind::Integer => false,
            Kind::Value(float) => float.bits() <= 32,
            _ => true,
        }
    }

    /// Turns big-endian blocks into little-endian ones, or back.
    pub fn swap_byte_order(self, blocks: &mut [u8]) -> Result<()> {
        if !self.format.big_endian {
            return Err(Cause::BigEndianUndefined(self).into());
        }
        for field in self.fields().iter().filter(|field| field.bits() > 8) {
            let bytes = field.bytes();
            for block in blocks.chunks_exact_mut(self.block_bytes()) {
                block[bytes.clone()].chunks_exact_mut(field.bits() / 8).for_each(<[u8]>::reverse);
            }
        }
        Ok(())
    }
}

impl PartialEq for TensorType {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for TensorType {}

impl std::hash::Hash for TensorType {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}

impl fmt::Debug for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name)
    }
}
