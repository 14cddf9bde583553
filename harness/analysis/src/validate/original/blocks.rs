//! A tensor's blocks, held against those that ggml makes of its original.

use std::ops::Range;

use fearless_simd::{Level, dispatch};
use gguf_exact::{Kind, TensorType};

use crate::recipe::{Quantized, Recipe};
use crate::source::Source;

/// Errors are measured over this many values at most, so that one wrong sub-scale is not lost in its block.
const GROUP: usize = 32;
/// Blocks whose places are kept.
const LISTED: usize = 4;

/// How many times the usual error makes a block worse, odd, and far off.
const WORSE: f64 = 1.5;
const ODD: f64 = 3.0;
const FAR: f64 = 8.0;

/// Some blocks, of which the worst are kept with their errors over the usual one.
#[derive(Default)]
pub struct Outliers {
    pub count: u64,
    pub worst: Vec<(u64, f64)>,
}

impl Outliers {
    fn add(&mut self, count: u64, blocks: impl IntoIterator<Item = (u64, f64)>) {
        self.count += count;
        for block in blocks {
            self.worst.insert(self.worst.partition_point(|worse| worse.1 >= block.1), block);
            self.worst.truncate(LISTED);
        }
    }
}

#[derive(Default)]
pub struct Comparison {
    /// The squares of the original's values, of our errors, and of ggml's.
    pub squares: [f64; 3],
    pub first_differing: Option<u64>,
    /// The blocks whose bytes are not ggml's.
    pub differing: Outliers,
    /// How many of them are clearly worse.
    pub worse: u64,
    /// Those that the same quantizer would not make, even with other rounding.
    pub odd: Outliers,
    /// Those that no quantizer would make without an imatrix.
    pub far: Outliers,
    /// Those that no imatrix explains either.
    pub absurd: Outliers,
}

impl Comparison {
    /// `precision` is the error that a value has anyway, as a part of the largest in its block.
    pub fn of(quant: &Source, recipe: &Recipe, precision: f64, values: Range<u64>) -> gguf_exact::Result<Self> {
        let (ty, first) = (quant.ty, quant.block_of(values.start));
        let (Quantized { original, blocks }, stored) = (recipe.make(values.clone())?, quant.blocks(values));
        let by_ggml = recipe.decode(&blocks);
        let [size, usual] = squares(&original, &by_ggml);
        if blocks == *stored {
            return Ok(Self { squares: [size, usual, usual], ..Self::default() });
        }
        let found = recipe.decode(&stored);
        let mut all = Self { squares: [size, squares(&original, &found)[1], usual], ..Self::default() };
        let typical = if ty.block_len() > 1 && size > 0.0 { usual / size } else { 0.0 };
        let bytes = blocks.chunks(ty.standalone_bytes()).zip(stored.chunks(ty.standalone_bytes()));
        for (index, _) in bytes.enumerate().filter(|(_, (one, other))| one != other) {
            let [original, by_ggml, found] =
                [&original, &by_ggml, &found].map(|all| &all[index * ty.block_len()..][..ty.block_len()]);
            let block = first + index as u64;
            let Excess { worst: excess, is_worse, is_absurd } =
                excess(ty, [original, by_ggml, found], typical, precision);
            all.first_differing.get_or_insert(block);
            all.worse += u64::from(is_worse);
            let kinds = [
                (&mut all.differing, true),
                (&mut all.odd, excess > ODD),
                (&mut all.far, excess > FAR),
                (&mut all.absurd, is_absurd),
            ];
            kinds.into_iter().filter(|kind| kind.1).for_each(|(outliers, _)| outliers.add(1, [(block, excess)]));
        }
        Ok(all)
    }

    pub fn merge(mut self, later: Self) -> Self {
        let own = [&mut self.differing, &mut self.odd, &mut self.far, &mut self.absurd];
        let more = [later.differing, later.odd, later.far, later.absurd];
        own.into_iter().zip(more).for_each(|(own, more)| own.add(more.count, more.worst));
        Self {
            worse: self.worse + later.worse,
            first_differing: self.first_differing.or(later.first_differing),
            squares: [0, 1, 2].map(|which| self.squares[which] + later.squares[which]),
            ..self
        }
    }
}

/// A block's errors over the usual one.
struct Excess {
    /// That of its worst group.
    worst: f64,
    /// Whether most of its groups are clearly worse.
    is_worse: bool,
    /// Whether no imatrix explains it.
    is_absurd: bool,
}

/// ggml may be lucky with a block, so the usual error is the largest of its error in that group, its error in the
/// whole block, and what blocks of this size have around here: `typical` is their squared relative error.
fn excess(ty: TensorType, [original, by_ggml, found]: [&[f32]; 3], typical: f64, precision: f64) -> Excess {
    let (group, len) = (GROUP.min(ty.block_len()), original.len() as f64);
    let [size, usual] = squares(original, by_ggml);
    let largest = f64::from(original.iter().fold(0.0, |largest: f32, x| largest.max(x.abs())));
    // Quantizers store a block as zeros if its scale would be lost in an f16, but do not agree on when.
    let least = if ty.block_len() > 1 { 2f64.powi(-24) * 2f64.powf(ty.bits_per_weight()) } else { 2f64.powi(-25) };
    let floor = (usual.max(typical * size) / len).max((precision * largest).max(least).powi(2));
    // A type that stores seven signs of eight flips the least important value, which may be the largest.
    let flips_signs = ty.fields().iter().any(|field| matches!(field.kind, Kind::Signs) && field.bits() == 7);
    let most_relative = if flips_signs { 2.5 } else { 0.9 };
    let groups = original.chunks(group).zip(by_ggml.chunks(group)).zip(found.chunks(group));
    let of_group = |((original, by_ggml), found): ((&[f32], &[f32]), &[f32])| {
        let ([size, usual], [_, error]) = (squares(original, by_ggml), squares(original, found));
        let excess = (error / usual.max(typical * size).max(floor * group as f64)).sqrt();
        // An imatrix may clip a group's values, or zero a group that is never used, but it makes none up.
        let is_absurd = excess > FAR && (error / size).sqrt() > most_relative && !is_rounded(original, found);
        if excess.is_nan() { (f64::INFINITY, true) } else { (excess, is_absurd) }
    };
    let (mut worst, mut n_worse, mut is_absurd) = (0f64, 0, false);
    for (excess, absurd) in groups.map(of_group) {
        (worst, n_worse, is_absurd) = (worst.max(excess), n_worse + usize::from(excess > WORSE), is_absurd | absurd);
    }
    Excess { worst, is_worse: 2 * n_worse * group > original.len(), is_absurd }
}

/// Whether the values are zeros, or the original's rounded to a coarse step, as by a scale that several blocks share.
fn is_rounded(original: &[f32], found: &[f32]) -> bool {
    let step = found.iter().map(|x| x.abs()).filter(|&x| x != 0.0).fold(f32::INFINITY, f32::min);
    let is_finite = found.iter().all(|x| x.is_finite());
    is_finite && original.iter().zip(found).all(|(original, found)| (original - found).abs() <= 0.501 * step)
}

/// The sums of the squares of `original`, and of its differences from `other`.
#[inline]
fn squares(original: &[f32], other: &[f32]) -> [f64; 2] {
    const LANES: usize = 16;
    let of = |a: f32, b: f32| [f64::from(a).powi(2), (f64::from(a) - f64::from(b)).powi(2)];
    let ((rows, rest), (other_rows, other_rest)) = (original.as_chunks::<LANES>(), other.as_chunks::<LANES>());
    let sums = dispatch!(Level::new(), _ => {
        let mut sums = [[0.0; LANES]; 2];
        for (a, b) in rows.iter().zip(other_rows) {
            for lane in 0..LANES {
                let [size, error] = of(a[lane], b[lane]);
                sums[0][lane] += size;
                sums[1][lane] += error;
            }
        }
        sums.map(|lanes| lanes.iter().sum())
    });
    rest.iter().zip(other_rest).map(|(&a, &b)| of(a, b)).fold(sums, |sums, more| [sums[0] + more[0], sums[1] + more[1]])
}
