//! gguf-exact, as a downstream crate calls it.

use std::sync::LazyLock;

use gguf_exact::{Gguf, SimdLevel, TensorType};

static AVX2: LazyLock<Option<SimdLevel>> =
    LazyLock::new(|| SimdLevel::available().into_iter().find(|level| level.name() == "AVX2"));

pub fn decode(id: u32, blocks: &[u8], out: &mut [f32]) -> Option<()> {
    let ty = TensorType::from_id(id)?;
    if cfg!(feature = "ours-at-avx2") {
        (*AVX2)?.dequantize(ty, blocks, out).ok()
    } else {
        gguf_exact::dequantize(ty, blocks, out).ok()
    }
}

pub fn time_allocating(id: u32, blocks: &[u8], _count: usize) -> Option<f64> {
    let ty = TensorType::from_id(id)?;
    crate::seconds(|| gguf_exact::dequantize_to_vec::<f32>(ty, blocks))
}

pub fn count_keys(path: &str) -> Option<usize> {
    Some(Gguf::open(path).ok()?.metadata().len())
}
