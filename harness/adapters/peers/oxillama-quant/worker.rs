//! oxillama-quant's `dequantize_to_f32` and `gemv`. Types go by id, as they would from a file.

use anyhow::{Context, Result};
use common::Peer;
use oxillama_gguf::GgufTensorType;
use oxillama_quant::{QuantTensor, dequantize_to_f32, global_dispatcher};

struct Oxillama;

fn with_id(id: &str) -> Result<GgufTensorType> {
    GgufTensorType::from_u32(id.parse()?).context("no such type")
}

fn count(ty: GgufTensorType, blocks: &[u8]) -> usize {
    blocks.len() / ty.block_bytes() * ty.block_size()
}

impl Peer for Oxillama {
    fn hello() -> String {
        let ids: Vec<_> = global_dispatcher().supported_types().into_iter().map(|ty| (ty as u32).to_string()).collect();
        format!("dequantize={0} matmul={0}", ids.join(","))
    }

    fn dequantize(ty: &str, blocks: &[u8]) -> Result<Vec<f32>> {
        let ty = with_id(ty)?;
        Ok(dequantize_to_f32(blocks, ty, count(ty, blocks))?)
    }

    fn matmul(ty: &str, columns: usize, weights: &[u8], inputs: &[f32]) -> Result<Vec<f32>> {
        let ty = with_id(ty)?;
        let (kernel, rows) = (global_dispatcher().get_kernel(ty)?, count(ty, weights) / columns);
        let weights = QuantTensor::new(weights.to_vec(), vec![rows, columns], ty);
        let mut products = Vec::new();
        for input in inputs.chunks(columns) {
            let mut product = vec![0.0; rows];
            kernel.gemv(&weights, input, &mut product)?;
            products.extend(product);
        }
        Ok(products)
    }
}

fn main() -> Result<()> {
    common::serve::<Oxillama>()
}
