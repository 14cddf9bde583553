//! The error that a type should make: by rounding to its levels, or else by ggml's quantizer.

use std::fmt;

use gguf_exact::{Kind, TensorType, dequantize};
use rayon::prelude::*;
use serde::Serialize;

use super::median::median;
use crate::recipe::Recipe;
use crate::work::Work;
use crate::{Result, significant};

/// Values in the blocks that are measured, whatever the types' own blocks hold.
pub const BLOCK: usize = 32;

/// Rounding to levels that are a step apart makes an RMS error of step / sqrt(12).
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rounding {
    /// The type that is rounded to.
    #[serde(rename = "type")]
    pub ty: &'static str,
    /// Steps from zero to a block's largest magnitude: 8 for Q4_0.
    pub steps: f64,
    /// The predicted RMS error over the largest magnitude: 1 / (steps * sqrt(12)).
    pub ratio: f64,
}

impl Rounding {
    /// The prediction for a type that only rounds: it has evenly spaced levels, and one scale for [`BLOCK`] values.
    /// It does not hold where scales are searched for or quantized, or where there is a min.
    pub fn of(ty: TensorType) -> Option<Self> {
        let only_rounds = matches!(ty.fields(), [scale, _] if matches!(scale.kind, Kind::Scale(_)));
        let levels = (only_rounds && ty.block_len() == BLOCK).then(|| levels(ty)).flatten()?;
        let step = levels[1] - levels[0];
        if step == 0.0 || levels.windows(2).any(|pair| pair[1] - pair[0] != step) {
            return None;
        }
        // ggml's quantizers leave a byte's -128 unused.
        let steps = f64::from(levels[0].abs().max(levels[levels.len() - 1].abs()) / step).min(127.0);
        Some(Self { ty: ty.name(), steps, ratio: 1.0 / (steps * 12f64.sqrt()) })
    }
}

impl fmt::Display for Rounding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rounding to {} predicts 1 / ({} sqrt 12) = {}", self.ty, self.steps, significant(self.ratio))
    }
}

/// What each code decodes to when the scales are one, in rising order.
fn levels(ty: TensorType) -> Option<Vec<f32>> {
    let codes = ty.fields().iter().find(|field| matches!(field.kind, Kind::Code))?;
    let (mut block, mut values) = (vec![0; ty.block_bytes()], vec![0.0; ty.block_len()]);
    let (scale, float) = ty.fields().iter().find_map(|field| Some((field, field.kind.float()?)))?;
    scale.set(&mut block, 0, ((1 << (float.exponent_bits - 1)) - 1) << float.mantissa_bits);
    let level = |code| {
        codes.set(&mut block, 0, code);
        dequantize(ty, &block, &mut values).ok().map(|()| values[0])
    };
    let mut levels: Vec<_> = (0..1 << codes.bits()).map(level).collect::<Option<_>>()?;
    levels.sort_by(f32::total_cmp);
    Some(levels)
}

/// What ggml's quantizer makes of the finer side.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Requantized {
    /// The type that it is quantized to.
    #[serde(rename = "type")]
    pub ty: &'static str,
    /// Whether the imatrix was used.
    pub with_imatrix: bool,
    /// The median of a block's RMS error over its largest magnitude. Of a large tensor, only evenly spread rows count.
    pub ratio: f64,
}

impl Requantized {
    /// For a tensor of `len` values; none if it cannot be quantized.
    pub(super) fn of(recipe: &Recipe, len: u64, work: &Work) -> Result<Option<Self>> {
        const PARTS: u64 = 256;
        let part = 16_384u64.next_multiple_of(recipe.unit());
        let ratios = |start: u64| {
            let made = recipe.make(start..len.min(start + part)).ok()?;
            let ratio = |(original, made): (&[f32], &[f32])| {
                let squares: f64 = original.iter().zip(made).map(|(a, b)| f64::from(a - b).powi(2)).sum();
                (squares / original.len() as f64).sqrt() as f32
                    / original.iter().fold(0.0, |max: f32, x| max.max(x.abs()))
            };
            Some(Vec::from_iter(made.original.chunks(BLOCK).zip(recipe.decode(&made.blocks).chunks(BLOCK)).map(ratio)))
        };
        let starts = Vec::from_iter((0..len).step_by((len.div_ceil(part).div_ceil(PARTS).max(1) * part) as usize));
        let ratios: Vec<_> =
            starts.into_par_iter().map(|start| work.step(0).map(|()| ratios(start))).collect::<Result<_>>()?;
        let finite = ratios.iter().flatten().flatten().copied().filter(|ratio| ratio.is_finite());
        let ratio = median(|visit| {
            finite.clone().for_each(visit);
            Ok(())
        })?;
        Ok(ratio.map(|ratio| Self { ty: recipe.ty.name(), with_imatrix: recipe.importance.is_some(), ratio }))
    }
}

impl fmt::Display for Requantized {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let with = if self.with_imatrix { "with the" } else { "without an" };
        write!(f, "ggml's {} quantizer, {with} imatrix, gives {}", self.ty, significant(self.ratio))
    }
}
