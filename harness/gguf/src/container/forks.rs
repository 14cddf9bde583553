//! What others mean by a type id. A file does not say who wrote it, so only its offsets can tell.

use super::ForeignType;
use super::table::TensorEntry;

/// Who has used this id for something that is not ggml's type of today, as the end of a sentence about it.
pub(crate) fn other_use(id: u32) -> Option<String> {
    if let Some(ForeignType { name, fork, .. }) = ForeignType::from_id(id) {
        return Some(format!("is {name} in the {fork} fork"));
    }
    let other_use = match id {
        4 => "was Q4_2, which ggml removed, and Ollama once used it for MXFP4",
        5 => "was Q4_3, which ggml removed",
        31..=33 => "was a repacked Q4_0, which ggml removed",
        36 => "was a repacked IQ4_NL, which ggml removed, and BitNet uses it for I2_S",
        37 | 38 => "was a repacked IQ4_NL, which ggml removed",
        42 => "is also used by an early Prism fork, for blocks of 128 values",
        43..=48 => "is used by TurboQuant forks for types of their own",
        100..=132 => "is in the range that the ROCmFP4 fork uses",
        142 => "is PQ2_0 in the Prism fork",
        143 => "is PTQ1_0 in the Prism fork",
        _ => return None,
    };
    Some(other_use.into())
}

/// Blocks of another size than ggml's, under one of ggml's ids.
#[derive(Debug, PartialEq, Eq)]
pub struct Geometry {
    /// The type id.
    pub id: u32,
    /// Whose blocks they are.
    pub owner: &'static str,
    /// Values in a block.
    pub block_len: u64,
    /// Bytes in a block.
    pub block_bytes: u64,
}

pub(super) static GEOMETRIES: [Geometry; 3] = [
    Geometry { id: 9, owner: "gguf-py up to 0.19.0", block_len: 32, block_bytes: 40 },
    Geometry { id: 15, owner: "the ik_llama.cpp fork", block_len: 256, block_bytes: 296 },
    Geometry { id: 42, owner: "an early Prism fork", block_len: 128, block_bytes: 34 },
];

impl Geometry {
    fn n_bytes(&self, entry: &TensorEntry) -> Option<u64> {
        let blocks = entry.ne.iter().product::<u64>() / self.block_len;
        blocks.checked_mul(self.block_bytes).filter(|_| entry.ne[0].is_multiple_of(self.block_len))
    }
}

/// The geometries that fit the room of some tensor where ggml's does not.
pub(super) fn geometries_in<'a>(
    entries: impl Iterator<Item = TensorEntry<'a>> + Clone,
    data_len: u64,
    alignment: u64,
) -> Vec<&'static Geometry> {
    let entries = || entries.clone().filter(|entry| !entry.ne.contains(&0));
    let mut offsets: Vec<_> = entries().map(|entry| entry.offset).collect();
    offsets.sort_unstable();
    let is_used = |geometry: &&Geometry| {
        let (mut fits_last, mut ggml_fits_some) = (false, false);
        for entry in entries().filter(|entry| entry.type_id == geometry.id) {
            let next = offsets.get(offsets.partition_point(|&offset| offset <= entry.offset));
            let room = next.unwrap_or(&data_len).saturating_sub(entry.offset);
            let fills = |n_bytes: u64| room.checked_sub(n_bytes).is_some_and(|spare| spare < alignment);
            match (entry.n_bytes.is_some_and(fills), geometry.n_bytes(&entry).is_some_and(fills)) {
                (false, true) if next.is_some() => return true,
                (false, true) => fits_last = true,
                (true, false) => ggml_fits_some = true,
                _ => {}
            }
        }
        // The end of a file is weaker evidence than an offset: the file may have been cut there.
        fits_last && !ggml_fits_some
    };
    GEOMETRIES.iter().filter(is_used).collect()
}
