//! A tensor's values, a little at a time.

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::pod_read_unaligned;
use gguf_exact::{Tensor, TensorType};

use crate::Result;

/// Values decoded at a time: whole blocks of every type, and a part of L1.
pub const STAGE: usize = 2048;
const CHECKED: &str = "a source can be decoded, and is asked for whole blocks";

/// Room for the values of one of [`stages`].
#[repr(align(64))]
pub struct Stage([f32; STAGE]);

impl Default for Stage {
    fn default() -> Self {
        Self([0.0; STAGE])
    }
}

impl Stage {
    pub fn first(&mut self, len: u64) -> &mut [f32] {
        &mut self.0[..len as usize]
    }
}

/// Cuts a range of values into parts that fit a [`Stage`].
pub fn stages(values: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    values.clone().step_by(STAGE).map(move |start| start..values.end.min(start + STAGE as u64))
}

/// A value of any type without loss. `rest` is not zero only for integers beyond 2^53.
#[derive(Clone, Copy)]
pub struct Exact {
    pub nearest: f64,
    pub rest: f64,
}

impl Exact {
    fn float(nearest: f64) -> Self {
        Self { nearest, rest: 0.0 }
    }

    fn integer(value: i64) -> Self {
        // Each half converts exactly, and so does what rounding their sum leaves out.
        let (high, low) = ((value >> 32 << 32) as f64, f64::from(value as u32));
        let nearest = high + low;
        Self { nearest, rest: (high - nearest) + low }
    }

    pub fn minus(self, other: Self) -> f64 {
        (self.nearest - other.nearest) + (self.rest - other.rest)
    }

    /// Equal bits, or any two NaNs.
    pub fn matches(self, other: Self) -> bool {
        (self.nearest.to_bits() == other.nearest.to_bits() && self.rest == other.rest)
            || (self.nearest.is_nan() && other.nearest.is_nan())
    }
}

/// A tensor that is known to be decodable.
pub struct Source<'a> {
    pub tensor: Tensor<'a>,
    pub ty: TensorType,
    /// What each matrix is multiplied by; empty if the values are as stored.
    pub scales: Vec<f32>,
}

impl<'a> Source<'a> {
    pub fn stored(tensor: Tensor<'a>) -> Result<Self> {
        tensor.blocks(0..0)?;
        Ok(Self { tensor, ty: tensor.ty()?, scales: Vec::new() })
    }

    pub fn len(&self) -> u64 {
        self.tensor.n_values()
    }

    /// The block that holds a value.
    pub fn block_of(&self, value: u64) -> u64 {
        value / self.ty.block_len() as u64
    }

    /// The blocks and the bytes of a row.
    fn row(&self) -> (u64, u64) {
        let columns = self.tensor.row_len();
        (self.block_of(columns).max(1), (self.ty.row_bytes(columns as usize) as u64).max(1))
    }

    /// The bytes before a row's first block. Few types have any.
    fn row_header(&self) -> u64 {
        (self.ty.standalone_bytes() - self.ty.block_bytes()) as u64
    }

    /// Where a byte of one of [`Self::blocks`] lies in the file.
    pub fn place_of(&self, block: u64, byte: u64) -> u64 {
        let (blocks, bytes) = self.row();
        let column = if byte < self.row_header() { 0 } else { block % blocks };
        self.tensor.offset() + block / blocks * bytes + column * self.ty.block_bytes() as u64 + byte
    }

    /// Where a block starts in the file, with its row's header if it is the first.
    pub fn offset_of(&self, block: u64) -> u64 {
        self.place_of(block, if block.is_multiple_of(self.row().0) { 0 } else { self.row_header() })
    }

    /// The block that holds a byte of the file.
    pub fn block_at(&self, offset: u64) -> u64 {
        let ((blocks, bytes), within) = (self.row(), offset - self.tensor.offset());
        within / bytes * blocks + (within % bytes).saturating_sub(self.row_header()) / self.ty.block_bytes() as u64
    }

    /// The little-endian blocks of a range of values.
    pub fn blocks(&self, values: Range<u64>) -> Cow<'a, [u8]> {
        self.tensor.blocks(values).expect(CHECKED)
    }

    /// One little-endian block.
    pub fn block(&self, block: u64) -> Cow<'a, [u8]> {
        let len = self.ty.block_len() as u64;
        self.blocks(block * len..(block + 1) * len)
    }

    pub fn decode(&self, first: u64, out: &mut [f32]) {
        gguf_exact::dequantize(self.ty, &self.blocks(first..first + out.len() as u64), out).expect(CHECKED);
        self.scale(first, out);
    }

    /// Multiplies the stored values from `first` on by their scales.
    pub fn scale(&self, mut first: u64, mut values: &mut [f32]) {
        let Some(matrix) = self.len().checked_div(self.scales.len() as u64) else { return };
        while !values.is_empty() {
            let (part, rest) = values.split_at_mut((matrix - first % matrix).min(values.len() as u64) as usize);
            let scale = self.scales[(first / matrix) as usize];
            part.iter_mut().for_each(|value| *value *= scale);
            (first, values) = (first + part.len() as u64, rest);
        }
    }

    /// One of [`stages`], rounded if the type is wider than `f32`.
    pub fn floats<'s>(&self, values: Range<u64>, stage: &'s mut Stage) -> &'s [f32] {
        let out = stage.first(values.end - values.start);
        self.decode(values.start, out);
        out
    }

    /// One of [`stages`], without loss.
    pub fn exact(&self, values: Range<u64>) -> Vec<Exact> {
        if self.ty.decodes_to_f32() {
            return self.floats(values, &mut Stage::default()).iter().map(|&x| Exact::float(x.into())).collect();
        }
        let (stored, width) = (self.blocks(values), self.ty.block_bytes());
        let stored = stored.chunks_exact(width);
        if self.is_integer() {
            let sign_extended = |bytes: &[u8]| {
                let (&top, lower) = bytes.split_last().expect("an integer has bytes");
                lower.iter().rfold(i64::from(top.cast_signed()), |value, &byte| value << 8 | i64::from(byte))
            };
            stored.map(|bytes| Exact::integer(sign_extended(bytes))).collect()
        } else {
            stored.map(|bytes| Exact::float(pod_read_unaligned(bytes))).collect()
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.ty.fields()[0].kind, gguf_exact::Kind::Integer)
    }
}
