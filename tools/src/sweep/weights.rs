//! Seeded weights and importance of many shapes and sizes.

use gguf_exact::{bf16, f16};
use ggufcheck_corpus::Random;

/// From 0 up to 1.
fn uniform(random: &mut Random) -> f32 {
    (random.bits() >> 40) as f32 / (1 << 24) as f32
}

/// From `low` to `high`, both included.
pub fn between(random: &mut Random, low: i32, high: i32) -> i32 {
    low + (random.bits() % (high - low + 1) as u64) as i32
}

/// Nearly normal, with a deviation of 1.
fn bell(random: &mut Random) -> f32 {
    let quarters: [i16; 4] = bytemuck::cast(random.bits());
    quarters.into_iter().map(f32::from).sum::<f32>() / 37_837.0
}

/// A bell with the heavier tails of trained weights.
pub fn trained(random: &mut Random) -> f32 {
    bell(random) * (1.0 + 0.3 * bell(random))
}

/// Spread over a few powers of ten, as the mean squares of a layer's inputs are.
pub fn trained_importance(random: &mut Random) -> f32 {
    (2.0 * bell(random)).exp2()
}

/// A row of one shape. Most rows are of the size of real weights, and the others of any size unless it is `tame`.
pub fn row(random: &mut Random, len: usize, tame: bool) -> Vec<f32> {
    let (low, high) = if tame || between(random, 0, 1) == 0 { (-14, 3) } else { (-149, 36) };
    let size = f64::from(between(random, low, high)).exp2() as f32;
    let size = if between(random, 0, 2) == 0 { size } else { size * (1.0 + uniform(random)) };
    let (shape, rounding, run) = (between(random, 0, 15), between(random, 0, 3), 8 << between(random, 0, 3));
    let (steps, noise) = (between(random, 1, 256), (-between(random, 0, 26) as f32).exp2());
    let mut of_run = 0.0;
    let value = |index: usize| {
        if index.is_multiple_of(run) {
            of_run = bell(random);
        }
        let value = size
            * match shape {
                0 => bell(random),
                1 => 2.0 * uniform(random) - 1.0,
                2 => bell(random).powi(3),
                3 => bell(random).abs() * if steps % 2 == 0 { 1.0 } else { -1.0 },
                // Runs that are flat or nearly so, of very different sizes, or of zeros with either sign.
                4 => of_run + noise * bell(random),
                5 => bell(random) * (3.0 * of_run - 3.0).exp2(),
                6 => bell(random) * f32::from(of_run > -0.5),
                7 => bell(random) * f32::from(uniform(random) < 0.15),
                // Ties, between codes and between values.
                8 => between(random, -steps, steps) as f32 / steps as f32,
                9 => between(random, -(steps % 17), steps % 16) as f32 / 2.0,
                10 => (index as i32 % (steps + 1)) as f32 / steps as f32 - of_run.round() / 2.0,
                11 => {
                    return beside(
                        size * between(random, -32, 32) as f32 / 32.0,
                        between(random, -2, 2) * (steps % 24),
                    );
                }
                _ => trained(random),
            };
        match rounding {
            0 if value.abs() < 65504.0 => f16::from_f32(value).to_f32(),
            1 => bf16::from_f32(value).to_f32(),
            _ => value,
        }
    };
    (0..len).map(value).collect()
}

/// Some floats further from zero, or nearer.
fn beside(value: f32, ulps: i32) -> f32 {
    f32::from_bits(value.abs().to_bits().saturating_add_signed(ulps)).copysign(value)
}

/// The importance of each column: of an ordinary size if it is `tame`, else perhaps next to nothing.
pub fn importance(random: &mut Random, len: usize, tame: bool) -> Vec<f32> {
    let (low, high) = if tame || between(random, 0, 1) == 0 { (-10, 10) } else { (-140, 24) };
    let (size, shape) = (f64::from(between(random, low, high)).exp2() as f32, between(random, 0, 7));
    let value = |column: usize| match shape {
        0 => 1.0,
        1 => trained_importance(random) * f32::from(uniform(random) < 0.1),
        2 => trained_importance(random) * f32::from(!(column / 32).is_multiple_of(3)),
        3 => trained_importance(random).powi(4),
        _ => trained_importance(random),
    };
    (0..len).map(value).map(|value| value * size).collect()
}
