//! The named quantities in a block, and where their bits lie.

use std::ops::Range;

use super::Float;

/// A run of like items in a block: its scale, its eight sub-scales, its 256 codes.
///
/// The items share the block's values out evenly and in order, except those of [`Kind::Trits`].
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// The name that the type's formula uses.
    pub name: &'static str,
    /// What the items mean.
    pub kind: Kind,
    /// Items in a block.
    pub count: usize,
    pieces: [Option<Piece>; 4],
    feeder: Option<Feeder>,
}

/// From a lane to the item that feeds it, if any does, and to which of that item's lanes it is.
type Feeder = fn(usize) -> Option<(usize, usize)>;

/// What the items of a [`Field`] mean.
#[derive(Clone, Copy, Debug, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// The value itself, as a float.
    Value(&'static Float),
    /// The value itself, as a signed integer.
    Integer,
    /// A float that multiplies values.
    Scale(&'static Float),
    /// A float that shifts values.
    Min(&'static Float),
    /// A small integer that multiplies the scale.
    SubScale,
    /// A small integer that multiplies the min.
    SubMin,
    /// One quantized value.
    Code,
    /// A byte that holds several base-3 codes.
    Trits,
    /// An entry of a codebook, which stands for several values.
    Index,
    /// Sign bits.
    Signs,
    /// A bit that moves the levels of several codes.
    Shift,
    /// Kept for dot products, and no part of any value.
    Unused,
}

/// Some adjacent bits of every item of a [`Field`].
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    /// The member of ggml's block struct that holds them.
    pub member: &'static str,
    /// How many bits of each item.
    pub bits: usize,
    place: Place,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Packed { offset: usize },
    Planes { offset: usize, run: usize },
    At(fn(usize) -> usize),
}

/// One item after another from byte `offset`, low bits first.
pub(crate) const fn packed(offset: usize) -> Place {
    Place::Packed { offset }
}

/// `run` items in the lowest bits of `run` bytes, the next `run` items just above them, and so on.
pub(crate) const fn planes(offset: usize, run: usize) -> Place {
    Place::Planes { offset, run }
}

/// Any other layout, as a function from an item to its first bit in the block.
pub(crate) const fn at(first_bit: fn(usize) -> usize) -> Place {
    Place::At(first_bit)
}

impl Kind {
    /// The encoding, if the items are floats.
    pub const fn float(self) -> Option<&'static Float> {
        match self {
            Self::Value(float) | Self::Scale(float) | Self::Min(float) => Some(float),
            _ => None,
        }
    }
}

impl Piece {
    /// The bits of the block that hold this piece of an item. Bit 0 is the lowest of the first byte.
    pub fn position(&self, item: usize) -> Range<usize> {
        let first = match self.place {
            Place::Packed { offset } => offset * 8 + item * self.bits,
            Place::Planes { offset, run } => {
                let (plane, planes) = (item / run, 8 / self.bits);
                (offset + plane / planes * run + item % run) * 8 + plane % planes * self.bits
            }
            Place::At(first_bit) => first_bit(item),
        };
        first..first + self.bits
    }
}

impl Field {
    /// A field with no bits yet: add them with [`Self::with`].
    pub(crate) const fn new(name: &'static str, kind: Kind, count: usize) -> Self {
        Self { name, kind, count, pieces: [None; 4], feeder: None }
    }

    /// Adds the next higher `bits` of each item.
    pub(crate) const fn with(mut self, member: &'static str, bits: usize, place: Place) -> Self {
        let mut free = 0;
        while self.pieces[free].is_some() {
            free += 1;
        }
        self.pieces[free] = Some(Piece { member, bits, place });
        self
    }

    /// For items that do not share out the lanes evenly and in order.
    pub(crate) const fn feeding(self, feeder: Feeder) -> Self {
        Self { feeder: Some(feeder), ..self }
    }

    pub(super) fn shares_evenly(&self) -> bool {
        self.feeder.is_none() && !matches!(self.kind, Kind::Unused)
    }

    pub(super) fn feeder(&self, block_len: usize, lane: usize) -> Option<(usize, usize)> {
        match (self.kind, self.feeder) {
            (Kind::Unused, _) => None,
            (_, Some(feeder)) => feeder(lane),
            _ => Some((lane / (block_len / self.count), lane % (block_len / self.count))),
        }
    }

    /// A single float at a byte offset.
    pub(crate) const fn float(name: &'static str, kind: Kind, offset: usize) -> Self {
        Self::new(name, kind, 1).with(name, kind.float().unwrap().bits(), packed(offset))
    }

    /// The f16 scale `d` that most formats have.
    pub(crate) const fn scale(offset: usize) -> Self {
        Self::float("d", Kind::Scale(&Float::F16), offset)
    }

    /// An f16 min.
    pub(crate) const fn min(name: &'static str, offset: usize) -> Self {
        Self::float(name, Kind::Min(&Float::F16), offset)
    }

    /// The only field of an integer type.
    pub(crate) const fn integer(bits: usize) -> Self {
        Self::new("x", Kind::Integer, 1).with("x", bits, packed(0))
    }

    /// The pieces of an item, lowest first.
    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().flatten()
    }

    /// Width of an item.
    pub fn bits(&self) -> usize {
        self.pieces().map(|piece| piece.bits).sum()
    }

    /// The bits of the block that make up an item, lowest first.
    pub fn positions(&self, item: usize) -> impl Iterator<Item = usize> {
        self.pieces().flat_map(move |piece| piece.position(item))
    }

    /// The bytes of the block from the first to the last that the field touches.
    pub fn bytes(&self) -> Range<usize> {
        let bytes = (0..self.count).flat_map(|item| self.positions(item)).map(|bit| bit / 8);
        bytes.fold(Range { start: usize::MAX, end: 0 }, |span, byte| span.start.min(byte)..span.end.max(byte + 1))
    }

    /// Reads an item's bits from a little-endian block.
    pub fn get(&self, block: &[u8], item: usize) -> u64 {
        let (mut value, mut width) = (0, 0);
        for bits in self.pieces().map(|piece| piece.position(item)) {
            let bytes = block[bits.start / 8..bits.end.div_ceil(8)].iter();
            let word = bytes.rfold(0, |word, &byte| (word << 8) | u128::from(byte));
            value |= ((word >> (bits.start % 8)) & ((1 << bits.len()) - 1)) << width;
            width += bits.len();
        }
        value as u64
    }

    /// Writes an item's bits into a little-endian block. Bits of `value` beyond its width are ignored.
    pub fn set(&self, block: &mut [u8], item: usize, value: u64) {
        for (from, to) in self.positions(item).enumerate() {
            let bit = (value >> from) as u8 & 1;
            block[to / 8] = (block[to / 8] & !(1 << (to % 8))) | (bit << (to % 8));
        }
    }

    /// An item as people read it: a float with its bits, anything else as a number.
    pub fn show(&self, block: &[u8], item: usize) -> String {
        let bits = self.get(block, item);
        let hex = format!("{bits:#0width$x}", width = 2 + self.bits() / 4);
        match self.kind.float() {
            Some(float) if float.bits() > 32 => format!("{:?} ({hex})", (float.value)(bits)),
            Some(float) => format!("{:?} ({hex})", (float.value)(bits) as f32),
            None if matches!(self.kind, Kind::Integer) => {
                let unused = 64 - self.bits();
                ((bits << unused).cast_signed() >> unused).to_string()
            }
            None => bits.to_string(),
        }
    }
}
