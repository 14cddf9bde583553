//! Where a tensor's values lie in memory.

use std::fmt;

use gguf_exact::TensorType;

use crate::{Error, Result};

/// The dimensions of every tensor. Those that it does not use have length 1.
pub const DIMS: usize = 4;

/// A type with ggml's `ne` and `nb`. No size or offset of one overflows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    ty: TensorType,
    ne: [usize; DIMS],
    nb: [usize; DIMS],
}

impl Layout {
    /// The layout without gaps.
    pub(crate) fn packed(ty: TensorType, ne: &[usize]) -> Result<Self> {
        Self::strided(ty, ne, &[])
    }

    /// `strides` are those from `nb[1]` on. Each further one spans the dimension before it.
    pub(crate) fn strided(ty: TensorType, lengths: &[usize], strides: &[usize]) -> Result<Self> {
        if !(1..=DIMS).contains(&lengths.len()) {
            return Err(Error::Dimensions(lengths.len()));
        }
        let ne = std::array::from_fn(|dim| lengths.get(dim).copied().unwrap_or(1));
        if !ne[0].is_multiple_of(ty.block_len()) {
            return Err(Error::PartialBlock { ty, row: ne[0] });
        }
        if ty.row_header_bytes() > 0 {
            return Err(Error::RowHeader(ty));
        }
        let mut layout = Self { ty, ne, nb: [ty.block_bytes(); DIMS] };
        for dim in 1..DIMS {
            let spanning = layout.nb[dim - 1].checked_mul(layout.blocks()[dim - 1]);
            layout.nb[dim] = strides.get(dim - 1).copied().or(spanning).ok_or(Error::Overflow)?;
        }
        // Zeros are left out, so that the product fits in whatever order a permutation puts the lengths.
        let count = ne.iter().try_fold(1usize, |count, &length| count.checked_mul(length.max(1)));
        count.and(layout.checked_n_bytes()).map(|_| layout).ok_or(Error::Overflow)
    }

    /// Dimension `i` becomes dimension `axes[i]`, which is the inverse of numpy's `transpose`.
    pub(crate) fn permuted(self, axes: [usize; DIMS]) -> Result<Self> {
        if !(0..DIMS).all(|dim| axes.contains(&dim)) {
            return Err(Error::Axes(axes));
        }
        if axes[0] != 0 && self.ty.block_len() > 1 {
            return Err(Error::MovesBlocks(self.ty));
        }
        let mut permuted = self;
        for (from, to) in axes.into_iter().enumerate() {
            (permuted.ne[to], permuted.nb[to]) = (self.ne[from], self.nb[from]);
        }
        Ok(permuted)
    }

    /// The type.
    pub fn ty(&self) -> TensorType {
        self.ty
    }

    /// The lengths, in values. The first is that of a row.
    pub fn ne(&self) -> [usize; DIMS] {
        self.ne
    }

    /// The strides, in bytes. The first leads from one block to the next.
    pub fn nb(&self) -> [usize; DIMS] {
        self.nb
    }

    /// Values in all.
    pub fn n_values(&self) -> usize {
        self.ne.iter().product()
    }

    /// The bytes from the start of the first block to the end of the last, gaps included.
    pub fn n_bytes(&self) -> usize {
        self.checked_n_bytes().expect("it was checked when the layout was made")
    }

    /// Whether the blocks lie in order without gaps. The stride of a dimension of length 1 does not matter.
    pub fn is_contiguous(&self) -> bool {
        let Ok(packed) = Self::packed(self.ty, &self.ne) else { return false };
        (0..DIMS).all(|dim| self.blocks()[dim] == 1 || self.nb[dim] == packed.nb[dim])
    }

    /// The index of each block, with the first dimension running fastest.
    pub(crate) fn indices(&self) -> impl Iterator<Item = [usize; DIMS]> + use<> {
        let [n0, n1, n2, n3] = self.blocks();
        (0..n0 * n1 * n2 * n3).map(move |flat| [flat % n0, flat / n0 % n1, flat / n0 / n1 % n2, flat / n0 / n1 / n2])
    }

    /// Where the block of this index starts.
    pub(crate) fn offset(&self, index: [usize; DIMS]) -> usize {
        (0..DIMS).map(|dim| index[dim] * self.nb[dim]).sum()
    }

    /// The lengths, with the first counted in blocks.
    fn blocks(&self) -> [usize; DIMS] {
        let [row, n1, n2, n3] = self.ne;
        [row / self.ty.block_len(), n1, n2, n3]
    }

    fn checked_n_bytes(&self) -> Option<usize> {
        if self.ne.contains(&0) {
            return Some(0);
        }
        let reach = |end: usize, dim: usize| end.checked_add((self.blocks()[dim] - 1).checked_mul(self.nb[dim])?);
        (0..DIMS).try_fold(self.ty.block_bytes(), reach)
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ne {:?} nb {:?}", self.ty, self.ne, self.nb)
    }
}
