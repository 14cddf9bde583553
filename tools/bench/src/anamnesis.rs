//! The anamnesis crate.

use anamnesis::{F32Out, GgufType, dequantize_gguf, dequantize_gguf_blocks};

/// It keeps its own table of ids private.
fn dtype(id: u32) -> Option<GgufType> {
    use GgufType::*;
    let from = |first: u32, types: &[GgufType]| types.get(id.checked_sub(first)? as usize).copied();
    from(0, &[F32, F16, Q4_0, Q4_1])
        .or_else(|| from(6, &[Q5_0, Q5_1, Q8_0, Q8_1, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, Q8_K]))
        .or_else(|| from(16, &[IQ2_XXS, IQ2_XS, IQ3_XXS, IQ1_S, IQ4_NL, IQ3_S, IQ2_S, IQ4_XS]))
        .or_else(|| from(29, &[IQ1_M, BF16]))
        .or_else(|| from(34, &[TQ1_0, TQ2_0]))
        .or_else(|| from(39, &[MXFP4, NVFP4, Q1_0, Q2_0]))
}

pub fn decode(id: u32, blocks: &[u8], out: &mut [f32]) -> Option<()> {
    let count = out.len();
    let (bytes, mut written) = (bytemuck::cast_slice_mut::<_, u8>(out), 0);
    let sink = |block: &[u8]| {
        bytes[written..][..block.len()].copy_from_slice(block);
        written += block.len();
        Ok(())
    };
    dequantize_gguf_blocks::<F32Out, _>(blocks, dtype(id)?, count, sink).ok()
}

pub fn time_allocating(id: u32, blocks: &[u8], count: usize) -> Option<f64> {
    let dtype = dtype(id)?;
    crate::seconds(|| dequantize_gguf::<F32Out>(blocks, dtype, count))
}

pub fn count_keys(path: &str) -> Option<usize> {
    Some(anamnesis::parse_gguf(path).ok()?.metadata().len())
}
