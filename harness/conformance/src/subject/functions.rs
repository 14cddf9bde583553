//! One function as a subject. Each gives `None` for a type that it does not support, and is credited with no reading.

use anyhow::Result;
use gguf_exact::TensorType;

use super::{Abilities, Data, Lapse, Offer, Reply, Rows, Subject, Values};
use crate::dump::{Bytes, Precision, values_of};

/// A function from blocks to floats.
pub struct Dequantizer<F> {
    name: String,
    precision: Precision,
    function: F,
}

/// A function from floats to blocks.
pub struct Quantizer<F> {
    name: String,
    function: F,
}

/// A function from blocks and floats to their product.
pub struct Multiplier<F> {
    name: String,
    function: F,
}

fn reply<T>(answer: Option<T>) -> Result<Reply<T>> {
    Ok(answer.map_or_else(|| Lapse::Unsupported("the function gave None".into()).into(), Reply::of))
}

impl<F: Fn(TensorType, &[u8]) -> Option<Vec<f32>> + Send + Sync> Dequantizer<F> {
    /// The function gets a tensor's little-endian blocks. It is not asked for the integer types or F64.
    pub fn new(name: &str, function: F) -> Self {
        Self { name: name.into(), precision: Precision::F32, function }
    }

    /// Declares that the function's results were rounded to f16 or bf16.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }
}

impl<F: Fn(TensorType, &[u8]) -> Option<Vec<f32>> + Send + Sync> Subject for Dequantizer<F> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { dequantize: Offer::Any, ..Abilities::default() })
    }

    fn dequantize(&self, Rows { ty, columns, bytes }: Rows) -> Result<Reply<Values>> {
        if !ty.decodes_to_f32() {
            return Ok(Lapse::Unsupported("ggml does not turn it into f32".into()).into());
        }
        // The function gets no row length, so a row's header goes in front of each block.
        let values = (self.function)(ty, &ty.to_standalone(bytes, columns));
        reply(values.map(|values| Values { data: values_of(values).into(), precision: self.precision }))
    }
}

impl<F: Fn(TensorType, usize, &[f32], Option<&[f32]>) -> Option<Vec<u8>> + Send + Sync> Quantizer<F> {
    /// The function gets a type, the length of a row, whole rows, and perhaps the importance of each column.
    pub fn new(name: &str, function: F) -> Self {
        Self { name: name.into(), function }
    }
}

impl<F: Fn(TensorType, usize, &[f32], Option<&[f32]>) -> Option<Vec<u8>> + Send + Sync> Subject for Quantizer<F> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { quantize: Offer::Any, imatrix: Offer::Any, ..Abilities::default() })
    }

    fn quantize(
        &self,
        ty: TensorType,
        columns: usize,
        values: &[f32],
        importance: Option<&[f32]>,
    ) -> Result<Reply<Data>> {
        reply((self.function)(ty, columns, values, importance).map(|blocks| Bytes::from(blocks).into()))
    }
}

impl<F: Fn(TensorType, usize, &[u8], &[f32]) -> Option<Vec<f32>> + Send + Sync> Multiplier<F> {
    /// The function gets a type, the length of a row, M rows of blocks and N rows of inputs. It gives N rows of M sums.
    pub fn new(name: &str, function: F) -> Self {
        Self { name: name.into(), function }
    }
}

impl<F: Fn(TensorType, usize, &[u8], &[f32]) -> Option<Vec<f32>> + Send + Sync> Subject for Multiplier<F> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { matmul: Offer::Any, ..Abilities::default() })
    }

    fn matmul(&self, Rows { ty, columns, bytes }: Rows, inputs: &[f32]) -> Result<Reply<Values>> {
        let sums = (self.function)(ty, columns, bytes, inputs);
        reply(sums.map(|sums| Values { data: values_of(sums).into(), precision: Precision::F32 }))
    }
}
