//! Our own implementation as a subject, and as an adapter.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use gguf_exact::{Cause, Gguf, SimdLevel, Tensor, TensorType};

use super::{Abilities, Data, Lapse, Offer, Reads, Reply, Rows, Subject, Values};
use crate::Dump;
use crate::dump::{Bytes, Contents, Precision, values_of};

/// Our implementation, at one SIMD level.
pub struct Ours(pub SimdLevel);

impl Subject for Ours {
    fn name(&self) -> String {
        format!("gguf-exact at {}", self.0.name())
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { read: Some(Reads::Whole), quantize: Offer::Any, imatrix: Offer::Any, ..Abilities::default() })
    }

    fn dump(&self, file: &Path) -> Result<Dump> {
        describe(file, |_, tensor| Ok(Some(self.values(tensor, 0..tensor.n_values())?)))
    }

    fn dequantize(&self, rows: Rows) -> Result<Reply<Values>> {
        Ok(Reply::of(Values { data: self.decode(rows)?.into(), precision: Precision::Native }))
    }

    fn quantize(
        &self,
        ty: TensorType,
        columns: usize,
        values: &[f32],
        importance: Option<&[f32]>,
    ) -> Result<Reply<Data>> {
        let mut blocks = vec![0; values.len() / columns * ty.row_bytes(columns)];
        let done = self.0.quantize(ty, values, columns, importance, &mut blocks);
        Ok(done.map_or_else(|error| Lapse::Error(error.to_string()).into(), |()| Reply::of(Bytes::from(blocks).into())))
    }
}

impl Ours {
    /// A range of a tensor's values, as a dump holds them.
    pub(crate) fn values(&self, tensor: Tensor, range: Range<u64>) -> gguf_exact::Result<Bytes> {
        let (ty, row) = (tensor.ty()?, tensor.row_len());
        // Whole rows go to the kernel as they are stored, with one header for all their blocks.
        let is_rows = !range.is_empty() && range.start.is_multiple_of(row) && range.end.is_multiple_of(row);
        let columns = if is_rows { row as usize } else { ty.block_len() };
        self.decode(Rows { ty, columns, bytes: &ty.to_rows(&tensor.blocks(range)?, columns) })
    }

    fn decode(&self, rows: Rows) -> gguf_exact::Result<Bytes> {
        if !rows.ty.decodes_to_f32() {
            return Ok(Bytes::copy_from_slice(rows.bytes));
        }
        let mut floats = vec![0.0; rows.count() * rows.columns];
        self.0.dequantize(rows.ty, rows.bytes, &mut floats).map(|()| values_of(floats))
    }
}

/// Our reading of a file. `values` gets each tensor whose blocks have a meaning, and its error is no verdict.
fn describe(path: &Path, mut values: impl FnMut(usize, Tensor) -> Result<Option<Bytes>>) -> Result<Dump> {
    let file = match Gguf::open(path) {
        Ok(file) => file,
        Err(error) if matches!(error.cause(), Cause::Io(_)) => return Err(error.into()),
        Err(error) => return Ok(Dump::rejected(error)),
    };
    let mut contents = Contents::of(&file);
    for (index, (dump, tensor)) in contents.tensors.iter_mut().zip(file.tensors()).enumerate() {
        match tensor.blocks(0..0) {
            Err(error) => dump.unsupported = Some(error.cause().to_string()),
            Ok(_) => dump.values = values(index, tensor)?,
        }
    }
    Ok(Dump::Accepted(contents))
}

/// Our implementation as an adapter. `dump.json` comes last, so a dump that has one is whole.
pub fn write_our_dump(path: &Path, folder: &Path) -> Result<()> {
    const PIECE: u64 = 1 << 16;
    let failed = || format!("cannot write to {}", folder.display());
    // An earlier dump's files would be taken for values of this one.
    let is_empty = folder.read_dir().map_or(true, |mut entries| entries.next().is_none());
    anyhow::ensure!(is_empty, "{} is not empty", folder.display());
    fs::metadata(path).with_context(|| path.display().to_string())?;
    fs::create_dir_all(folder).with_context(failed)?;
    let dump = describe(path, |index, tensor| {
        let mut out = File::create(folder.join(format!("{index}.bin"))).with_context(failed)?;
        for start in (0..tensor.n_values()).step_by(PIECE as usize) {
            let values = Ours(SimdLevel::best()).values(tensor, start..tensor.n_values().min(start + PIECE))?;
            out.write_all(&values).with_context(failed)?;
        }
        Ok(None)
    })?;
    fs::write(folder.join("dump.json"), serde_json::to_vec(&dump)?).with_context(failed)
}
