//! Laying out fields as their descriptions say.

use super::lanes::*;
use crate::TensorType;
use crate::decode::lanes::*;

/// For each 32-bit word of a block, where its bits come from.
pub struct Packing(Vec<Vec<Move>>);

/// `item >> right << left & mask`.
#[derive(Clone)]
struct Move {
    /// Counted through all the fields.
    item: u32,
    right: u32,
    left: u32,
    mask: u32,
}

impl Packing {
    pub fn of(ty: TensorType) -> Self {
        let mut words = vec![Vec::<Move>::new(); ty.block_bytes().div_ceil(4)];
        let items = ty.fields().iter().flat_map(|field| (0..field.count).map(|item| field.positions(item)));
        for (item, positions) in (0..).zip(items) {
            for (from, to) in (0u32..).zip(positions) {
                let (word, to) = (&mut words[to / 32], to as u32 % 32);
                let (right, left) = (from.saturating_sub(to), to.saturating_sub(from));
                match word.last_mut() {
                    Some(last) if (last.item, last.right, last.left) == (item, right, left) => last.mask |= 1 << to,
                    _ => word.push(Move { item, right, left, mask: 1 << to }),
                }
            }
        }
        Self(words)
    }

    #[inline(always)]
    pub fn pack<S: Simd>(&self, simd: S, items: &[Ints<S>], words: &mut [Floats<S>]) {
        for (word, moves) in words.iter_mut().zip(&self.0) {
            let mut bits = u32x16::splat(simd, 0);
            for &Move { item, right, left, mask } in moves {
                bits |= (items[item as usize].bitcast::<u32x16<S>>() >> right << left) & mask;
            }
            *word = bits.bitcast();
        }
    }
}
