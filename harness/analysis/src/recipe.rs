//! What ggml's quantizer makes of a tensor.

use std::ops::Range;

use gguf_exact::{TensorType, quantize};
use itertools::Itertools;

use crate::imatrix::Importance;
use crate::source::Source;

/// A way to quantize an original.
pub struct Recipe<'a> {
    /// Its values are in the units of the quantized tensor's blocks.
    original: Source<'a>,
    pub ty: TensorType,
    pub importance: Option<Importance<'a>>,
}

/// A part of the original, and its blocks.
pub struct Quantized {
    pub original: Vec<f32>,
    pub blocks: Vec<u8>,
}

impl<'a> Recipe<'a> {
    /// To the type of `quant`, which pairs up with `original`; none if ggml cannot make that.
    pub fn new(original: &Source<'a>, quant: &Source, importance: Option<Importance<'a>>) -> Option<Self> {
        let ty = quant.ty;
        let count = original.scales.len().max(quant.scales.len());
        let scale = |source: &Source, index: usize| {
            source.scales.get(index * source.scales.len() / count).copied().unwrap_or(1.0)
        };
        let ratio = |index| [scale(original, index), scale(quant, index)];
        let scales = (0..count).map(ratio).map(|[from, to]| if from == to { 1.0 } else { from / to }).collect();
        let importance = importance.filter(|_| ty.uses_importance());
        let can_make = ty == original.ty || ty.can_quantize() && original.ty.decodes_to_f32();
        can_make.then_some(Self { original: Source { scales, ..*original }, ty, importance })
    }

    /// Whether llama-quantize would only copy the tensor.
    pub fn is_copy(&self) -> bool {
        self.ty == self.original.ty
            && (self.original.scales.iter().all(|&scale| scale == 1.0) || !self.ty.can_quantize())
    }

    /// What the ends of a part must be multiples of.
    pub fn unit(&self) -> u64 {
        let blocks = self.ty.block_len().max(self.original.ty.block_len()) as u64;
        self.importance.map_or(blocks, |importance| importance.columns.max(blocks))
    }

    pub fn make(&self, values: Range<u64>) -> gguf_exact::Result<Quantized> {
        let (ty, mut original) = (self.ty, vec![0.0; (values.end - values.start) as usize]);
        self.original.decode(values.start, &mut original);
        if self.is_copy() {
            return Ok(Quantized { original, blocks: self.original.blocks(values).into() });
        }
        let mut blocks = vec![0; ty.row_bytes(original.len())];
        match self.importance {
            Some(importance) => {
                let (mut rows, mut out) = (&original[..], &mut blocks[..]);
                // The rows of one expert go together.
                for (count, columns) in importance.along(values).dedup_by_with_count(|a, b| std::ptr::eq(*a, *b)) {
                    let part = rows.split_off(..count * columns.len()).expect("the rows are those of the range");
                    let out = out.split_off_mut(..ty.row_bytes(part.len())).expect("so are the blocks");
                    quantize(ty, part, columns.len(), Some(columns), out)?;
                }
            }
            None => {
                let alike = ty.needs_importance().then(|| vec![1.0; ty.block_len()]);
                quantize(ty, &original, ty.block_len(), alike.as_deref(), &mut blocks)?;
            }
        }
        Ok(Quantized { original, blocks })
    }

    /// The values of some blocks.
    pub fn decode(&self, blocks: &[u8]) -> Vec<f32> {
        let mut values = vec![0.0; blocks.len() / self.ty.standalone_bytes() * self.ty.block_len()];
        gguf_exact::dequantize(self.ty, blocks, &mut values).expect("the blocks are whole");
        values
    }
}
