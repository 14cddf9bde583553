//! How many different values a tensor holds, in bounded memory.

use std::fmt;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{cast_slice, cast_slice_mut, pod_read_unaligned};
use serde::Serialize;

use crate::Result;
use crate::source::{Source, Stage, stages};
use crate::work::Work;

/// Keys with the same upper 16 bits share a page of the bitmap.
const PAGES: usize = 1 << 16;
const PAGE_WORDS: usize = PAGES / 64;
/// 32 MiB. Weights need one or two such passes, and no tensor more than 16.
const PAGES_A_PASS: usize = 4096;
/// Pages are dealt out to this many bitmaps, each with a lock: an atomic write for each value would cost far more.
const SHELVES: usize = 64;
/// Where counting stops for 64-bit types.
const MOST_WIDE: usize = 1 << 20;

/// A count of different values. The two zeros are one value, and so are all NaNs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Distinct {
    /// How many.
    pub count: u64,
    /// False if there may be more, which happens only past a million values of I64 or F64.
    pub exact: bool,
}

impl fmt::Display for Distinct {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", if self.exact { "" } else { "at least " }, self.count)
    }
}

impl Distinct {
    pub(super) fn of(source: &Source, work: &Work) -> Result<Self> {
        if !source.ty.decodes_to_f32() && source.ty.block_bytes() > 4 {
            return Ok(by_sorting(source));
        }
        let in_use: Vec<_> = (0..PAGES).map(|_| AtomicBool::new(false)).collect();
        let share = |values| {
            each_stage(source, values, |keys| {
                let pages = keys.iter().map(|&key| &in_use[key as usize >> 16]);
                pages.filter(|page| !page.load(Relaxed)).for_each(|page| page.store(true, Relaxed));
            });
            Ok(())
        };
        work.fold(0..source.len(), &share, &|(), ()| ())?;
        // By falling magnitude with both signs together, so that the first pass has nearly all of a tensor's weights.
        let by_magnitude = (0..PAGES / 2).rev().flat_map(|page| [page, page + PAGES / 2]);
        let pages: Vec<_> = by_magnitude.filter(|&page| in_use[page].load(Relaxed)).collect();
        let passes = pages.chunks(PAGES_A_PASS).map(|pages| count_in_pages(source, work, pages));
        Ok(Self { count: passes.sum::<Result<_>>()?, exact: true })
    }
}

fn count_in_pages(source: &Source, work: &Work, pages: &[usize]) -> Result<u64> {
    const ELSEWHERE: u16 = u16::MAX;
    let mut slots: Box<[u16; PAGES]> = vec![ELSEWHERE; PAGES].try_into().expect("that is its length");
    (0..).zip(pages).for_each(|(slot, &page)| slots[page] = slot);
    let words = pages.len().div_ceil(SHELVES) * PAGE_WORDS;
    let shelves = [(); SHELVES].map(|()| Mutex::new(Shelf { words: vec![0; words], pending: Vec::new() }));
    let share = |values: Range<u64>| {
        let room = (values.end - values.start) as usize / SHELVES * 5 / 4;
        let mut bits = [(); SHELVES].map(|()| Vec::with_capacity(room));
        each_stage(source, values, |keys| {
            for &key in keys {
                let slot = slots[key as usize >> 16];
                if slot != ELSEWHERE {
                    bits[usize::from(slot) % SHELVES].push((u32::from(slot) / SHELVES as u32) << 16 | key & 0xFFFF);
                }
            }
        });
        for (shelf, bits) in shelves.iter().zip(bits).filter(|(_, bits)| !bits.is_empty()) {
            let mut shelf = shelf.lock().expect("setting bits does not panic");
            shelf.pending.extend(bits);
            if shelf.pending.len() >= Shelf::BATCH {
                shelf.flush();
            }
        }
        Ok(())
    };
    work.fold(0..source.len(), &share, &|(), ()| ())?;
    let count = |shelf: Mutex<Shelf>| {
        let mut shelf = shelf.into_inner().expect("setting bits does not panic");
        shelf.flush();
        shelf.words.iter().map(|word| u64::from(word.count_ones())).sum::<u64>()
    };
    Ok(shelves.into_iter().map(count).sum())
}

/// A part of the bitmap that fits a core's cache.
struct Shelf {
    words: Vec<u64>,
    /// Bits wait to be set together, so that a cache line is fetched once for many.
    pending: Vec<u32>,
}

impl Shelf {
    const BATCH: usize = 60_000;

    fn flush(&mut self) {
        let words = &mut self.words[..];
        self.pending.drain(..).for_each(|bit| words[bit as usize / 64] |= 1 << (bit % 64));
    }
}

/// Visits, for each value, 32 bits that only equal values share.
fn each_stage(source: &Source, values: Range<u64>, mut visit: impl FnMut(&[u32])) {
    let stage = &mut Stage::default();
    for values in stages(values) {
        let floats = stage.first(values.end - values.start);
        if source.is_integer() && source.ty.block_bytes() == 4 {
            cast_slice_mut(floats).copy_from_slice(&source.blocks(values));
        } else {
            source.decode(values.start, floats);
            // Adding zero turns -0 into 0.
            floats.iter_mut().for_each(|x| *x = if x.is_nan() { f32::NAN } else { *x + 0.0 });
        }
        visit(cast_slice(floats));
    }
}

fn by_sorting(source: &Source) -> Distinct {
    let mut keys = Vec::new();
    for values in stages(0..source.len()) {
        let is_last = values.end == source.len();
        let stored = source.blocks(values);
        keys.extend(stored.chunks_exact(8).map(|bytes| match pod_read_unaligned::<f64>(bytes) {
            x if source.is_integer() => x.to_bits(),
            x => if x.is_nan() { f64::NAN } else { x + 0.0 }.to_bits(),
        }));
        if is_last || keys.len() >= 2 * MOST_WIDE {
            keys.sort_unstable();
            keys.dedup();
            if !is_last && keys.len() > MOST_WIDE {
                return Distinct { count: keys.len() as u64, exact: false };
            }
        }
    }
    Distinct { count: keys.len() as u64, exact: true }
}
