//! Cutting a large file into small ones, so that an adapter's output fits on any disk.

use std::fs::File;
use std::io::BufWriter;
use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use gguf_exact::{Gguf, Tensor, Writer};

use crate::compare::Layout;

/// Some of a tensor's values.
pub struct Part<'a> {
    /// The tensor's place in its file.
    pub index: usize,
    pub tensor: Tensor<'a>,
    pub values: Range<u64>,
}

/// The parts of each slice, in file order. No slice decodes to more than `most_bytes`, or holds a tensor twice.
pub fn cut(file: &Gguf, most_bytes: u64) -> Vec<Vec<Part<'_>>> {
    let (mut slices, mut room) = (vec![Vec::new()], most_bytes);
    for (index, tensor) in file.tensors().enumerate() {
        let (ty, n_values) = (tensor.ty().ok(), tensor.n_values());
        let width = Layout::of(ty).bytes as u64;
        // Whole rows if one fits, and else whole blocks.
        let fitting = Some(tensor.row_len()).filter(|row| (1..=most_bytes / width).contains(row));
        let unit = fitting.unwrap_or(ty.map_or(1, |ty| ty.block_len() as u64));
        // A tensor of an unknown type has no values to give, whatever its shape says.
        let (n_values, step) = (if ty.is_some() { n_values } else { 0 }, (most_bytes / width / unit).max(1) * unit);
        for start in (0..n_values.max(1)).step_by(step as usize) {
            let values = start..n_values.min(start + step);
            let size = (values.end - start) * width;
            if start > 0 || (size > room && room < most_bytes) {
                slices.push(Vec::new());
                room = most_bytes;
            }
            room = room.saturating_sub(size);
            slices.last_mut().expect("there is a first slice").push(Part { index, tensor, values });
        }
    }
    slices
}

/// Writes a slice as a file of its own. The first has the metadata, but for what makes a file a shard.
pub fn write(file: &Gguf, parts: &[Part], is_first: bool, path: &Path) -> Result<()> {
    let mut writer = Writer::new(file.encoding());
    for (key, value) in file.metadata().filter(|(key, _)| is_first && is_kept(key)) {
        writer.key(key, value);
    }
    for Part { tensor, values, .. } in parts {
        let (Ok(ty), Ok(data)) = (tensor.ty(), tensor.data()) else { continue };
        let ne = match values.end - values.start {
            len if len == tensor.n_values() => tensor.ne().to_vec(),
            len if len.is_multiple_of(tensor.row_len()) => vec![tensor.row_len(), len / tensor.row_len()],
            len => vec![len],
        };
        let byte_of = |value: u64| value as usize / ty.block_len() * ty.block_bytes();
        writer.raw_tensor(tensor.name(), ty.id(), &ne, None, data[byte_of(values.start)..byte_of(values.end)].into());
    }
    Ok(writer.write_to(BufWriter::new(File::create(path)?))?)
}

/// Whether the first slice has this key.
pub fn is_kept(key: &[u8]) -> bool {
    !key.starts_with(b"split.")
}
