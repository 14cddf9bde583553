//! The library's own promises. That its values are right is for the conformance suite to prove.

mod damage;
mod decoding;
mod descriptions;
mod encoding;
mod out_file;
mod round_trip;
mod rows;
mod scale;
mod shards;
mod writing;

use proptest::test_runner::{Config, RngSeed};

/// The same few cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Bytes with no pattern that a kernel could depend on.
fn noise(seed: u64, len: usize) -> Vec<u8> {
    (0..len as u64)
        .map(|index| ((index + seed).wrapping_pow(3).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 56) as u8)
        .collect()
}

/// Values as the suite compares them.
fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| if value.is_nan() { u32::MAX } else { value.to_bits() }).collect()
}
