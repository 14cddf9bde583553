//! The operations. Each checks its operands and records itself; none touches a value.

use gguf_exact::{Kind, TensorType};

use crate::compute::encoder;
use crate::{Context, DIMS, Error, Layout, Op, Result, TensorId};

impl Context<'_> {
    /// `ggml_view_1d` to `ggml_view_4d`. `strides` are those from `nb[1]` on; they and `offset` are in bytes.
    pub fn view(&mut self, a: TensorId, ne: &[usize], strides: &[usize], offset: usize) -> Result<TensorId> {
        let layout = Layout::strided(self[a].layout.ty(), ne, strides)?;
        if strides.len() != ne.len() - 1 {
            return Err(Error::Strides { dimensions: ne.len(), strides: strides.len() });
        }
        if !strides.is_empty() {
            self.check_rows(Op::View, a)?;
        }
        self.share(Op::View, a, layout, offset)
    }

    /// The same values in another shape. `a` must be contiguous.
    pub fn reshape(&mut self, a: TensorId, ne: &[usize]) -> Result<TensorId> {
        let (old, new) = (self[a].layout, Layout::packed(self[a].layout.ty(), ne)?);
        if !old.is_contiguous() {
            return Err(Error::NotContiguous(old));
        }
        if old.n_values() != new.n_values() {
            return Err(Error::Reshape(old.ne(), new.ne()));
        }
        self.share(Op::Reshape, a, new, 0)
    }

    /// A view in which dimension `i` of `a` is dimension `axes[i]`. That is the inverse of numpy's `transpose`.
    pub fn permute(&mut self, a: TensorId, axes: [usize; DIMS]) -> Result<TensorId> {
        self.share(Op::Permute, a, self[a].layout.permuted(axes)?, 0)
    }

    /// A view with the first two dimensions swapped.
    pub fn transpose(&mut self, a: TensorId) -> Result<TensorId> {
        self.share(Op::Transpose, a, self[a].layout.permuted([1, 0, 2, 3])?, 0)
    }

    /// A contiguous copy.
    pub fn dup(&mut self, a: TensorId) -> Result<TensorId> {
        self.like_first(Op::Dup, &[a])
    }

    /// A contiguous copy, as [`dup`](Self::dup) is.
    pub fn cont(&mut self, a: TensorId) -> Result<TensorId> {
        self.like_first(Op::Cont, &[a])
    }

    /// `a + b`, in the type and shape of `a`. `b` is tiled, so each of its lengths must divide that of `a`.
    pub fn add(&mut self, a: TensorId, b: TensorId) -> Result<TensorId> {
        self.binary(Op::Add, a, b)
    }

    /// `a - b`, with the rules of [`add`](Self::add).
    pub fn sub(&mut self, a: TensorId, b: TensorId) -> Result<TensorId> {
        self.binary(Op::Sub, a, b)
    }

    /// `a * b` value by value, with the rules of [`add`](Self::add).
    pub fn mul(&mut self, a: TensorId, b: TensorId) -> Result<TensorId> {
        self.binary(Op::Mul, a, b)
    }

    /// Each row of `inputs` times each row of `weights`, as F32 of shape `[weights' rows, inputs' rows, ..]`.
    ///
    /// Neighbouring matrices of `inputs` share one of `weights`. Each sum is taken in f64 over the dequantized weights
    /// and rounded once. ggml also quantizes the inputs, so the two agree only where nothing rounds.
    pub fn mul_mat(&mut self, weights: TensorId, inputs: TensorId) -> Result<TensorId> {
        let (first, second) = (self[weights].layout, self[inputs].layout);
        let ([columns, rows, w2, w3], [length, batch, n2, n3]) = (first.ne(), second.ne());
        let shapes_fit = columns == length && n2.is_multiple_of(w2) && n3.is_multiple_of(w3);
        if !shapes_fit || !first.ty().decodes_to_f32() || second.ty() != TensorType::F32 {
            return Err(Error::Product(first.into(), second.into()));
        }
        self.check_rows(Op::MulMat, weights)?;
        self.allocate(Op::MulMat, &[weights, inputs], Layout::packed(TensorType::F32, &[rows, batch, n2, n3])?)
    }

    /// The rows of `table` that `indices` name, as F32; those of an I32 table stay I32.
    ///
    /// Each row of `indices` picks from one matrix of `table`.
    pub fn get_rows(&mut self, table: TensorId, indices: TensorId) -> Result<TensorId> {
        let (ty, [row, _, n2, n3]) = (self[table].layout.ty(), self[table].layout.ne());
        let [count, outer @ ..] = self[indices].layout.ne();
        if self[indices].layout.ty() != TensorType::I32 || outer != [n2, n3, 1] {
            return Err(Error::Indices { n2, n3, indices: self[indices].layout });
        }
        // A type that carries sums is only ever an operand of dot products, and ggml never decodes it.
        let carries_sums = ty.fields().iter().any(|field| matches!(field.kind, Kind::Unused));
        let result = match ty {
            _ if ty == TensorType::I32 => ty,
            _ if ty.decodes_to_f32() && !carries_sums => TensorType::F32,
            _ => return Err(Error::TableType(ty)),
        };
        self.check_rows(Op::GetRows, table)?;
        self.allocate(Op::GetRows, &[table, indices], Layout::packed(result, &[row, count, n2, n3])?)
    }

    fn binary(&mut self, op: Op, a: TensorId, b: TensorId) -> Result<TensorId> {
        let (first, second) = (self[a].layout, self[b].layout);
        let tiles = match second.n_values() {
            0 => first.n_values() == 0,
            _ => (0..DIMS).all(|dim| first.ne()[dim].is_multiple_of(second.ne()[dim])),
        };
        if !tiles {
            return Err(Error::Broadcast(op, first.ne(), second.ne()));
        }
        if encoder(first.ty()).is_none() || ![first.ty(), TensorType::F32].contains(&second.ty()) {
            return Err(Error::OperandTypes(op, first.ty(), second.ty()));
        }
        self.check_rows(op, a)?;
        self.like_first(op, &[a, b])
    }

    fn like_first(&mut self, op: Op, sources: &[TensorId]) -> Result<TensorId> {
        let first = self[sources[0]].layout;
        self.allocate(op, sources, Layout::packed(first.ty(), &first.ne())?)
    }

    fn check_rows(&self, op: Op, tensor: TensorId) -> Result<()> {
        let layout = self[tensor].layout;
        if layout.nb()[0] == layout.ty().block_bytes() { Ok(()) } else { Err(Error::RowsNotContiguous(op, layout)) }
    }
}
