//! How many different values a tensor holds, in bounded memory.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::{cast_slice_mut, pod_read_unaligned};
use serde::Serialize;

use crate::Result;
use crate::source::{STAGE, Source, Stage, stages};
use crate::work::Work;

/// Keys with the same upper 16 bits share a page of the bitmap.
const PAGES: usize = 1 << 16;
const PAGE_WORDS: usize = PAGES / 64;
/// 48 MiB. Weights need one such pass, and no tensor more than 11.
const PAGES_A_PASS: usize = 6144;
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
        each_stage(source, work, |keys| {
            for page in keys.iter().map(|&key| &in_use[key as usize >> 16]).filter(|page| !page.load(Relaxed)) {
                page.store(true, Relaxed);
            }
        })?;
        let pages: Vec<_> = (0..PAGES).filter(|&page| in_use[page].load(Relaxed)).collect();
        let passes = pages.chunks(PAGES_A_PASS).map(|pages| count_in_pages(source, work, pages));
        Ok(Self { count: passes.sum::<Result<_>>()?, exact: true })
    }
}

fn count_in_pages(source: &Source, work: &Work, pages: &[usize]) -> Result<u64> {
    // The pages of other passes share one more slot, which is full from the start.
    let mut slots: Box<[u16; PAGES]> = vec![pages.len() as u16; PAGES].try_into().expect("that is its length");
    (0..).zip(pages).for_each(|(slot, &page)| slots[page] = slot);
    let words = pages.len() * PAGE_WORDS;
    let bitmap: Vec<_> =
        (0..words + PAGE_WORDS).map(|word| AtomicU64::new(if word < words { 0 } else { u64::MAX })).collect();
    each_stage(source, work, |keys| {
        // The new keys are gathered with no branch, so that many words are on their way from memory at once.
        let (mut unseen, mut new) = ([0; STAGE], 0);
        keys.iter_mut().for_each(|key| *key = u32::from(slots[*key as usize >> 16]) << 16 | *key & 0xFFFF);
        for &place in &*keys {
            unseen[new % STAGE] = place;
            new += (!bitmap[place as usize / 64].load(Relaxed) >> (place % 64) & 1) as usize;
        }
        for &place in &unseen[..new] {
            bitmap[place as usize / 64].fetch_or(1 << (place % 64), Relaxed);
        }
    })?;
    Ok(bitmap[..words].iter().map(|word| u64::from(word.load(Relaxed).count_ones())).sum())
}

/// Visits, for each value, 32 bits that only equal values share.
fn each_stage(source: &Source, work: &Work, visit: impl Fn(&mut [u32]) + Sync) -> Result<()> {
    let share = |values| {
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
            visit(cast_slice_mut(floats));
        }
        Ok(())
    };
    work.fold(0..source.len(), &share, &|(), ()| ())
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
