//! What a file in `formats/` says.

use std::ops::Range;

use super::{Field, Table};
use crate::encode::Encoder;

/// The one description of a number format. It ends in `..Format::DEFAULT`, and so leaves out what it does not have.
pub(crate) struct Format {
    pub id: u32,
    pub block_len: usize,
    pub block_bytes: usize,
    /// Bytes in front of each row's blocks. The fields' places count them in, as if a row were a single block.
    pub row_header_bytes: usize,
    /// Every bit of a block belongs to exactly one field.
    pub fields: &'static [Field],
    /// A value in terms of the fields, in the language that `formula.rs` parses.
    pub formula: &'static str,
    /// Those that the formula names.
    pub codebooks: &'static [Table],
    pub big_endian: BigEndian,
    /// The fast way to do what the formula says. Without one, the formula itself is evaluated.
    pub decoder: Option<Decoder>,
    /// The quantizer, if `ggml_quantize_chunk` has one.
    pub encoder: Option<Encoder>,
    /// The file of `reference/workers` that defines the format, if ggml does not have it.
    pub reference: Option<&'static str>,
}

/// A format's kernel in a loop, for any level. It gets one row at a time if rows have a header. The lengths
/// have been checked.
type Decoder = fn(fearless_simd::Level, &[u8], &mut [f32]);

/// What is reversed in the blocks of a big-endian file, as gguf-py's converter defines it.
pub(crate) enum BigEndian {
    /// Nobody has agreed on a layout.
    Undefined,
    /// Each item that is wider than a byte.
    WideItems,
    /// Those, and these bytes of narrow items, which ggml reads as one word.
    WideItemsAnd(Range<usize>),
}

impl Format {
    pub const DEFAULT: Self = Self {
        id: u32::MAX,
        block_len: 0,
        block_bytes: 0,
        row_header_bytes: 0,
        fields: &[],
        formula: "",
        codebooks: &[],
        big_endian: BigEndian::Undefined,
        decoder: None,
        encoder: None,
        reference: None,
    };
}
