//! Real weights in each type, as its reference quantizes them. They are made once, and are then inputs of the corpus.

use anyhow::Result;
use gguf_exact::TensorType;
use ggufcheck_conformance::subject::WorkerReference;
use ggufcheck_corpus::values::{REAL_ROW_LEN, real_blocks, slug};
use ggufcheck_reference::{PinnedWorker, ggml};

use crate::generated::Files;
use crate::probe::Probe;

/// For each type that has none yet, and whose reference can quantize it.
pub fn missing(types: &[TensorType]) -> Result<Files> {
    let weights: Vec<f32> =
        bytemuck::pod_collect_to_vec(&crate::shell()?.read_binary_file("corpus/inputs/gpt2-slice.bin")?);
    let mut files = Files::new();
    for &ty in types.iter().filter(|&&ty| real_blocks(ty).is_none() && REAL_ROW_LEN.is_multiple_of(ty.block_len())) {
        let rows = match ty.fork().map(PinnedWorker::new) {
            Some(worker) if worker.obstacle().is_some() => None,
            Some(worker) => WorkerReference::new(worker)?.blocks(ty, REAL_ROW_LEN, &weights)?.map(Vec::from),
            None => {
                let ggml = Probe::ggml(ggml::EXACT)?;
                let rows: Option<Vec<_>> = weights.chunks(REAL_ROW_LEN).map(|row| ggml.quantize(ty, row)).collect();
                rows.map(|rows| rows.concat())
            }
        };
        files.extend(rows.map(|rows| (format!("corpus/inputs/real/{}.bin", slug(ty)), rows)));
    }
    Ok(files)
}
