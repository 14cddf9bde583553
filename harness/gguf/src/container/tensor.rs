//! One tensor of an open file.

use std::borrow::Cow;
use std::ops::Range;

use bstr::BStr;

use super::table::TensorEntry;
use super::{ForeignType, GGML_DIMS, Gguf};
use crate::decode::{self, Element};
use crate::{Cause, Error, Result, TensorType, dequantize_as};

/// A view of one tensor. A row is the run of values along `ne[0]`.
#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    file: &'a Gguf,
    pub(super) entry: TensorEntry<'a>,
}

impl Gguf {
    /// The tensors, in file order.
    pub fn tensors(&self) -> impl ExactSizeIterator<Item = Tensor<'_>> + Clone {
        self.header.tensors.iter().map(|&position| Tensor::new(self, position))
    }

    /// The tensor at this index of the table.
    pub fn tensor_at(&self, index: usize) -> Option<Tensor<'_>> {
        self.header.tensors.get(index).map(|&position| Tensor::new(self, position))
    }

    /// The tensor of this name.
    pub fn tensor(&self, name: impl AsRef<[u8]>) -> Option<Tensor<'_>> {
        let name_at = |position: &usize| &**Tensor::new(self, *position).name();
        let by_name = self.by_name.get_or_init(|| {
            let mut positions = self.header.tensors.clone();
            positions.sort_by_cached_key(name_at);
            positions
        });
        let found = by_name.binary_search_by_key(&name.as_ref(), name_at).ok()?;
        Some(Tensor::new(self, by_name[found]))
    }
}

impl<'a> Tensor<'a> {
    fn new(file: &'a Gguf, position: usize) -> Self {
        Self { file, entry: file.header.entry_at(file.bytes(), position) }
    }

    /// The file, or shard, that holds it.
    pub fn file(&self) -> &'a Gguf {
        self.file
    }

    /// The name, which need not be UTF-8.
    pub fn name(&self) -> &'a BStr {
        self.entry.name
    }

    /// The type id as stored, known or not.
    pub fn type_id(&self) -> u32 {
        self.entry.type_id
    }

    /// The type. It is an error if the id is unknown, or if the file's offsets show that it means other blocks here.
    pub fn ty(&self) -> Result<TensorType> {
        let id = self.type_id();
        match (TensorType::from_id(id), self.file.header.other_geometry(id)) {
            (Some(ty), None) if self.n_bytes().is_some() => Ok(ty),
            (Some(ty), None) => Err(self.error(Cause::PartialBlock { ty, row: self.row_len() }).with_type_id(id)),
            (Some(ty), Some(found)) => Err(self.error(Cause::OtherGeometry { ty, found })),
            (None, _) => Err(self.error(Cause::UnknownTensorType(id)).with_type_id(id)),
        }
    }

    /// The name of the type, be it only a [`ForeignType`].
    pub fn type_name(&self) -> Option<&'static str> {
        let foreign = || ForeignType::from_id(self.type_id()).map(|ty| ty.name);
        self.n_bytes().and(TensorType::from_id(self.type_id()).map(TensorType::name).or_else(foreign))
    }

    /// The fork that its type belongs to, if ggml does not have the type.
    pub fn fork(&self) -> Option<&'static str> {
        let foreign = || ForeignType::from_id(self.type_id()).map(|ty| ty.fork);
        self.n_bytes().and(TensorType::from_id(self.type_id()).map_or_else(foreign, TensorType::fork))
    }

    /// The dimensions as stored, in ggml's order: the row length first. numpy's order is the reverse.
    pub fn ne(&self) -> &[u64] {
        &self.entry.ne[..self.entry.n_dims]
    }

    /// ggml's strides in bytes, at least four: of a block, of a row, of a matrix, and so on.
    pub fn nb(&self) -> Result<Vec<u64>> {
        let ty = self.ty()?;
        let mut nb = vec![ty.block_bytes() as u64];
        nb.push(ty.row_bytes(self.row_len() as usize) as u64);
        for dim in 1..self.entry.n_dims.max(GGML_DIMS) - 1 {
            nb.push(nb[dim] * self.entry.ne[dim]);
        }
        Ok(nb)
    }

    /// Values in a row.
    pub fn row_len(&self) -> u64 {
        self.entry.ne[0]
    }

    /// Rows, over all outer dimensions.
    pub fn n_rows(&self) -> u64 {
        self.entry.ne[1..].iter().product()
    }

    /// Values in all.
    pub fn n_values(&self) -> u64 {
        self.row_len() * self.n_rows()
    }

    /// Where the data starts, from the start of the file.
    pub fn offset(&self) -> u64 {
        self.file.data_offset().saturating_add(self.entry.offset)
    }

    /// The size of the data, if the type is known or is a [`ForeignType`].
    pub fn n_bytes(&self) -> Option<u64> {
        self.entry.n_bytes
    }

    /// The data as stored, in the file's byte order.
    pub fn data(&self) -> Result<&'a [u8]> {
        self.ty()?;
        let bytes = self.file.bytes();
        let (start, n_bytes) = (self.offset(), self.n_bytes().unwrap_or(0));
        if !self.file.layout_is_sound {
            Err(self.error(Cause::DamagedHeader))
        } else if n_bytes == 0 {
            Ok(&[])
        } else if let expected = start + n_bytes
            && expected > bytes.len() as u64
        {
            Err(self.error(Cause::TruncatedData { missing: expected - bytes.len() as u64, expected }))
        } else {
            Ok(&bytes[start as usize..][..n_bytes as usize])
        }
    }

    /// The little-endian blocks that hold a range of values. They are copied only from a big-endian file, or to put
    /// its row's header in front of each, which makes it [standalone](TensorType::standalone_bytes).
    pub fn blocks(&self, values: Range<u64>) -> Result<Cow<'a, [u8]>> {
        let (ty, data) = (self.ty()?, self.data()?);
        self.check_range("values", &values, self.n_values())?;
        let block_of = |value: u64| match value % ty.block_len() as u64 {
            0 => Ok((value / ty.block_len() as u64) as usize),
            _ => Err(self.error(Cause::PartialBlock { ty, row: value })),
        };
        let blocks = block_of(values.start)?..block_of(values.end)?;
        self.little_endian(ty, ty.standalone_blocks(data, self.row_len() as usize, blocks))
    }

    fn little_endian(&self, ty: TensorType, mut blocks: Cow<'a, [u8]>) -> Result<Cow<'a, [u8]>> {
        if self.file.encoding().big_endian {
            ty.swap_byte_order(blocks.to_mut()).map_err(|error| self.locate(error))?;
        }
        Ok(blocks)
    }

    /// Fills `out` with the values from `first` on, on this thread. Both ends must be ends of blocks.
    pub fn decode_at<T: Element>(&self, first: u64, out: &mut [T]) -> Result<()> {
        dequantize_as(self.ty()?, &self.blocks(first..first.saturating_add(out.len() as u64))?, out)
    }

    /// Decodes a range of rows into `out`, which must be just their size. Large ranges use all cores.
    pub fn decode_rows<T: Element>(&self, rows: Range<u64>, out: &mut [T]) -> Result<()> {
        decode::dequantize_parallel(self.ty()?, &self.row_blocks(rows)?, out).map_err(|error| self.locate(error))
    }

    /// Decodes a range of rows into new memory. Large ranges use all cores.
    pub fn rows_to_vec<T: Element>(&self, rows: Range<u64>) -> Result<Vec<T>> {
        decode::dequantize_rows_to_vec(self.ty()?, &self.row_blocks(rows)?, self.row_len() as usize)
            .map_err(|error| self.locate(error))
    }

    /// Decodes the whole tensor into new memory. A large one uses all cores.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        self.rows_to_vec(0..self.n_rows())
    }

    fn row_blocks(&self, rows: Range<u64>) -> Result<Cow<'a, [u8]>> {
        self.check_range("rows", &rows, self.n_rows())?;
        let (ty, data) = (self.ty()?, self.data()?);
        let byte_of = |row: u64| if data.is_empty() { 0 } else { row as usize * ty.row_bytes(self.row_len() as usize) };
        self.little_endian(ty, data[byte_of(rows.start)..byte_of(rows.end)].into())
    }

    fn check_range(&self, what: &'static str, &Range { start, end }: &Range<u64>, len: u64) -> Result<()> {
        if start <= end && end <= len { Ok(()) } else { Err(self.error(Cause::OutOfRange { what, start, end, len })) }
    }

    fn error(&self, cause: Cause) -> Error {
        self.entry.error(cause).in_file(self.file.path())
    }

    fn locate(&self, error: Error) -> Error {
        error.in_tensor(self.name()).in_file(self.file.path())
    }
}

impl std::fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Tensor").field("name", &self.name()).field("ne", &self.ne()).finish_non_exhaustive()
    }
}
