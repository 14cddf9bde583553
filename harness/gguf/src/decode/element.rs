//! The number types that can be decoded into.

use fearless_simd::{Level, dispatch};
use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{STAGE, bytes_for, check_lengths, dequantize};
use crate::{Result, TensorType};

/// `f32`, [`f16`](struct@f16) or [`bf16`]. The narrow ones are the exact `f32`, rounded once to nearest even.
pub trait Element: bytemuck::Pod + Send + Sync + Sealed {}

pub trait Sealed: Sized {
    fn decode(ty: TensorType, blocks: &[u8], out: &mut [Self]) -> Result<()>;
}

/// [`dequantize`] into any [`Element`]. It too runs on this thread and allocates nothing but room for a
/// row that has a header.
pub fn dequantize_as<T: Element>(ty: TensorType, blocks: &[u8], out: &mut [T]) -> Result<()> {
    T::decode(ty, blocks, out)
}

impl Element for f32 {}
impl Element for f16 {}
impl Element for bf16 {}

impl Sealed for f32 {
    fn decode(ty: TensorType, blocks: &[u8], out: &mut [Self]) -> Result<()> {
        dequantize(ty, blocks, out)
    }
}

impl Sealed for f16 {
    fn decode(ty: TensorType, blocks: &[u8], out: &mut [Self]) -> Result<()> {
        decode_and_round(ty, blocks, out, <[f16]>::convert_from_f32_slice)
    }
}

impl Sealed for bf16 {
    fn decode(ty: TensorType, blocks: &[u8], out: &mut [Self]) -> Result<()> {
        // The slice method of `half` is not compiled for this CPU.
        decode_and_round(ty, blocks, out, |out, exact| {
            dispatch!(Level::new(), _ => for (out, &exact) in out.iter_mut().zip(exact) {
                *out = bf16::from_f32(exact);
            })
        })
    }
}

fn decode_and_round<T>(ty: TensorType, blocks: &[u8], out: &mut [T], round: fn(&mut [T], &[f32])) -> Result<()> {
    let grain = check_lengths(ty, blocks, out.len())?;
    let (step, mut small, mut large) = (STAGE.next_multiple_of(grain), [0.0; STAGE], Vec::new());
    let stage = if step > STAGE {
        large.resize(step, 0.0);
        &mut large[..]
    } else {
        &mut small[..]
    };
    for (blocks, out) in blocks.chunks(bytes_for(ty, grain, step)).zip(out.chunks_mut(step)) {
        let exact = &mut stage[..out.len()];
        dequantize(ty, blocks, exact)?;
        round(out, exact);
    }
    Ok(())
}
