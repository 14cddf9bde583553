//! Blocks on which no arithmetic rounds, so that a small fault in a table or layout cannot hide behind a port's
//! rounding. Scales are powers of two, and one field varies while the others are as plain as they can be.

use gguf_exact::{Field, Kind, TensorType, Term};

use super::{fill, floats};
use crate::Random;
use crate::rounding::{intermediates, odd_part};

/// Up to this many values of a field, each is tried in every place. Beyond, each is tried in two.
const FEW: usize = 64;
const RANDOM_BLOCKS: usize = 8;

/// The block whose values have the fewest digits, without being zero or leaving a scale no effect.
pub fn plainest_block(ty: TensorType) -> Vec<u8> {
    let mut block = vec![0; ty.standalone_bytes()];
    for field in ty.fields() {
        fill(field, &mut block, |_| field.kind.float().map_or(1, |float| floats::power_of_two(float, false, -2)));
    }
    // Which value is plainest for one field can depend on another's.
    for field in [ty.fields(); 2].into_iter().flatten().filter(|field| is_integer(field)) {
        let lanes: Vec<_> = (0..ty.block_len()).filter(|&lane| ty.feeds(field, lane)).take(8).collect();
        let cost = |bits: u64| {
            let of_lane = |&lane: &usize| {
                let term = |term: &Term| match term.field().is_some_and(|it| it.name == field.name) {
                    true => term.value_of(bits, lane),
                    false => term.value(&block, lane),
                };
                let digits = intermediates(ty.expression(), &term).into_iter().map(odd_part).max();
                let value = |doubled: &str| {
                    let factor = |it: &Term| if it.field().is_some_and(|it| it.name == doubled) { 2.0 } else { 1.0 };
                    ty.expression().evaluate(&|it| factor(it) * term(it), &|exact| exact)
                };
                let mut floats = ty.fields().iter().filter(|field| field.kind.float().is_some());
                (floats.any(|float| value(float.name) == value("")), value("") == 0.0, digits)
            };
            lanes.iter().map(of_lane).max()
        };
        // Codebooks list their plainest entries early, and wide ones are slow to search.
        let plainest = (0..1 << field.bits().min(8)).min_by_key(|&bits| cost(bits)).unwrap_or(0);
        fill(field, &mut block, |_| plainest);
    }
    block
}

/// Blocks that are `plainest` but for one field, which takes every value, or as a float some powers of two.
pub fn varying(field: &Field, plainest: &[u8], random: &mut Random) -> Vec<u8> {
    let values = if is_integer(field) { 1 << field.bits() } else { 0 };
    let (counted, step) = if values <= FEW { (values, 1) } else { (2 * values.div_ceil(field.count), field.count) };
    let mut blocks = plainest.repeat(counted + RANDOM_BLOCKS);
    for (index, block) in blocks.chunks_exact_mut(plainest.len()).enumerate() {
        fill(field, block, |item| match field.kind.float() {
            Some(float) => floats::power_of_two(float, float.signed && index % 2 == 1, (random.bits() % 4) as i64 - 3),
            None if index < counted => (index * step + item + index * step / values) as u64,
            None => random.bits(),
        });
    }
    blocks
}

fn is_integer(field: &Field) -> bool {
    field.kind.float().is_none() && !matches!(field.kind, Kind::Unused)
}
