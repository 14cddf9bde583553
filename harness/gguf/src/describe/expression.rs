//! A format's formula as a tree that can be evaluated and reasoned about.

use super::{Field, Float, Table};

/// A value of a block in terms of its fields, in ggml's order of operations. Dividing by a constant is multiplying
/// by its reciprocal.
#[derive(Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Expr {
    Leaf(Term),
    Add(Box<Expr>, Box<Expr>),
    Sub(Box<Expr>, Box<Expr>),
    Mul(Box<Expr>, Box<Expr>),
}

/// A constant, or what one field gives each value of a block. A value's place in its block is its *lane*.
#[derive(Clone, Copy, Debug)]
pub struct Term {
    pub(super) reading: Reading,
    pub(super) field: Option<&'static Field>,
    pub(super) block_len: usize,
}

/// How a [`Term`] turns an item's bits into a number. The examples are as formulas spell them.
#[derive(Clone, Copy, Debug)]
pub enum Reading {
    /// `8`: no field at all.
    Constant(f64),
    /// `q`: an unsigned integer.
    Stored,
    /// `i8(q)`: an integer in two's complement.
    Signed,
    /// `d`: a float.
    Float(&'static Float),
    /// `trit(q)`: the lane's base-3 digit of a fraction of 256, or 0 in a lane that the field does not feed.
    Trit,
    /// `sign(s)`: -1 if the lane's bit is set, else 1. The bits share out the item's lanes, lowest first.
    Sign,
    /// `even_sign(s)`: the same, with one more bit on top that makes the count of minus signs even.
    EvenSign,
    /// `grid[i]`: the lane's number in that entry of a codebook.
    Codebook(&'static Table),
}

impl Expr {
    /// The value of a lane, in f32 as ggml computes it.
    pub fn value(&self, block: &[u8], lane: usize) -> f32 {
        self.evaluate(&|term| term.value(block, lane), &|exact| f64::from(exact as f32)) as f32
    }

    /// The result when each term has the value `term` gives, and `round` is applied after each operation.
    ///
    /// The terms themselves are not rounded: MXFP4's largest scale fits an f32 only once it is halved.
    pub fn evaluate(&self, term: &impl Fn(&Term) -> f64, round: &impl Fn(f64) -> f64) -> f64 {
        match self {
            Self::Leaf(leaf) => term(leaf),
            Self::Add(left, right) => round(left.evaluate(term, round) + right.evaluate(term, round)),
            Self::Sub(left, right) => round(left.evaluate(term, round) - right.evaluate(term, round)),
            Self::Mul(left, right) => round(left.evaluate(term, round) * right.evaluate(term, round)),
        }
    }

    /// The leaves, from left to right.
    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::Leaf(term) => vec![term],
            Self::Add(left, right) | Self::Sub(left, right) | Self::Mul(left, right) => {
                [left.terms(), right.terms()].concat()
            }
        }
    }
}

impl Term {
    /// The field that it reads, unless it is a constant.
    pub const fn field(&self) -> Option<&'static Field> {
        self.field
    }

    /// How it reads the field.
    pub const fn reading(&self) -> Reading {
        self.reading
    }

    /// Its value in a lane of a little-endian block.
    pub fn value(&self, block: &[u8], lane: usize) -> f64 {
        let bits = self.field.and_then(|field| Some(field.get(block, field.feeder(self.block_len, lane)?.0)));
        self.value_of(bits.unwrap_or(0), lane)
    }

    /// Its value in a lane whose item has these bits. Bits beyond the field's width are ignored.
    pub fn value_of(&self, bits: u64, lane: usize) -> f64 {
        let feeder = self.field.and_then(|field| Some((field, field.feeder(self.block_len, lane)?)));
        let Some((field, (_, position))) = feeder else {
            return if let Reading::Constant(value) = self.reading { value } else { 0.0 };
        };
        let (width, unused) = (field.bits(), 64 - field.bits());
        let bits = bits << unused >> unused;
        let sign = |bits: u64, width: usize| match (bits >> (position * width * field.count / self.block_len)) & 1 {
            0 => 1.0,
            _ => -1.0,
        };
        match self.reading {
            Reading::Constant(value) => value,
            Reading::Stored => bits as f64,
            Reading::Signed => ((bits << unused).cast_signed() >> unused) as f64,
            Reading::Float(float) => (float.value)(bits),
            Reading::Trit => (bits * 3u64.pow(position as u32) % 256 * 3 / 256) as f64,
            Reading::Sign => sign(bits, width),
            Reading::EvenSign => sign(bits | (u64::from(bits.count_ones() % 2) << width), width + 1),
            Reading::Codebook(table) => table.get(bits as usize, position % table.width),
        }
    }
}
