//! How many different values a tensor holds, in bounded memory.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::pod_read_unaligned;
use serde::Serialize;

use crate::Result;
use crate::source::{Source, Stage, stages};
use crate::work::Work;

/// Keys with the same upper 16 bits share a page of the bitmap.
const PAGES: usize = 1 << 16;
const PAGE_WORDS: usize = PAGES / 64;
/// 32 MiB. Weights need one or two such passes, and no tensor more than 16.
const PAGES_A_PASS: usize = 4096;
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
        each_key(source, work, |key| {
            if !in_use[key >> 16].load(Relaxed) {
                in_use[key >> 16].store(true, Relaxed);
            }
        })?;
        let pages: Vec<_> = (0..PAGES).filter(|&page| in_use[page].load(Relaxed)).collect();
        let passes = pages.chunks(PAGES_A_PASS).map(|pages| count_in_pages(source, work, pages));
        Ok(Self { count: passes.sum::<Result<_>>()?, exact: true })
    }
}

fn count_in_pages(source: &Source, work: &Work, pages: &[usize]) -> Result<u64> {
    let mut slots = vec![u16::MAX; PAGES];
    (0..).zip(pages).for_each(|(slot, &page)| slots[page] = slot);
    let bitmap: Vec<_> = (0..pages.len() * PAGE_WORDS).map(|_| AtomicU64::new(0)).collect();
    each_key(source, work, |key| {
        let bit = 1 << (key % 64);
        // The slot of another pass's page lies beyond the bitmap. Reading first keeps cores from fighting.
        if let Some(word) = bitmap.get(usize::from(slots[key >> 16]) * PAGE_WORDS + key / 64 % PAGE_WORDS)
            && word.load(Relaxed) & bit == 0
        {
            word.fetch_or(bit, Relaxed);
        }
    })?;
    Ok(bitmap.into_iter().map(|word| u64::from(word.into_inner().count_ones())).sum())
}

/// Visits, for each value, 32 bits that only equal values share.
fn each_key(source: &Source, work: &Work, visit: impl Fn(usize) + Sync) -> Result<()> {
    work.for_stages(source.len(), |values| {
        if source.is_integer() && source.ty.block_bytes() == 4 {
            let stored = source.blocks(values);
            stored.chunks_exact(4).for_each(|bytes| visit(pod_read_unaligned::<u32>(bytes) as usize));
        } else {
            for &x in source.floats(values, &mut Stage::default()) {
                // Adding zero turns -0 into 0.
                visit(if x.is_nan() { f32::NAN } else { x + 0.0 }.to_bits() as usize);
            }
        }
    })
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
