//! A model's values as safetensors, or one tensor's as `.npy`.

mod convert;
mod header;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use gguf_exact::{Model, TensorType};
use rayon::prelude::*;
use serde::Serialize;

use self::convert::convert;
use crate::output::refusal;
use crate::source::Source;
use crate::validate::check_layout;
use crate::weights::Catalog;
use crate::work::Work;
use crate::{Output, Progress, Result, Text, View, Watch};

/// What floats are written as. Integer and F64 tensors always keep their own type.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Dtype {
    #[default]
    F32,
    F16,
    Bf16,
}

/// What to export, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The names of the tensors to write; all if it is empty.
    pub tensors: &'a [&'a [u8]],
    /// Whether separate scales are applied, and shapes restored.
    pub view: View,
    /// What floats are written as.
    pub dtype: Dtype,
    /// Whether a file that exists may be replaced.
    pub replace: bool,
}

/// What was written.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Exported<'a> {
    pub path: Text<'a>,
    pub dtype: Dtype,
    pub n_tensors: usize,
    /// Those that were multiplied by a separate scale.
    pub n_scaled: usize,
    pub n_bytes: u64,
    /// Finite values that were too large for `dtype`, and are infinite in the file.
    pub overflowed: u64,
}

/// A tensor, and the plain type that it is written as.
struct Item<'a> {
    source: Source<'a>,
    ne: Vec<u64>,
    ty: TensorType,
    /// Where it goes, from the end of the header.
    start: u64,
}

impl Item<'_> {
    fn n_bytes(&self) -> u64 {
        self.source.len() * self.ty.block_bytes() as u64
    }

    /// In numpy's order: the row length last.
    fn shape(&self) -> impl Iterator<Item = u64> {
        self.ne.iter().rev().copied()
    }
}

/// Writes `path` in the format that its ending names. On any error, nothing is left behind or replaced.
pub fn export<'a>(model: &Model, path: &'a Path, options: Options, progress: Progress) -> Result<Exported<'a>> {
    let (output, exported) = Watch::during(&[model], || write(model, path, options, progress))?;
    output.finish().map(|()| exported)
}

fn write<'a>(
    model: &Model,
    path: &'a Path,
    options: Options,
    progress: Progress,
) -> Result<(Output<'a>, Exported<'a>)> {
    check_layout(model)?;
    let (catalog, mut seen) = (Catalog::new(model, options.view), HashSet::new());
    let tensors: Vec<_> = match options.tensors {
        [] => catalog.iter().collect(),
        names => {
            names.iter().filter(|&name| seen.insert(name)).map(|name| catalog.find(name)).collect::<Result<_>>()?
        }
    };
    let float = TensorType::from_name(&options.dtype.to_string()).expect("each dtype is a tensor type");
    let mut items = Vec::new();
    for weights in tensors {
        let source = weights.source()?;
        let ty = if source.ty.decodes_to_f32() { float } else { source.ty };
        items.push(Item { source, ne: weights.ne, ty, start: 0 });
    }
    // Widest first, so that every tensor is aligned with no gaps.
    items.sort_by_key(|item| std::cmp::Reverse(item.ty.block_bytes()));
    let mut end = 0;
    for item in &mut items {
        item.start = end;
        end += item.n_bytes();
    }

    let out = Output::create(path, options.replace, &[model])?;
    let header = header::of(path, &items).map_err(|why| refusal(path, &why))?;
    out.write_at(0, &header)?;
    let data = header.len() as u64;

    let work = Work::new(progress, items.iter().map(|item| item.source.len()));
    let failed = AtomicBool::new(false);
    let write_item = |item: &Item| {
        let share = |values: Range<u64>| {
            // Once the disk is full, the rest is not worth decoding.
            if failed.load(Relaxed) {
                return Ok(0);
            }
            let offset = data + item.start + values.start * item.ty.block_bytes() as u64;
            convert(item, values, |bytes| out.write_at(offset, bytes)).inspect_err(|_| failed.store(true, Relaxed))
        };
        work.fold(0..item.source.len(), &share, &|first, second| first + second)
    };
    let overflowed = items.par_iter().map(write_item).sum::<Result<u64>>()?;
    work.finish()?;
    let exported = Exported {
        path: Text::path(path),
        dtype: options.dtype,
        n_tensors: items.len(),
        n_scaled: items.iter().filter(|item| !item.source.scales.is_empty()).count(),
        n_bytes: data + end,
        overflowed,
    };
    Ok((out, exported))
}
