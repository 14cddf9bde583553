//! F32: IEEE 754 single precision.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 0,
    block_len: 1,
    block_bytes: 4,
    fields: &[Field::float("x", Kind::Value(&Float::F32), 0)],
    formula: "x",
    big_endian: BigEndian::WideItems,
    decoder: Some(|_, bytes, out| bytemuck::cast_slice_mut(out).copy_from_slice(bytes)),
    encoder: by_value!(encode),
    ..Format::DEFAULT
};

#[inline(always)]
fn encode<S: Simd>(x: Floats<S>) -> Row {
    *x
}
