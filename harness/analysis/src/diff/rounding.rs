//! The error that rounding to a type's levels should make.

use std::fmt;

use gguf_exact::{Kind, TensorType, dequantize};
use serde::Serialize;

use super::BLOCK;
use crate::significant;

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
    /// The prediction for a type with evenly spaced levels, and a scale for at most [`BLOCK`] values.
    pub fn of(ty: TensorType) -> Option<Self> {
        let scales = ty.fields().iter().filter(|field| matches!(field.kind, Kind::Scale(_) | Kind::SubScale));
        let values_a_scale = ty.block_len() / scales.map(|field| field.count).max()?;
        let levels = levels(ty).filter(|_| values_a_scale <= BLOCK)?;
        let step = levels[1] - levels[0];
        if step == 0.0 || levels.windows(2).any(|pair| pair[1] - pair[0] != step) {
            return None;
        }
        let steps = if ty.fields().iter().any(|field| matches!(field.kind, Kind::Min(_))) {
            // The levels span the block's range, which is about twice its largest magnitude.
            (levels.len() - 1) as f64 / 2.0
        } else {
            // ggml's quantizers leave a byte's -128 unused.
            f64::from(levels[0].abs().max(levels[levels.len() - 1].abs()) / step).min(127.0)
        };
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
    for field in ty.fields() {
        match field.kind {
            Kind::Scale(float) => {
                let bias = (1 << (float.exponent_bits - 1)) - 1;
                field.set(&mut block, 0, bias << float.mantissa_bits);
            }
            Kind::SubScale => field.set(&mut block, 0, 1),
            _ => {}
        }
    }
    let level = |code| {
        codes.set(&mut block, 0, code);
        dequantize(ty, &block, &mut values).ok().map(|()| values[0])
    };
    let mut levels: Vec<_> = (0..1 << codes.bits()).map(level).collect::<Option<_>>()?;
    levels.sort_by(f32::total_cmp);
    Some(levels)
}
