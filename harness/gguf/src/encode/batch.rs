//! Sixteen blocks side by side, as a format's quantizer sees them, and the loop that makes them.

use super::lanes::*;
pub(crate) use super::pack::Packing;
use super::refusals::Refusals;
use super::transpose::{gather, scatter};
use super::{Importance, Rows};
use crate::Field;
use crate::decode::lanes::*;

/// Sixteen blocks, one in each lane.
pub struct Batch<'a, S: Simd> {
    pub simd: S,
    pub values: &'a [Floats<S>],
    /// That of each value's column.
    pub importance: Option<&'a [Floats<S>]>,
    /// Of the whole row that a block is in, if the format asks for it.
    pub row_mean_square: Floats<S>,
    pub refusals: Refusals,
    fields: &'static [Field],
}

impl<S: Simd> Batch<'_, S> {
    /// Stores a scale as an f16 and gives what was stored. A block is refused if that is not finite.
    #[inline(always)]
    pub fn store_half(&self, scale: Floats<S>, field: &mut [Ints<S>]) -> Floats<S> {
        let stored;
        (field[0], stored) = self.refusals.half(scale);
        stored
    }

    /// The mean of the squares of a block's values, `times` a power of two.
    #[inline(always)]
    pub fn mean_square(&self, times: f32) -> Floats<S> {
        sum_of_squares(self.values) * (times / self.values.len() as f32)
    }

    /// Shares the items out among the fields.
    #[inline(always)]
    pub fn split<'a, const FIELDS: usize>(&self, mut items: &'a mut [Ints<S>]) -> Items<'a, S, FIELDS> {
        std::array::from_fn(|field| items.split_off_mut(..self.fields[field].count).expect("each item has room"))
    }
}

/// Runs `encode` on every sixteen blocks. The lanes after the last block repeat it.
#[inline(never)]
pub fn run<S: Simd>(
    simd: S,
    Rows { ty, values, columns, importance }: Rows,
    packing: &Packing,
    encode: fn(&Batch<S>, &mut [Ints<S>]),
    out: &mut [u8],
) -> Result<(), usize> {
    let (len, bytes, fields) = (ty.block_len(), ty.block_bytes(), ty.fields());
    let wants_rows = ty.format.encoder.as_ref().is_some_and(|it| it.importance == Importance::UsedWithRow);
    let zero = all(simd, 0.0);
    let mut floats = vec![zero; len + importance.map_or(0, |_| len) + bytes.div_ceil(4).next_multiple_of(LANES)];
    let (x, rest) = floats.split_at_mut(len);
    let (weights, words) = rest.split_at_mut(importance.map_or(0, |_| len));
    let mut items = vec![Ints::splat(simd, 0); fields.iter().map(|field| field.count).sum()];
    let mut blocks = vec![0; LANES * bytes + size_of::<Row>()];
    let (mut rows, mut row_mean_square) = (zero, zero);

    vectorized!(simd, {
        for (index, out) in out.chunks_mut(LANES * bytes).enumerate() {
            let first = index * LANES * len;
            let starts: [usize; LANES] = std::array::from_fn(|lane| (first + lane * len).min(values.len() - len));
            let sum = gather(simd, values, &starts, x);
            if !sum.is_finite().all_true() && !values[first..starts[LANES - 1] + len].iter().all(|x| x.is_finite()) {
                return Err(first);
            }
            if let Some(importance) = importance {
                gather(simd, importance, &starts.map(|start| start % columns), weights);
                if wants_rows {
                    if first.is_multiple_of(LANES * columns) {
                        rows = mean_squares(simd, &values[first..], columns);
                    }
                    row_mean_square = Floats::from_fn(simd, |lane| rows[starts[lane] / columns % LANES]);
                }
            }
            let importance = importance.map(|_| &*weights);
            let batch = Batch { simd, values: x, importance, row_mean_square, fields, refusals: Refusals::default() };
            encode(&batch, &mut items);
            batch.refusals.check().map_err(|lane| starts[lane])?;
            packing.pack(simd, &items, words);
            scatter(words, bytes, &mut blocks);
            out.copy_from_slice(&blocks[..out.len()]);
        }
        Ok(())
    })
}

/// Of the first sixteen rows, one in each lane.
#[inline(always)]
fn mean_squares<S: Simd>(simd: S, values: &[f32], columns: usize) -> Floats<S> {
    let starts = std::array::from_fn(|row| (row * columns).min(values.len() - columns));
    let (mut sum, mut tile) = (all(simd, 0.0), [all(simd, 0.0); LANES]);
    for column in (0..columns).step_by(LANES) {
        gather(simd, &values[column..], &starts, &mut tile);
        for x in tile {
            sum += x * x;
        }
    }
    sum / columns as f32
}
