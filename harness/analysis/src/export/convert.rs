//! A part of a tensor in the type that it is written as.

use std::cell::RefCell;
use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use gguf_exact::{Element, TensorType, bf16, dequantize_as, f16};

use super::Item;
use crate::Result;
use crate::source::{Source, Stage, stages};

thread_local! {
    /// Kept between parts, since new pages cost more than decoding into them.
    static BUFFER: RefCell<Vec<f32>> = const { RefCell::new(Vec::new()) };
}

/// Hands the bytes of some values to `write`, and counts those that overflow.
pub(super) fn convert(item: &Item, values: Range<u64>, write: impl Fn(&[u8]) -> Result<()>) -> Result<u64> {
    let (source, len) = (&item.source, (values.end - values.start) as usize);
    if item.ty == source.ty && source.scales.is_empty() {
        return write(&source.blocks(values)).map(|()| 0);
    }
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(len.max(buffer.len()), 0.0);
        let overflowed = match item.ty {
            ty if ty == TensorType::F16 => narrow(source, values, cast_slice_mut(buffer), f16::is_infinite),
            ty if ty == TensorType::BF16 => narrow(source, values, cast_slice_mut(buffer), bf16::is_infinite),
            _ => {
                source.decode(values.start, &mut buffer[..len]);
                0
            }
        };
        write(&cast_slice(buffer)[..len * item.ty.block_bytes()]).map(|()| overflowed)
    })
}

fn narrow<T: Element>(source: &Source, values: Range<u64>, out: &mut [T], is_infinite: impl Fn(T) -> bool) -> u64 {
    let (first, stage) = (values.start, &mut Stage::default());
    let round = |values: Range<u64>| {
        let rounded = &mut out[(values.start - first) as usize..(values.end - first) as usize];
        let exact = source.floats(values, stage);
        dequantize_as(TensorType::F32, cast_slice(exact), rounded).expect("there are as many of each");
        if !rounded.iter().fold(false, |any, &x| any | is_infinite(x)) {
            return 0;
        }
        rounded.iter().zip(exact).filter(|&(&rounded, exact)| is_infinite(rounded) && exact.is_finite()).count() as u64
    };
    stages(values).map(round).sum()
}
