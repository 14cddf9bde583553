//! A pinned worker as the reference for the types that name it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use gguf_exact::{Gguf, TensorType};
use ggufcheck_reference::{PinnedWorker, Reference};

use crate::dump::{Bytes, Contents, Dump};
use crate::subject::{Data, Reply, Rows};
use crate::{Status, Subject, Worker};

/// A sweep's requests are large, and a first numpy function may be slow.
const TIMEOUT: Duration = Duration::from_secs(120);

/// A worker whose answers are the right ones, so that the lack of one is an error.
pub struct WorkerReference(Worker);

impl WorkerReference {
    /// Builds it, unless the cache has it.
    pub fn new(worker: PinnedWorker) -> Result<Self> {
        Ok(Self(Worker::new(worker, Reference::Worker(worker).build()?.command, TIMEOUT)))
    }

    /// The values of some rows, as little-endian f32.
    pub fn values(&self, rows: Rows) -> Result<Bytes> {
        let values = self.0.dequantize(rows)?.and_then(|values| Ok(values.data));
        self.answer(values, rows.ty, 4 * rows.count() * rows.columns)
    }

    /// Rows of blocks from rows of values, if it has a quantizer for the type.
    pub fn blocks(&self, ty: TensorType, columns: usize, values: &[f32]) -> Result<Option<Bytes>> {
        let size = values.len() / columns * ty.row_bytes(columns);
        let quantize = || self.answer(self.0.quantize(ty, columns, values, None)?, ty, size);
        self.0.abilities()?.quantize.declares(ty).then(quantize).transpose()
    }

    fn answer(&self, reply: Reply<Data>, ty: TensorType, size: usize) -> Result<Bytes> {
        let (worker, Reply { answer, log }) = (self.name(), reply.and_then(|data| data.all()));
        let bytes = answer.map_err(|lapse| {
            anyhow!("reference/workers/{worker} has no answer for {ty}: {}\n{log}", Status::from(lapse))
        })?;
        ensure!(bytes.len() == size, "{worker} gives {} bytes for {ty}, where its sizes make {size}", bytes.len());
        Ok(bytes)
    }
}

impl Subject for WorkerReference {
    fn name(&self) -> String {
        self.0.name()
    }

    /// A worker has no reader, so ours finds the rows for it. Of the header, the dump holds only what was asked.
    fn dump(&self, file: &Path) -> Result<Dump> {
        let file = Gguf::open(file)?;
        let mut tensors = Contents::tensors_of(&file);
        for (dump, tensor) in tensors.iter_mut().zip(file.tensors()) {
            let rows = Rows { ty: tensor.ty()?, columns: tensor.row_len() as usize, bytes: tensor.data()? };
            dump.values = Some(self.values(rows).with_context(|| format!("tensor {}", dump.name))?);
            (dump.nb, dump.offset) = (None, None);
        }
        Ok(Dump::Accepted(Contents { tensors, ..Contents::default() }))
    }
}
