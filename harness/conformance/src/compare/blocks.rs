//! Comparing a quantizer's blocks with the reference's, by what each decodes to.

use std::collections::BTreeSet;
use std::fmt;

use gguf_exact::{Field, FloatClass, Kind, TensorType, dequantize_rows_to_vec};
use itertools::{Itertools, izip};
use serde::Serialize;

use super::Grade;

/// Rounding to the nearest code errs by at most half a step, whose square is three times the mean one. So this many
/// times the usual squared error is the most that the worst luck can cost a right quantizer.
const WORST_LUCK: f64 = 3.0;
/// An error this small is below the last place of the smallest f16 scales.
const NEGLIGIBLE: f64 = 1.0 / (1 << 22) as f64;
/// From this share of a block's energy, an error leaves little of the block.
const MOSTLY_LOST: f64 = 2.0 / 3.0;
/// A column that has no importance counts for this share of the mean one, so that it cannot hold just anything.
const LEAST_IMPORTANCE: f64 = 1.0 / 64.0;

/// A code misses if its neighbour is nearer by this share of a step, which rounding a scale cannot explain.
const CLEAR_MISS: f32 = 0.2;
/// Misses of any right design fall both ways alike. In the 3,072 real weights, this is five times what chance gives.
const MOST_LEAN: f64 = 3.0 / 32.0;

/// Values to quantize.
#[derive(Clone, Copy)]
pub struct Weights<'a> {
    /// The type to make.
    pub ty: TensorType,
    /// Values in a row.
    pub columns: usize,
    /// Whole rows.
    pub values: &'a [f32],
    /// A number for each column.
    pub importance: Option<&'a [f32]>,
    /// Whether they are a model's. Made-up ones repeat, and so do a right quantizer's errors on them.
    pub are_real: bool,
}

/// How a quantizer's blocks differ from the reference's.
#[derive(Clone, Debug, Default, Serialize)]
pub struct OtherBlocks {
    /// Blocks compared.
    pub blocks: usize,
    /// Those that have other bytes.
    pub differing: usize,
    /// Those that are far worse, or not finite.
    pub wrong: usize,
    /// The subject's squared error and the reference's, each block's as a share of its own size, added up.
    pub errors: [f64; 2],
    /// The fields that differ in the wrong blocks, or if there are none in any.
    pub fields: BTreeSet<&'static str>,
    /// Whether many codes miss the nearest one, and mostly to the same side.
    pub leans: bool,
    /// Whether they are just the blocks that ggml makes without the importance.
    pub ignores_importance: bool,
    /// The first of those blocks.
    pub example: String,
}

impl OtherBlocks {
    /// Compares blocks of the right size. Where the reference has none, they need only decode near their input.
    pub fn of(weights: Weights, right: Option<&[u8]>, actual: &[u8]) -> gguf_exact::Result<Self> {
        let Weights { ty, columns, values, importance, are_real } = weights;
        let (len, size) = (ty.block_len(), ty.standalone_bytes());
        let decode = |blocks| dequantize_rows_to_vec::<f32>(ty, blocks, columns);
        let (ours, theirs) = (right.map(decode).transpose()?, decode(actual)?);
        let (right, actual) = (right.map(|right| ty.to_standalone(right, columns)), ty.to_standalone(actual, columns));
        let mean = importance.map_or(0.0, |all| all.iter().map(|&it| f64::from(it)).sum::<f64>() / columns as f64);
        let weight = |at: usize| {
            importance.filter(|_| mean > 0.0).map_or(1.0, |all| f64::from(all[at % columns]) / mean + LEAST_IMPORTANCE)
        };
        let leans = right
            .as_ref()
            .filter(|_| are_real)
            .is_some_and(|right| lean(ty, values, &actual).abs() > MOST_LEAN + lean(ty, values, right).abs());
        let mut found = Self { blocks: values.len() / len, leans, ..Self::default() };
        for (index, block) in actual.chunks(size).enumerate() {
            let sum = |square: &dyn Fn(usize) -> f64| {
                (index * len..(index + 1) * len).map(|at| weight(at) * square(at).powi(2)).sum::<f64>()
            };
            let error = |decoded: &[f32]| sum(&|at| f64::from(decoded[at]) - f64::from(values[at]));
            let (energy, own, reference) = (sum(&|at| values[at].into()), error(&theirs), ours.as_deref().map(error));
            let twin = right.as_ref().map(|right| &right[index * size..][..size]);
            let largest = values[index * len..][..len].iter().fold(0f32, |largest, value| value.abs().max(largest));
            let is_near = own
                <= allowed(ty, [energy, sum(&|_| largest.into())], reference)
                    + energy * coarseness(ty, twin).powi(2)
                    + sum(&|_| NEGLIGIBLE);
            if let Some(reference) = reference.filter(|&error| error < MOSTLY_LOST * energy && own.is_finite()) {
                found.errors = [found.errors[0] + own / energy, found.errors[1] + reference / energy];
            }
            if twin.map_or(is_near, |twin| twin == block) {
                continue;
            }
            found.differing += 1;
            found.wrong += usize::from(!is_near);
            let is_first = if is_near { found.differing == 1 } else { found.wrong == 1 };
            if is_first {
                found.fields.clear();
                let share = |error: f64| format!("{:.3}%", 100.0 * (error / energy).sqrt());
                let how = match reference {
                    _ if !own.is_finite() => "decodes to NaN or infinity".into(),
                    _ if energy == 0.0 => "holds only zeros".into(),
                    Some(reference) => {
                        format!("has an error of {}, and the reference's {}", share(own), share(reference))
                    }
                    None => format!("has an error of {}", share(own)),
                };
                let fields =
                    twin.iter().flat_map(|twin| ty.fields().iter().filter_map(|field| difference(field, twin, block)));
                found.example = [format!("block {index} {how}")].into_iter().chain(fields).join("\n");
            }
            if let Some(twin) = twin.filter(|_| !is_near || found.wrong == 0) {
                found.fields.extend(
                    ty.fields().iter().filter(|field| difference(field, twin, block).is_some()).map(|field| field.name),
                );
            }
        }
        Ok(found)
    }

    /// What the differences cost.
    pub fn grade(&self) -> Grade {
        match (self.differing, self.wrong) {
            (0, _) => Grade::Exact,
            (_, 0) if !self.leans => Grade::Close,
            _ => Grade::Wrong,
        }
    }
}

/// The most squared error that a block may have, given the reference's. `peak` is what its energy would be if every
/// value were its largest.
fn allowed(ty: TensorType, [energy, peak]: [f64; 2], reference: Option<f64>) -> f64 {
    let bits = |field: &Field| match field.kind {
        Kind::Value(float) => float.mantissa_bits as f64 + 1.0,
        Kind::Code | Kind::Trits | Kind::Index | Kind::Signs => {
            (field.count * field.bits()) as f64 / ty.block_len() as f64
        }
        _ => 0.0,
    };
    let levels = ty.fields().iter().map(bits).sum::<f64>().exp2();
    // The reference may be lucky, as on a flat block. No code does better on bell-shaped weights than their energy
    // over its levels squared, and even steps lose about twice that.
    let unlucky = 2.0 * energy / levels.powi(2);
    let usual = reference.map_or(WORST_LUCK * unlucky, |reference| reference.max(unlucky));
    // Even steps from minus the largest value to plus it, with a level to spare, are off by half a step at most.
    let half_steps = if levels >= 8.0 { peak / (levels - 2.0).powi(2) } else { 0.0 };
    // With few bits, either could allow a block of zeros, whose error is the energy. That is no fault only where the
    // reference loses most of the block too.
    let short_of_zeros =
        if usual < MOSTLY_LOST * energy { usual.midpoint(energy).midpoint(energy) } else { f64::INFINITY };
    (WORST_LUCK * usual).max(half_steps).min(short_of_zeros)
}

/// The share of values whose code should have been higher, less that of those whose code should have been lower.
/// Formats with few levels are left out, since a design may well leave one of those unused.
fn lean(ty: TensorType, values: &[f32], blocks: &[u8]) -> f64 {
    let is_code = |field: &&Field| matches!(field.kind, Kind::Code) && field.bits() >= 4;
    let Some(codes) = ty.fields().iter().find(is_code) else { return 0.0 };
    let of_block = |(block, values): (&[u8], &[f32])| {
        let [lower, own, higher] = [-1, 0, 1].map(|by| {
            let mut moved = block.to_vec();
            for item in 0..codes.count {
                codes.set(
                    &mut moved,
                    item,
                    codes.get(block, item).saturating_add_signed(by).min((1 << codes.bits()) - 1),
                );
            }
            dequantize_rows_to_vec::<f32>(ty, &moved, ty.block_len()).expect("it is one block")
        });
        let misses = |other: &[f32]| {
            let is_miss = |(x, own, other): &(&f32, &f32, &f32)| {
                (*x - *own).abs() - (*x - *other).abs() > CLEAR_MISS * (*own - *other).abs()
            };
            izip!(values, &own, other).filter(is_miss).count() as f64
        };
        misses(&higher) - misses(&lower)
    };
    let blocks = blocks.chunks(ty.standalone_bytes()).zip(values.chunks(ty.block_len()));
    blocks.filter(|(block, _)| coarseness(ty, Some(block)) == 0.0).map(of_block).sum::<f64>() / values.len() as f64
}

/// One step of the reference's scale as a share of it, if it is subnormal. Such a scale may round either way.
fn coarseness(ty: TensorType, block: Option<&[u8]>) -> f64 {
    let of_field = |field: &Field| {
        let (Kind::Scale(float), 1) = (field.kind, field.count) else { return None };
        let bits = field.get(block?, 0);
        (float.class(bits) == FloatClass::Subnormal && float.mantissa_bits > 0)
            .then(|| (float.value)(1) / (float.value)(bits).abs())
    };
    ty.fields().iter().find_map(of_field).unwrap_or(0.0)
}

fn difference(field: &Field, right: &[u8], actual: &[u8]) -> Option<String> {
    let item = (0..field.count).find(|&item| field.get(right, item) != field.get(actual, item))?;
    let place = if field.count > 1 { format!("[{item}]") } else { String::new() };
    Some(format!("  {}{place} = {}, not {}", field.name, field.show(actual, item), field.show(right, item)))
}

impl fmt::Display for OtherBlocks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} of {} blocks differ, {} of them far worse\n{}",
            self.differing, self.blocks, self.wrong, self.example
        )
    }
}
