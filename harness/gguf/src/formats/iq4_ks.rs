//! IQ4_KS: IQ4_K's levels in 8 sub-blocks, each with an odd scale and a bit that raises them. Each row starts with
//! an f32 scale. Iwan Kawrakow's, from ik_llama.cpp.

use super::iq4_k::LEVELS;
use super::prelude::*;

pub(super) static FORMAT: Format = Format {
    id: 144,
    block_len: 256,
    block_bytes: 136,
    row_header_bytes: 4,
    fields: &[
        Field::float("d", Kind::Scale(&Float::F32), 0),
        Field::new("up", Kind::Shift, 8).with("scales", 1, at(|i| 8 * (4 + i))),
        Field::new("sc", Kind::SubScale, 8).with("scales", 7, at(|i| 8 * (4 + i) + 1)),
        Field::new("q", Kind::Code, 256).with("qs", 4, planes(12, 16)),
    ],
    formula: "(d * (2 * sc - 127)) * (kvalues_iq4nl[q] + 4 * up)",
    codebooks: &[codebook!("kvalues_iq4nl", 1)],
    decoder: by_block_after_header!(decode),
    reference: Some("ik_llama.cpp"),
    ..Format::DEFAULT
};

#[inline(always)]
fn decode<S: Simd>(simd: S, header: &[u8; 4], block: &[u8; 136], out: &mut [Row; 16]) {
    let odd = ((codes(load(simd, block, 0), 0) & 0xFE) - 127).to_float::<f32x16<S>>();
    let scales = *(odd * read::<f32>(header, 0));
    let scales = in_memory(&scales);
    for (sub, out) in out.as_chunks_mut().0.iter_mut().enumerate() {
        let levels = &LEVELS[usize::from(block[sub] & 1)];
        *out = levels.nibbles_scaled(load(simd, block, 8 + 16 * sub), f32x16::splat(simd, scales[sub]));
    }
}
