//! A close look at one tensor on both sides.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use gguf_exact::Model;
use itertools::Itertools;
use serde::Serialize;

use super::median::median;
use super::{BLOCK, Options, Requantized, Rounding, comparable};
use crate::recipe::Recipe;
use crate::source::{Exact, Source, Stage};
use crate::squares::Squares;
use crate::statistics::{PASSES, Statistics};
use crate::weights::Catalog;
use crate::work::Work;
use crate::{Error, Imatrix, Progress, Result, Text, Watch, Weights};

const BINS: usize = 120;
const MOST_POINTS: u64 = 1 << 14;
/// Blocks that are listed for their error, and as many for its ratio.
const WORST: usize = 5;

/// One tensor on both sides, and its error block by block.
#[derive(Debug, Serialize)]
pub struct Detail<'a> {
    /// The tensor's name.
    pub name: Text<'a>,
    /// Its type in A, and in B.
    pub types: [&'static str; 2],
    /// A's values. The histogram has the same bins as B's.
    pub a: Statistics,
    /// B's values.
    pub b: Statistics,
    /// How many blocks of [`BLOCK`] values there are. The last may be short.
    pub blocks: u64,
    /// The median of a block's RMS difference over A's largest magnitude in it. Blocks that are all zero in A,
    /// or not finite, are left out.
    pub median_ratio: Option<f64>,
    /// What rounding to the coarser of the two types predicts for that ratio, if that type only rounds.
    pub rounding: Option<Rounding>,
    /// Otherwise, what ggml's quantizer gives for it.
    pub requantized: Option<Requantized>,
    /// One block in this many is in `points`.
    pub point_stride: u64,
    /// For those blocks, A's largest magnitude and the RMS difference.
    pub points: Vec<[f64; 2]>,
    /// Of all blocks, those with the largest RMS difference and those with the largest ratio, by falling difference.
    pub worst: Vec<WorstBlock>,
}

/// A block of [`BLOCK`] values that is far from A's.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct WorstBlock {
    /// Its index among the blocks of [`BLOCK`].
    pub block: u64,
    /// The row of its first value.
    pub row: u64,
    /// The column of its first value.
    pub column: u64,
    /// Where the stored block that holds that value starts in B's file.
    pub offset_b: u64,
    /// A's largest magnitude in it.
    pub largest: f64,
    /// The RMS difference.
    pub rms: f64,
    /// That over `largest`.
    pub ratio: f64,
}

impl<'a> Detail<'a> {
    /// Looks at the tensor of this name, which must have one shape in both models.
    pub fn of(a: &'a Model, b: &'a Model, name: &[u8], options: Options, progress: Progress) -> Result<Self> {
        let find = |model| Catalog::new(model, options.view).find(name);
        Watch::during(&[a, b], || Self::compare(&find(a)?, &find(b)?, options.imatrix, progress))
    }

    /// What the median ratio should be, in words.
    pub fn expectation(&self) -> Option<String> {
        self.rounding.map(|rounding| rounding.to_string()).or(self.requantized.map(|made| made.to_string()))
    }

    fn compare(in_a: &Weights<'a>, in_b: &Weights<'a>, imatrix: Option<&Imatrix>, progress: Progress) -> Result<Self> {
        let (a, b, name) = (in_a.source()?, in_b.source()?, Text::new(in_a.tensor.name()));
        comparable(Some(in_a), Some(in_b))
            .map_err(|why| Error::Request(format!("cannot compare tensor \"{name}\": {why}")))?;
        let work = &Work::new(progress, [a.len(); 2 * PASSES + 3]);
        let blocks = a.len().div_ceil(BLOCK as u64);
        let point_stride = blocks.div_ceil(MOST_POINTS).max(1);
        let [statistics_a, statistics_b] = Statistics::side_by_side([&a, &b], BINS, work)?;
        let (finer, coarser) = if a.ty.bits_per_weight() < b.ty.bits_per_weight() { (&b, &a) } else { (&a, &b) };
        let importance = imatrix.map_or(Ok(None), |imatrix| imatrix.of(coarser.tensor))?;
        let recipe = Recipe::new(finer, coarser, importance).filter(|recipe| !recipe.is_copy());
        let rounding =
            Rounding::of(coarser.ty).filter(|_| recipe.as_ref().is_none_or(|recipe| recipe.importance.is_none()));
        let requantized = recipe.filter(|_| rounding.is_none()).map(|recipe| Requantized::of(&recipe, a.len(), work));

        let median_ratio = median(|visit| {
            work.for_stages(a.len(), |values| {
                let ratios = measure(&a, &b, values).into_iter().map(|[largest, rms]| (rms / largest) as f32);
                ratios.filter(|ratio| ratio.is_finite()).for_each(visit);
            })
        })?;
        let point = |block: u64| {
            // A block is decoded along with its neighbours in the types' own, larger blocks.
            let decoded = a.ty.block_len().max(b.ty.block_len()).max(BLOCK) as u64;
            let first = block * BLOCK as u64;
            let start = first / decoded * decoded;
            measure(&a, &b, start..a.len().min(start + decoded))[(first - start) as usize / BLOCK]
        };
        Ok(Self {
            name,
            types: [a.ty.name(), b.ty.name()],
            a: statistics_a,
            b: statistics_b,
            blocks,
            median_ratio,
            rounding,
            requantized: requantized.transpose()?.flatten(),
            point_stride,
            points: (0..blocks).step_by(point_stride as usize).map(point).collect(),
            worst: worst(&a, &b, in_b.ne.first().copied().unwrap_or(1), work)?,
        })
    }
}

fn worst(a: &Source, b: &Source, row_len: u64, work: &Work) -> Result<Vec<WorstBlock>> {
    let keep_worst = |blocks: &mut Vec<WorstBlock>| {
        // A NaN is the worst of all.
        let by = |size: fn(&WorstBlock) -> f64| {
            let worse = move |x: &&WorstBlock, y: &&WorstBlock| {
                size(y).abs().total_cmp(&size(x).abs()).then(x.block.cmp(&y.block))
            };
            blocks.iter().k_smallest_by(WORST, worse).copied()
        };
        let kept = by(|block| block.rms).chain(by(|block| block.ratio)).unique_by(|block| block.block);
        *blocks = kept.sorted_by(|x, y| y.rms.abs().total_cmp(&x.rms.abs())).collect();
    };
    let stage = |blocks: &mut Vec<WorstBlock>, values: Range<u64>| {
        let measured = values.clone().step_by(BLOCK).zip(measure(a, b, values));
        blocks.extend(measured.filter(|(_, [_, rms])| *rms != 0.0).map(|(first, [largest, rms])| {
            let (row, column, offset_b) = (first / row_len, first % row_len, b.offset_of(b.block_of(first)));
            WorstBlock { block: first / BLOCK as u64, row, column, offset_b, largest, rms, ratio: rms / largest }
        }));
    };
    let merge = |mut blocks: Vec<WorstBlock>, more| {
        blocks.extend(more);
        keep_worst(&mut blocks);
        blocks
    };
    Ok(merge(work.fold_stages(a.len(), stage, merge)?, Vec::new()))
}

/// For each block, A's largest magnitude and the RMS difference.
fn measure(a: &Source, b: &Source, values: Range<u64>) -> Vec<[f64; 2]> {
    if a.ty.decodes_to_f32() && b.ty.decodes_to_f32() {
        let (stage_a, stage_b) = (&mut Stage::default(), &mut Stage::default());
        if let Some(points) = measure_finite(a.floats(values.clone(), stage_a), b.floats(values.clone(), stage_b)) {
            return points;
        }
    }
    let point = |(a, b): (&[Exact], &[Exact])| {
        let largest = a.iter().map(|a| a.nearest.abs()).fold(0.0, |max, x| if x > max { x } else { max });
        let differing = a.iter().copied().zip(b.iter().copied()).filter(|&(a, b)| !a.matches(b));
        [largest, Squares::between(differing).root_mean(a.len() as u64)]
    };
    a.exact(values.clone()).chunks(BLOCK).zip(b.exact(values).chunks(BLOCK)).map(point).collect()
}

/// The vectorized way, which gives up unless the values are finite and fill their blocks.
fn measure_finite(a: &[f32], b: &[f32]) -> Option<Vec<[f64; 2]>> {
    let ((a, []), (b, [])) = (a.as_chunks::<BLOCK>(), b.as_chunks::<BLOCK>()) else { return None };
    let mut points = vec![[0.0; 2]; a.len()];
    dispatch!(Level::new(), _ => for ((a, b), point) in a.iter().zip(b).zip(&mut points) {
        let (mut largest, mut squares) = (0, [0.0; 8]);
        for lane in 0..BLOCK {
            // Magnitudes sort as their bits do.
            largest = a[lane].abs().to_bits().max(largest);
            squares[lane % 8] += (f64::from(a[lane]) - f64::from(b[lane])).powi(2);
        }
        *point = [f32::from_bits(largest).into(), (squares.iter().sum::<f64>() / BLOCK as f64).sqrt()];
    });
    points.iter().all(|[_, rms]| rms.is_finite()).then_some(points)
}
