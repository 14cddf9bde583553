//! IQ4_K: IQ4_NL's codes in 16 sub-blocks, each with a six-bit scale and a bit that raises its levels by 4.
//! Iwan Kawrakow's, from ik_llama.cpp.

use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 139,
    block_len: 256,
    block_bytes: 144,
    fields: &[
        Field::scale(0),
        Field::new("up", Kind::Shift, 16).with("extra", 1, packed(2)),
        Field::new("sc", Kind::SubScale, 16).with("scales_l", 4, packed(8)).with("scales_h", 2, packed(4)),
        Field::new("q", Kind::Code, 256).with("qs", 4, planes(16, 16)),
    ],
    formula: "(d * (sc - 32)) * (kvalues_iq4nl[q] + 4 * up)",
    codebooks: &[codebook!("kvalues_iq4nl", 1)],
    decoder: by_block!(decode),
    reference: Some("ik_llama.cpp"),
    ..Format::DEFAULT
};

/// The levels for each value of `up`.
pub(super) static LEVELS: [Codebook; 2] = [raised(0), raised(4)];

const fn raised(by: u8) -> Codebook {
    Codebook::new(&table!(|q| include_bytes!("codebooks/kvalues_iq4nl.bin")[q].wrapping_add(by)))
}

#[inline(always)]
fn decode<S: Simd>(simd: S, block: &[u8; 144], out: &mut [Row; 16]) {
    let low = super::grid::nibble_scales(simd, block, 8);
    let high = ((spread(simd, read(block, 4), 2, 1) << 4) - 32).to_float::<f32x16<S>>();
    let scales = *(half(simd, block, 0) * (low + high));
    let (scales, up) = (in_memory(&scales), usize::from(read::<u16>(block, 2)));
    unroll!(row in 16 => {
        let (qs, scale) = (load(simd, block, 16 + row / 2 * 16), f32x16::splat(simd, scales[row]));
        out[row] = LEVELS[(up >> row) & 1].scaled(qs, row as u32 % 2 * 4, scale);
    });
}
