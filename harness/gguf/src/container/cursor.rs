//! The one bounds-checked way to read a header's bytes.

use bstr::BStr;

use crate::{Cause, Error, Result};

/// How a file writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding {
    /// The GGUF version. Counts and lengths have 32 bits in version 1, and 64 since.
    pub version: u32,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
}

impl Default for Encoding {
    fn default() -> Self {
        Self { version: 3, big_endian: false }
    }
}

impl Encoding {
    pub(super) fn length_bytes(self) -> u64 {
        if self.version == 1 { 4 } else { 8 }
    }

    /// Converts a number's bytes between little-endian and the file's order.
    pub(super) fn reorder<const N: usize>(self, mut bytes: [u8; N]) -> [u8; N] {
        if self.big_endian {
            bytes.reverse();
        }
        bytes
    }
}

/// Its small steps are always inlined: as calls, they make a vocabulary five times as slow to open.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    rest: &'a [u8],
    file_len: usize,
    pub encoding: Encoding,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8], position: usize, encoding: Encoding) -> Self {
        Self { rest: &file[position..], file_len: file.len(), encoding }
    }

    pub fn position(&self) -> usize {
        self.file_len - self.rest.len()
    }

    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline(always)]
    pub fn take(&mut self, needed: u64) -> Result<&'a [u8]> {
        let left = self.rest.len() as u64;
        if needed > left {
            return Err(truncated(needed, left, self.position()));
        }
        let (taken, rest) = self.rest.split_at(needed as usize);
        self.rest = rest;
        Ok(taken)
    }

    /// The bytes of a number, in little-endian order.
    #[inline(always)]
    pub fn number<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.encoding.reorder(self.take(N as u64)?.try_into().expect("N bytes were taken")))
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32> {
        self.number().map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub fn u64(&mut self) -> Result<u64> {
        self.number().map(u64::from_le_bytes)
    }

    #[inline(always)]
    pub fn length(&mut self) -> Result<u64> {
        if self.encoding.version == 1 { self.u32().map(u64::from) } else { self.u64() }
    }

    #[inline(always)]
    pub fn string(&mut self) -> Result<&'a BStr> {
        let length = self.length()?;
        self.take(length).map(BStr::new)
    }

    /// Reads a count, and refuses it at once if that many items cannot fit in the rest of the file.
    pub fn count(&mut self, what: &'static str, least_item_bytes: u64) -> Result<usize> {
        let position = self.position();
        let (count, left) = (self.length()?, self.rest.len() as u64);
        if count > left / least_item_bytes {
            return Err(Cause::CountTooLarge { what, count, left }.at(position));
        }
        Ok(count as usize)
    }
}

#[cold]
fn truncated(needed: u64, left: u64, position: usize) -> Error {
    Cause::TruncatedHeader { needed, left }.at(position)
}
