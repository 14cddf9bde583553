//! What a context knows about one tensor.

use crate::Layout;

/// A tensor of a [`Context`](crate::Context). It is an index, and means nothing to another context.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorId(pub(crate) usize);

/// What makes a tensor. It prints as ggml names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
#[expect(missing_docs, reason = "each is the method of `Context` of that name")]
pub enum Op {
    /// Nothing: the tensor is an input.
    None,
    Dup,
    Cont,
    Add,
    Sub,
    Mul,
    MulMat,
    GetRows,
    View,
    Reshape,
    Permute,
    Transpose,
}

/// A layout over some memory, and the operation that fills it.
#[derive(Debug)]
pub struct Tensor {
    pub(crate) layout: Layout,
    pub(crate) place: Place,
    pub(crate) op: Op,
    pub(crate) sources: Vec<TensorId>,
    pub(crate) name: Option<String>,
    pub(crate) is_param: bool,
}

/// Where a tensor's first block is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub buffer: usize,
    pub offset: usize,
}

impl Tensor {
    /// Its type, lengths and strides.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// What makes it.
    pub fn op(&self) -> Op {
        self.op
    }

    /// The operands of that.
    pub fn sources(&self) -> &[TensorId] {
        &self.sources
    }

    /// The name that it was given, or has in its file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Whether it is a parameter: an input that ggml counts among the nodes.
    pub fn is_param(&self) -> bool {
        self.is_param
    }
}

impl Op {
    /// Whether the result shares its operand's memory, so that there is nothing to compute.
    pub fn is_view(self) -> bool {
        matches!(self, Self::View | Self::Reshape | Self::Permute | Self::Transpose)
    }
}
