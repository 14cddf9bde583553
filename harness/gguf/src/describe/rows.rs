//! Rows of blocks. Some types start each row with a header that all its blocks share, such as a scale.
//!
//! Fields and formulas know nothing of rows. They describe a *standalone* block: one with its row's header in front.
//! For a type with no row header, that is just a block.

use std::borrow::Cow;
use std::ops::Range;

use super::TensorType;

impl TensorType {
    /// Bytes in front of each row's blocks. None of ggml's own types has any.
    pub const fn row_header_bytes(self) -> usize {
        self.format.row_header_bytes
    }

    /// Bytes in a row of `columns` values, which must be whole blocks.
    pub const fn row_bytes(self, columns: usize) -> usize {
        self.row_header_bytes().saturating_add((columns / self.block_len()).saturating_mul(self.block_bytes()))
    }

    /// Bytes in a block with its row's header in front, which is what [`fields`](Self::fields) describe.
    pub const fn standalone_bytes(self) -> usize {
        self.row_bytes(self.block_len())
    }

    /// The blocks of whole rows of `columns` values, each with its row's header in front.
    pub fn to_standalone(self, rows: &[u8], columns: usize) -> Cow<'_, [u8]> {
        let count = rows.len().checked_div(self.row_bytes(columns)).unwrap_or(0) * (columns / self.block_len());
        self.standalone_blocks(rows, columns, 0..count)
    }

    /// The same for some of the blocks, counted through all rows.
    pub(crate) fn standalone_blocks(self, rows: &[u8], columns: usize, blocks: Range<usize>) -> Cow<'_, [u8]> {
        let (header, block, in_row) = (self.row_header_bytes(), self.block_bytes(), columns / self.block_len());
        if header == 0 {
            return rows[blocks.start * block..blocks.end * block].into();
        }
        let mut standalone = Vec::with_capacity(blocks.len() * self.standalone_bytes());
        for index in blocks {
            let row = &rows[index / in_row * self.row_bytes(columns)..];
            standalone.extend_from_slice(&row[..header]);
            standalone.extend_from_slice(&row[header + index % in_row * block..][..block]);
        }
        standalone.into()
    }

    /// Rows of `columns` values from standalone blocks. Each row gets the header of its first block.
    pub fn to_rows(self, standalone: &[u8], columns: usize) -> Cow<'_, [u8]> {
        if self.row_header_bytes() == 0 {
            return standalone.into();
        }
        let mut rows = Vec::new();
        for (index, block) in standalone.chunks_exact(self.standalone_bytes()).enumerate() {
            let first = (index * self.block_len()).is_multiple_of(columns);
            rows.extend_from_slice(&block[if first { 0 } else { self.row_header_bytes() }..]);
        }
        rows.into()
    }
}
