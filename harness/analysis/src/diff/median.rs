//! The exact median of more numbers than memory holds.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;

/// The median of the numbers that `pass` visits, which must not be negative. It is run twice.
///
/// Such floats sort as their bits do. One pass finds the upper half of the middle numbers' bits, and the other
/// the lower half.
pub fn median(pass: impl Fn(&(dyn Fn(f32) + Sync)) -> Result<()>) -> Result<Option<f64>> {
    let upper = Counts::new();
    pass(&|number| upper.add(number.to_bits() >> 16))?;
    let Some(last) = upper.total().checked_sub(1) else { return Ok(None) };
    let middles = [last / 2, last.div_ceil(2)].map(|rank| (upper.find(rank), Counts::new()));
    pass(&|number| {
        for (_, lower) in middles.iter().filter(|((upper, _), _)| *upper == number.to_bits() >> 16) {
            lower.add(number.to_bits() & 0xFFFF);
        }
    })?;
    let [low, high] = middles.map(|((upper, rank), lower)| f32::from_bits(upper << 16 | lower.find(rank).0));
    Ok(Some(f64::midpoint(low.into(), high.into())))
}

/// How often each 16-bit key occurs.
struct Counts(Vec<AtomicU64>);

impl Counts {
    fn new() -> Self {
        Self((0..1 << 16).map(|_| AtomicU64::new(0)).collect())
    }

    fn add(&self, key: u32) {
        self.0[key as usize].fetch_add(1, Relaxed);
    }

    fn total(&self) -> u64 {
        self.0.iter().map(|count| count.load(Relaxed)).sum()
    }

    /// The key of a rank, and the rank among its equals.
    fn find(&self, mut rank: u64) -> (u32, u64) {
        let holds_rank = |count: &AtomicU64| rank.checked_sub(count.load(Relaxed)).map(|left| rank = left).is_none();
        (self.0.iter().position(holds_rank).unwrap_or(0) as u32, rank)
    }
}
