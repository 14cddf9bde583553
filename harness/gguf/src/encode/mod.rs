//! Quantizing to ggml's bytes.
//!
//! ggml's searches are chains of f32 sums whose order decides the bytes, so no sum can be spread over lanes. Instead
//! sixteen blocks are quantized side by side, one in each lane. `batch` turns them into that shape, a format's
//! `encode` fills its fields with the help of `search`, and `pack` lays the fields out as the format describes them.
//! Formats that need no search take the shorter way of `nearest`.

pub(crate) mod batch;
pub(crate) mod lanes;
pub(crate) mod loops;
pub(crate) mod nearest;
mod pack;
mod refusals;
pub(crate) mod search;
mod transpose;

use std::sync::Mutex;

use fearless_simd::Level;

use crate::decode::{check_lengths, on_all_cores};
use crate::{Cause, Error, Result, SimdLevel, TensorType};

/// Values that a thread takes at a time, at least.
const SHARE: usize = 1 << 17;

/// A format's quantizer in a loop, for any level.
pub(crate) struct Encoder {
    pub importance: Importance,
    /// Fails with the place of the first value of the first block that cannot be stored.
    pub run: fn(Level, Rows, &mut [u8]) -> Result<(), usize>,
}

/// What a quantizer does with the importance of the columns.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Importance {
    Ignored,
    Used,
    /// Used together with [`batch::Batch::row_mean_square`].
    UsedWithRow,
    Needed,
}

/// What is to be quantized. The lengths have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a> {
    pub ty: TensorType,
    values: &'a [f32],
    columns: usize,
    pub importance: Option<&'a [f32]>,
}

impl TensorType {
    /// Whether [`quantize`] makes this type, as `ggml_quantize_chunk` does.
    pub fn can_quantize(self) -> bool {
        self.format.encoder.is_some()
    }

    /// Whether the importance of the columns changes what [`quantize`] makes.
    pub fn uses_importance(self) -> bool {
        self.format.encoder.as_ref().is_some_and(|encoder| encoder.importance != Importance::Ignored)
    }

    /// Whether [`quantize`] refuses to make this type without the importance of the columns.
    pub fn needs_importance(self) -> bool {
        self.format.encoder.as_ref().is_some_and(|encoder| encoder.importance == Importance::Needed)
    }
}

/// Turns rows of `columns` values into little-endian blocks, which must fill `out` exactly. It runs on this thread.
///
/// The bytes are those of `ggml_quantize_chunk`, built without fused multiply-add. `importance` has a number for each
/// column, as llama.cpp's importance matrices do.
///
/// ```
/// use gguf_exact::{TensorType, quantize};
///
/// let values: Vec<f32> = (0..512).map(|index| (index as f32).sin()).collect();
/// let mut blocks = [0; 2 * TensorType::Q4_K.block_bytes()];
/// quantize(TensorType::Q4_K, &values, 256, None, &mut blocks)?;
/// # Ok::<(), gguf_exact::Error>(())
/// ```
///
/// # Errors
///
/// A value that is not finite, an importance that is negative or not finite, and a block so large that its scale
/// overflows are errors that name their place. `out` then holds nothing of use.
pub fn quantize(
    ty: TensorType,
    values: &[f32],
    columns: usize,
    importance: Option<&[f32]>,
    out: &mut [u8],
) -> Result<()> {
    SimdLevel::best().quantize(ty, values, columns, importance, out)
}

/// [`quantize`] on all cores, if there is enough work for them. The bytes and the errors are the same.
pub fn quantize_parallel(
    ty: TensorType,
    values: &[f32],
    columns: usize,
    importance: Option<&[f32]>,
    out: &mut [u8],
) -> Result<()> {
    let (encoder, rows) = Rows::check(ty, values, columns, importance, out)?;
    let share = SHARE.next_multiple_of(rows.columns * lanes::LANES);
    let refused = Mutex::new(Vec::new());
    on_all_cores(
        values.chunks(share).zip(out.chunks_mut(ty.row_bytes(share))).enumerate(),
        |(index, (values, out))| {
            if let Err(place) = (encoder.run)(Level::new(), Rows { values, ..rows }, out) {
                refused.lock().expect("pushing does not panic").push(index * share + place);
            }
        },
    );
    let first = refused.into_inner().expect("pushing does not panic").into_iter().min();
    first.map_or(Ok(()), |place| Err(explain(ty, values, columns, place)))
}

impl SimdLevel {
    /// [`quantize`] at this level.
    pub fn quantize(
        self,
        ty: TensorType,
        values: &[f32],
        columns: usize,
        importance: Option<&[f32]>,
        out: &mut [u8],
    ) -> Result<()> {
        let (encoder, rows) = Rows::check(ty, values, columns, importance, out)?;
        (encoder.run)(self.0, rows, out).map_err(|place| explain(ty, values, columns, place))
    }
}

impl<'a> Rows<'a> {
    fn check(
        ty: TensorType,
        values: &'a [f32],
        columns: usize,
        importance: Option<&'a [f32]>,
        out: &[u8],
    ) -> Result<(&'static Encoder, Self)> {
        let encoder = ty.format.encoder.as_ref().ok_or(Cause::NoQuantizer(ty))?;
        if !columns.is_multiple_of(ty.block_len()) {
            return Err(Cause::PartialBlock { ty, row: columns as u64 }.into());
        }
        if !values.len().is_multiple_of(columns) {
            return Err(Cause::PartialRow { values: values.len(), columns }.into());
        }
        check_lengths(ty, out, values.len())?;
        match importance {
            None if ty.needs_importance() => return Err(Cause::ImportanceNeeded(ty).into()),
            None => {}
            Some(all) if all.len() != columns => {
                return Err(Cause::ImportanceLength { len: all.len(), columns }.into());
            }
            Some(all) => {
                if let Some(column) = all.iter().position(|value| !(0.0..=f32::MAX).contains(value)) {
                    return Err(Cause::BadImportance { column, value: all[column] }.into());
                }
            }
        }
        // Without importance a block depends on nothing else, so each can count as a row.
        let importance = importance.filter(|_| ty.uses_importance() && !values.is_empty());
        Ok((encoder, Self { ty, values, columns: importance.map_or(ty.block_len(), <[f32]>::len), importance }))
    }
}

/// Why the block at `place` was refused. A value that is not finite spoils other blocks of its row, so it comes first.
fn explain(ty: TensorType, values: &[f32], columns: usize, place: usize) -> Error {
    match values.iter().position(|value| !value.is_finite()) {
        Some(index) => Cause::NotFinite { index, row: index / columns, column: index % columns, value: values[index] },
        None => Cause::ScaleOverflow { ty, row: place / columns, column: place % columns },
    }
    .into()
}
