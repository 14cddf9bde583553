//! Taking turns, so that a noisy moment hits everybody alike.

use std::time::Instant;

/// A contender is timed this many times at most, and the best time counts.
const ROUNDS: usize = 30;
/// Past this many seconds in all, a slow one gets no more turns.
const BUDGET: f64 = 0.15;
/// But it gets this many.
const LEAST_ROUNDS: usize = 3;

/// The calls in a turn that decode `values` each: enough for the clock, and to warm the caches.
pub fn calls(values: usize) -> usize {
    (1usize << 19).div_ceil(values)
}

/// The seconds that one of `calls` calls takes.
pub fn seconds(calls: usize, mut call: impl FnMut()) -> f64 {
    let start = Instant::now();
    (0..calls).for_each(|_| call());
    start.elapsed().as_secs_f64() / calls as f64
}

/// Each contender's best time. `turn` times the one of that index, or gives `None` if it cannot take part.
pub fn race(contenders: usize, mut turn: impl FnMut(usize) -> Option<f64>) -> Vec<Option<f64>> {
    let (mut best, mut spent) = (vec![None; contenders], vec![0.0; contenders]);
    for round in 0..ROUNDS {
        for index in 0..contenders {
            if round < LEAST_ROUNDS || spent[index] < BUDGET {
                let start = Instant::now();
                best[index] = turn(index).into_iter().chain(best[index]).reduce(f64::min);
                spent[index] += start.elapsed().as_secs_f64();
            }
        }
    }
    best
}

pub fn geometric_mean(figures: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logs: Vec<_> = figures.into_iter().map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}
