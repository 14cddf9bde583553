//! Our reader as a subject: with our kernels, or with somebody else's.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use gguf_exact::{Cause, Gguf, SimdLevel, Tensor, TensorType};

use super::Subject;
use crate::Dump;
use crate::dump::{Bytes, Contents, Precision, values_of};

/// Our implementation, at one SIMD level.
pub struct Ours(pub SimdLevel);

impl Subject for Ours {
    fn name(&self) -> String {
        format!("gguf-exact at {}", self.0.name())
    }

    fn dump(&self, file: &Path) -> Result<Dump> {
        read(file, Precision::F32, |tensor| values(self.0, tensor, 0..tensor.n_values()).ok())
    }
}

/// A function from blocks to floats, behind our reader. It gives `None` for a type that it does not support.
pub struct Dequantizer<F> {
    name: String,
    precision: Precision,
    function: F,
}

impl<F: Fn(TensorType, &[u8]) -> Option<Vec<f32>> + Send + Sync> Dequantizer<F> {
    /// The function gets a whole tensor's little-endian blocks. It is not asked for the integer types or F64.
    pub fn new(name: &str, function: F) -> Self {
        Self { name: name.into(), precision: Precision::F32, function }
    }

    /// Declares that the function's results were rounded to f16 or bf16.
    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }
}

impl<F: Fn(TensorType, &[u8]) -> Option<Vec<f32>> + Send + Sync> Subject for Dequantizer<F> {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn dump(&self, file: &Path) -> Result<Dump> {
        read(file, self.precision, |tensor| {
            let ty = tensor.ty().ok().filter(|ty| ty.decodes_to_f32())?;
            (self.function)(ty, &tensor.blocks(0..tensor.n_values()).ok()?).map(values_of)
        })
    }

    /// Or else a misspelt type name would pass, on the strength of our reader.
    fn check(&self) -> Result<()> {
        let supports =
            |&ty: &TensorType| ty.decodes_to_f32() && (self.function)(ty, &vec![0; ty.block_bytes()]).is_some();
        anyhow::ensure!(TensorType::ALL.iter().any(supports), "{} gives None for every type", self.name);
        Ok(())
    }
}

/// A file that cannot be read at all is an error, not a verdict.
fn open(path: &Path) -> Result<Result<Gguf, Dump>> {
    match Gguf::open(path) {
        Err(error) if matches!(error.cause(), Cause::Io(_)) => Err(error.into()),
        opened => Ok(opened.map_err(Dump::rejected)),
    }
}

fn read(path: &Path, precision: Precision, values: impl Fn(Tensor) -> Option<Bytes>) -> Result<Dump> {
    let accepted = |file: Gguf| {
        let mut contents = Contents::of(&file);
        for (dump, tensor) in contents.tensors.iter_mut().zip(file.tensors()) {
            (dump.precision, dump.values) = (precision, values(tensor));
        }
        Dump::Accepted(contents)
    };
    Ok(open(path)?.map_or_else(|rejected| rejected, accepted))
}

/// A range of a tensor's values, as a dump holds them.
pub(crate) fn values(level: SimdLevel, tensor: Tensor, range: Range<u64>) -> gguf_exact::Result<Bytes> {
    let (ty, len) = (tensor.ty()?, (range.end - range.start) as usize);
    let blocks = tensor.blocks(range)?;
    if !ty.decodes_to_f32() {
        return Ok(blocks.into_owned().into());
    }
    let mut floats = vec![0.0; len];
    level.dequantize(ty, &blocks, &mut floats)?;
    Ok(values_of(floats))
}

/// Cuts a tensor's values into ranges of whole blocks that fit in a cache.
pub(crate) fn each_piece(values: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    const PIECE: u64 = 1 << 16;
    values.clone().step_by(PIECE as usize).map(move |start| start..values.end.min(start + PIECE))
}

/// Our implementation as an adapter. `dump.json` comes last, so a dump that has one is whole.
pub fn write_our_dump(path: &Path, folder: &Path) -> Result<()> {
    let opened = open(path)?;
    let failed = || format!("cannot write to {}", folder.display());
    fs::create_dir_all(folder).with_context(failed)?;
    // An earlier dump's files would be taken for values of this one.
    anyhow::ensure!(folder.read_dir()?.next().is_none(), "{} is not empty", folder.display());
    let write_values = |file: &Gguf| -> Result<Dump> {
        let mut contents = Contents::of(file);
        for (index, tensor) in file.tensors().enumerate() {
            if let Err(error) = tensor.blocks(0..0) {
                contents.tensors[index].unsupported = Some(error.cause().to_string());
                continue;
            }
            let mut out = File::create(folder.join(format!("{index}.bin")))?;
            for piece in each_piece(0..tensor.n_values()) {
                out.write_all(&values(SimdLevel::best(), tensor, piece)?)?;
            }
        }
        Ok(Dump::Accepted(contents))
    };
    let dump = opened.map_or_else(Ok, |file| write_values(&file)).with_context(failed)?;
    fs::write(folder.join("dump.json"), serde_json::to_vec(&dump)?).with_context(failed)
}
