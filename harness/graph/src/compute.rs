//! Computing a graph, one block at a time.

use gguf_exact::{TensorType, bf16, dequantize, f16};

use crate::{Context, Error, Graph, Op, Result, TensorId};

/// Rounds a value to a type, to nearest even, and appends it.
type Encode = fn(f32, &mut Vec<u8>);

/// The types that arithmetic can give.
pub(crate) fn encoder(ty: TensorType) -> Option<Encode> {
    let encoders: [(_, Encode); 3] = [
        (TensorType::F32, |value, out| out.extend(value.to_le_bytes())),
        (TensorType::F16, |value, out| out.extend(f16::from_f32(value).to_le_bytes())),
        (TensorType::BF16, |value, out| out.extend(bf16::from_f32(value).to_le_bytes())),
    ];
    encoders.into_iter().find_map(|(known, encode)| (known == ty).then_some(encode))
}

impl Context<'_> {
    /// Fills each node from its operands, in order. It can be called again after an input has been written.
    pub fn compute(&mut self, graph: &Graph) -> Result<()> {
        for &node in graph.nodes() {
            let blocks = match (self[node].op, self[node].sources()) {
                (Op::Dup | Op::Cont, &[a]) => self.to_bytes(a),
                (Op::Add, &[a, b]) => self.combine(a, b, |x, y| x + y)?,
                (Op::Sub, &[a, b]) => self.combine(a, b, |x, y| x - y)?,
                (Op::Mul, &[a, b]) => self.combine(a, b, |x, y| x * y)?,
                (Op::MulMat, &[weights, inputs]) => self.multiply(weights, inputs, node)?,
                (Op::GetRows, &[table, indices]) => self.pick_rows(table, indices)?,
                _ => continue, // A parameter or a view.
            };
            self.write(node, &blocks)?;
        }
        Ok(())
    }

    /// The arithmetic is in f32 whatever the types, and is then rounded to the type of `a`.
    fn combine(&self, a: TensorId, b: TensorId, operation: fn(f32, f32) -> f32) -> Result<Vec<u8>> {
        let (layout, tile) = (self[a].layout, self[b].layout.ne());
        let encode = encoder(layout.ty()).expect("the operation checked the type");
        let value = |tensor, index| -> Result<f32> {
            let mut value = [0.0];
            dequantize(self[tensor].layout.ty(), self.block(tensor, index), &mut value)?;
            Ok(value[0])
        };
        let mut result = Vec::new();
        for index in layout.indices() {
            let in_tile = std::array::from_fn(|dim| index[dim] % tile[dim]);
            encode(operation(value(a, index)?, value(b, in_tile)?), &mut result);
        }
        Ok(result)
    }

    fn multiply(&self, weights: TensorId, inputs: TensorId, result: TensorId) -> Result<Vec<u8>> {
        let ([columns, rows, w2, w3], [_, batch, n2, n3]) = (self[weights].layout.ne(), self[inputs].layout.ne());
        let (weights, inputs) = (self.to_f32(weights)?, self.to_f32(inputs)?);
        let sum = |[row, position, i2, i3]: [usize; 4]| {
            let matrix = i3 / (n3 / w3) * w2 + i2 / (n2 / w2);
            let row = &weights[(matrix * rows + row) * columns..][..columns];
            let input = &inputs[((i3 * n2 + i2) * batch + position) * columns..][..columns];
            row.iter().zip(input).fold(0.0, |sum, (&weight, &x)| sum + f64::from(weight) * f64::from(x)) as f32
        };
        Ok(self[result].layout.indices().map(sum).flat_map(f32::to_le_bytes).collect())
    }

    fn pick_rows(&self, table: TensorId, indices: TensorId) -> Result<Vec<u8>> {
        let (ty, [row_len, rows, ..]) = (self[table].layout.ty(), self[table].layout.ne());
        let mut blocks = Vec::new();
        for place @ [_, i2, i3, _] in self[indices].layout.indices() {
            let index = i32::from_le_bytes(self.block(indices, place).try_into().expect("the indices are I32"));
            let row = usize::try_from(index).ok().filter(|&row| row < rows).ok_or(Error::NoSuchRow { index, rows })?;
            blocks.extend((0..row_len / ty.block_len()).flat_map(|i0| self.block(table, [i0, row, i2, i3])));
        }
        if ty == TensorType::I32 {
            return Ok(blocks);
        }
        let mut values = vec![0.0; row_len * self[indices].layout.n_values()];
        dequantize(ty, &blocks, &mut values)?;
        Ok(values.into_iter().flat_map(f32::to_le_bytes).collect())
    }
}
