//! A handle on one number format.

use std::fmt;
use std::sync::OnceLock;

use super::{BigEndian, Expr, Field, Format, Kind, Table, formula};
use crate::{Cause, Result};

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

    /// The [`formula`](Self::formula) as a tree.
    pub fn expression(self) -> &'static Expr {
        static TREES: [OnceLock<Expr>; TensorType::ALL.len()] = [const { OnceLock::new() }; _];
        let index = Self::ALL.iter().position(|&ty| ty == self).expect("every type is listed");
        TREES[index].get_or_init(|| {
            formula::parse(self.format).unwrap_or_else(|mistake| panic!("the formula of {self} is wrong: {mistake}"))
        })
    }

    /// The codebooks that the formula names.
    pub const fn codebooks(self) -> &'static [Table] {
        self.format.codebooks
    }

    /// The item of a field that feeds a lane, which is a value's place in its block; 0 if none [does](Self::feeds).
    pub fn item_of(self, field: &Field, lane: usize) -> usize {
        field.feeder(self.block_len(), lane).map_or(0, |(item, _)| item)
    }

    /// Whether a field has any part in a lane. Most feed every lane, but TQ1_0's two fields of trits share them out.
    pub fn feeds(self, field: &Field, lane: usize) -> bool {
        field.feeder(self.block_len(), lane).is_some()
    }

    /// The fork, or other reference, that defines this type, if ggml does not have it and will not load it.
    pub const fn fork(self) -> Option<&'static str> {
        self.format.reference
    }

    /// Whether it has a SIMD kernel. A type without one is decoded by its formula: as exactly, but slowly.
    pub const fn has_kernel(self) -> bool {
        self.format.decoder.is_some()
    }

    /// Decodes a row, or for a type with no row header any whole blocks. The lengths have been checked.
    #[inline]
    pub(crate) fn decode(self, level: fearless_simd::Level, bytes: &[u8], out: &mut [f32]) {
        match self.format.decoder {
            Some(decoder) => decoder(level, bytes, out),
            None => self.decode_by_formula(bytes, out),
        }
    }

    #[cold]
    fn decode_by_formula(self, bytes: &[u8], out: &mut [f32]) {
        let (tree, blocks) = (self.expression(), self.to_standalone(bytes, out.len()));
        for (block, out) in blocks.chunks_exact(self.standalone_bytes()).zip(out.chunks_exact_mut(self.block_len())) {
            out.iter_mut().enumerate().for_each(|(lane, value)| *value = tree.value(block, lane));
        }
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
        let word = match &self.format.big_endian {
            BigEndian::Undefined => return Err(Cause::BigEndianUndefined(self).into()),
            BigEndian::WideItems => None,
            BigEndian::WideItemsAnd(word) => Some((word.clone(), word.len())),
        };
        let wide = self.fields().iter().filter(|field| field.bits() > 8);
        for (bytes, width) in wide.map(|field| (field.bytes(), field.bits() / 8)).chain(word) {
            for block in blocks.chunks_exact_mut(self.block_bytes()) {
                block[bytes.clone()].chunks_exact_mut(width).for_each(<[u8]>::reverse);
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
