//! A part of a tensor in the type that it is written as.

use std::ops::Range;

use bytemuck::{cast_slice, zeroed_vec};
use gguf_exact::{Element, TensorType, bf16, f16};

use super::Item;
use crate::Result;
use crate::source::Source;

/// Hands the bytes of some values to `write`, and counts those that overflow.
pub(super) fn convert(item: &Item, values: Range<u64>, write: impl Fn(&[u8]) -> Result<()>) -> Result<u64> {
    let source = &item.source;
    match item.ty {
        ty if ty == source.ty => write(&source.blocks(values)).map(|()| 0),
        ty if ty == TensorType::F16 => narrow(source, values, f16::is_infinite, write),
        ty if ty == TensorType::BF16 => narrow(source, values, bf16::is_infinite, write),
        _ => write(cast_slice(&decoded::<f32>(source, &values))).map(|()| 0),
    }
}

fn narrow<T: Element>(
    source: &Source,
    values: Range<u64>,
    is_infinite: impl Fn(T) -> bool,
    write: impl Fn(&[u8]) -> Result<()>,
) -> Result<u64> {
    let rounded = decoded::<T>(source, &values);
    write(cast_slice(&rounded))?;
    if !rounded.iter().fold(false, |any, &x| any | is_infinite(x)) {
        return Ok(0);
    }
    let pairs = rounded.into_iter().zip(decoded::<f32>(source, &values));
    Ok(pairs.filter(|&(rounded, exact)| is_infinite(rounded) && exact.is_finite()).count() as u64)
}

fn decoded<T: Element>(source: &Source, values: &Range<u64>) -> Vec<T> {
    let mut out = zeroed_vec((values.end - values.start) as usize);
    source.decode(values.start, &mut out);
    out
}
