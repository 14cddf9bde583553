//! Tensors and their memory.

use std::borrow::Cow;
use std::ops::Index;

use gguf_exact::{TensorType, dequantize};

use crate::tensor::Place;
use crate::{DIMS, Error, Layout, Op, Result, Tensor, TensorId};

/// ggml's `GGML_MEM_ALIGN`.
const ALIGNMENT: usize = 16;

/// Owns tensors, and allocates their data from a fixed budget. It may borrow data from files that live for `'a`.
///
/// `context[id]` is the [`Tensor`].
pub struct Context<'a> {
    budget: usize,
    used: usize,
    buffers: Vec<Cow<'a, [u8]>>,
    tensors: Vec<Tensor>,
}

impl<'a> Context<'a> {
    /// A context with room for `budget` bytes of tensor data.
    pub fn new(budget: usize) -> Self {
        Self { budget, used: 0, buffers: Vec::new(), tensors: Vec::new() }
    }

    /// The bytes allocated so far, each tensor's rounded up to 16. Views and borrowed tensors take none.
    pub fn used(&self) -> usize {
        self.used
    }

    /// A tensor whose bytes are all zero.
    pub fn new_tensor(&mut self, ty: TensorType, ne: &[usize]) -> Result<TensorId> {
        self.allocate(Op::None, &[], Layout::packed(ty, ne)?)
    }

    /// An F32 tensor of these values.
    pub fn new_f32(&mut self, ne: &[usize], values: &[f32]) -> Result<TensorId> {
        self.new_filled(TensorType::F32, ne, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
    }

    /// An I32 tensor of these values.
    pub fn new_i32(&mut self, ne: &[usize], values: &[i32]) -> Result<TensorId> {
        self.new_filled(TensorType::I32, ne, &values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>())
    }

    /// A file's tensor, under its name there. Only a big-endian file's data is copied, and counts as used.
    pub fn borrow(&mut self, tensor: gguf_exact::Tensor<'a>) -> Result<TensorId> {
        let lengths = tensor.ne().iter().map(|&length| usize::try_from(length).map_err(|_| Error::Overflow));
        let mut ne = lengths.collect::<Result<Vec<_>>>()?;
        ne.resize(ne.len().max(1), 1);
        let layout = Layout::packed(tensor.ty()?, &ne)?;
        let id = match tensor.blocks(0..tensor.n_values())? {
            Cow::Owned(swapped) => self.new_filled(layout.ty(), &ne, &swapped)?,
            borrowed => self.adopt(Op::None, &[], layout, borrowed),
        };
        self.set_name(id, tensor.name().to_string());
        Ok(id)
    }

    /// Names a tensor, for printing.
    pub fn set_name(&mut self, tensor: TensorId, name: impl Into<String>) {
        self.tensors[tensor.0].name = Some(name.into());
    }

    /// Makes an input a parameter.
    pub fn set_param(&mut self, tensor: TensorId) -> Result<()> {
        if self[tensor].op != Op::None {
            return Err(Error::NotAnInput(self[tensor].op));
        }
        self.tensors[tensor.0].is_param = true;
        Ok(())
    }

    /// Replaces all of a tensor's data by these little-endian blocks.
    pub fn write(&mut self, tensor: TensorId, blocks: &[u8]) -> Result<()> {
        let Tensor { layout, place, op, .. } = self[tensor];
        match &mut self.buffers[place.buffer] {
            Cow::Owned(buffer) if !op.is_view() => check_fills(layout, blocks).map(|()| buffer.copy_from_slice(blocks)),
            _ => Err(Error::ReadOnly),
        }
    }

    /// A tensor's blocks in order, without the gaps.
    pub fn to_bytes(&self, tensor: TensorId) -> Vec<u8> {
        self[tensor].layout.indices().flat_map(|index| self.block(tensor, index)).copied().collect()
    }

    /// A tensor's values in order, decoded as [`gguf_exact::dequantize`] does.
    pub fn to_f32(&self, tensor: TensorId) -> Result<Vec<f32>> {
        let layout = self[tensor].layout;
        let mut values = vec![0.0; layout.n_values()];
        dequantize(layout.ty(), &self.to_bytes(tensor), &mut values)?;
        Ok(values)
    }

    pub(crate) fn block(&self, tensor: TensorId, index: [usize; DIMS]) -> &[u8] {
        let Tensor { layout, place, .. } = &self[tensor];
        &self.buffers[place.buffer][place.offset + layout.offset(index)..][..layout.ty().block_bytes()]
    }

    /// A tensor with memory of its own.
    pub(crate) fn allocate(&mut self, op: Op, sources: &[TensorId], layout: Layout) -> Result<TensorId> {
        let Self { used, budget, .. } = *self;
        let needed = layout.n_bytes().checked_next_multiple_of(ALIGNMENT).ok_or(Error::Overflow)?;
        if needed > budget - used {
            return Err(Error::OutOfMemory { needed, used, budget });
        }
        let mut buffer = Vec::new();
        buffer.try_reserve_exact(layout.n_bytes()).map_err(|_| Error::Allocation(needed))?;
        buffer.resize(layout.n_bytes(), 0);
        self.used += needed;
        Ok(self.adopt(op, sources, layout, buffer.into()))
    }

    /// A tensor in the memory of `source`, from `offset` bytes after its start.
    pub(crate) fn share(&mut self, op: Op, source: TensorId, layout: Layout, offset: usize) -> Result<TensorId> {
        // The bound is the whole buffer, so a view of a view may reach outside the first, as in ggml.
        let Place { buffer, offset: start } = self[source].place;
        let offset = start.checked_add(offset).ok_or(Error::Overflow)?;
        // A view of overlapping rows takes little room, but its values must still be countable.
        Layout::packed(layout.ty(), &layout.ne())?;
        let size = layout.n_bytes();
        let (needed, available) = (offset.checked_add(size).ok_or(Error::Overflow)?, self.buffers[buffer].len());
        if size > 0 && needed > available {
            return Err(Error::ViewOutside { needed, available });
        }
        Ok(self.push(op, &[source], layout, Place { buffer, offset }))
    }

    fn new_filled(&mut self, ty: TensorType, ne: &[usize], blocks: &[u8]) -> Result<TensorId> {
        check_fills(Layout::packed(ty, ne)?, blocks)?;
        let tensor = self.new_tensor(ty, ne)?;
        self.write(tensor, blocks).map(|()| tensor)
    }

    fn adopt(&mut self, op: Op, sources: &[TensorId], layout: Layout, buffer: Cow<'a, [u8]>) -> TensorId {
        self.buffers.push(buffer);
        self.push(op, sources, layout, Place { buffer: self.buffers.len() - 1, offset: 0 })
    }

    fn push(&mut self, op: Op, sources: &[TensorId], layout: Layout, place: Place) -> TensorId {
        self.tensors.push(Tensor { layout, place, op, sources: sources.into(), name: None, is_param: false });
        TensorId(self.tensors.len() - 1)
    }
}

impl Index<TensorId> for Context<'_> {
    type Output = Tensor;

    fn index(&self, tensor: TensorId) -> &Tensor {
        &self.tensors[tensor.0]
    }
}

fn check_fills(layout: Layout, blocks: &[u8]) -> Result<()> {
    if blocks.len() == layout.n_bytes() { Ok(()) } else { Err(Error::WrongSize { layout, given: blocks.len() }) }
}
