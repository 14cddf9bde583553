//! What an entry of the tensor table says.

use bstr::BStr;

use super::cursor::Cursor;
use super::{ForeignType, MAX_DIMS};
use crate::{Cause, Error, Result, TensorType};

/// ggml counts in signed 64-bit integers.
pub(super) const LARGEST: u64 = i64::MAX as u64;

#[derive(Clone, Copy)]
pub(super) struct TensorEntry<'a> {
    /// Where the entry starts in the file.
    pub position: usize,
    pub name: &'a BStr,
    pub n_dims: usize,
    /// Padded with ones.
    pub ne: [u64; MAX_DIMS],
    pub type_id: u32,
    /// From the start of the data section.
    pub offset: u64,
    /// Known if the type's size is.
    pub n_bytes: Option<u64>,
}

impl<'a> TensorEntry<'a> {
    pub fn read(cursor: &mut Cursor<'a>) -> Result<Self> {
        let position = cursor.position();
        let name = cursor.string()?;
        Self::read_after_name(cursor, position, name).map_err(|error| error.in_tensor(name))
    }

    fn read_after_name(cursor: &mut Cursor, position: usize, name: &'a BStr) -> Result<Self> {
        let shape_position = cursor.position();
        let n_dims = cursor.u32()?;
        let mut ne = [1; MAX_DIMS];
        let too_many = || Cause::TooManyDimensions(n_dims).at(shape_position);
        for length in ne.get_mut(..n_dims as usize).ok_or_else(too_many)? {
            *length = cursor.length()?;
        }
        let (type_id, offset) = (cursor.u32()?, cursor.u64()?);
        let n_bytes = byte_size(type_id, &ne).map_err(|cause| cause.at(shape_position).with_type_id(type_id))?;
        Ok(Self { position, name, n_dims: n_dims as usize, ne, type_id, offset, n_bytes })
    }

    pub fn error(&self, cause: Cause) -> Error {
        cause.at(self.position).in_tensor(self.name)
    }
}

/// The bytes that a tensor of this shape takes, if its type's size is known.
pub(super) fn byte_size(type_id: u32, ne: &[u64]) -> Result<Option<u64>, Cause> {
    // Zeros count as ones here, so that no stride or count of rows can overflow either.
    let product = |first: u64, rest: &[u64]| {
        let bounded = |product: u64, &length: &u64| product.checked_mul(length.max(1)).filter(|&n| n <= LARGEST);
        let nonzero = [first].iter().chain(rest).try_fold(1, bounded).ok_or(Cause::SizeOverflow)?;
        Ok(if ne.contains(&0) { 0 } else { nonzero })
    };
    let (&row, outer) = ne.split_first().unwrap_or((&1, &[]));
    product(row, outer)?;
    let whole = |block_len: usize| row.is_multiple_of(block_len as u64);
    let (block_len, block_bytes, header) = match (TensorType::from_id(type_id), ForeignType::from_id(type_id)) {
        (Some(ty), _) if whole(ty.block_len()) => (ty.block_len(), ty.block_bytes(), ty.row_header_bytes()),
        (Some(ty), _) if ty.fork().is_none() => return Err(Cause::PartialBlock { ty, row }),
        (None, Some(ty)) if whole(ty.block_len) => (ty.block_len, ty.block_bytes, ty.row_header_bytes),
        // Rows that do not fit a fork's blocks show that the id is another fork's.
        _ => return Ok(None),
    };
    product((row / block_len as u64).saturating_mul(block_bytes as u64).saturating_add(header as u64), outer).map(Some)
}
