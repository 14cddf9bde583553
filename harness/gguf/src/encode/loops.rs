//! The three loops that turn a format's `encode` into an [`Encoder`](super::Encoder).

use super::Rows;
use super::lanes::*;
use super::nearest::Run;
use super::refusals::Refusals;
use crate::decode::lanes::*;

/// SSE4.2 would add little to SSE2's quantizers but time to compile them.
#[cfg(all(target_arch = "x86_64", not(feature = "scalar")))]
macro_rules! at_level {
    ($level:expr, $simd:ident => $body:expr) => {
        match ($level.as_avx512(), $level.as_avx2(), $level.as_sse2().expect("x86-64 has SSE2")) {
            (Some($simd), _, _) => $body,
            (_, Some($simd), _) => $body,
            (_, _, $simd) => $body,
        }
    };
}
#[cfg(all(target_arch = "x86_64", not(feature = "scalar")))]
pub(crate) use at_level;
#[cfg(not(all(target_arch = "x86_64", not(feature = "scalar"))))]
pub(crate) use fearless_simd::dispatch as at_level;

/// The encoder for `fn(&Batch, Items)`, with what it does with [`Importance`](super::Importance). Another encoder may
/// take over when there is none.
macro_rules! by_batch {
    ($encode:ident, $importance:ident $(, $otherwise:expr)?) => {{
        use $crate::encode::batch::{Packing, run};

        fn apart<S: Simd>(batch: &Batch<S>, items: &mut [Ints<S>]) {
            vectorized!(batch.simd, { $encode(batch, batch.split(items)) })
        }
        static PACKING: std::sync::OnceLock<Packing> = std::sync::OnceLock::new();
        Some($crate::encode::Encoder {
            importance: $crate::encode::Importance::$importance,
            run: |level, rows, out| {
                $(if let (None, Some(otherwise)) = (rows.importance, $otherwise) {
                    return (otherwise.run)(level, rows, out);
                })?
                let packing = PACKING.get_or_init(|| Packing::of(rows.ty));
                $crate::encode::loops::at_level!(level, simd => run(simd, rows, packing, apart, out))
            },
        })
    }};
}

/// The encoder for `fn(&Run, &mut [[u8; BLOCK_BYTES]; 16])`.
macro_rules! by_run {
    ($round:ident) => {
        Some($crate::encode::Encoder {
            importance: $crate::encode::Importance::Ignored,
            run: |level, rows, out| {
                $crate::encode::loops::at_level!(level, simd => {
                    $crate::encode::loops::each_run(simd, rows, out, #[inline(always)] |run, out| $round(run, out))
                })
            },
        })
    };
}

/// The encoder for a plain type, from `fn(Floats) -> [T; 16]`.
macro_rules! by_value {
    ($encode:ident) => {
        Some($crate::encode::Encoder {
            importance: $crate::encode::Importance::Ignored,
            run: |level, rows, out| {
                $crate::encode::loops::at_level!(level, simd => {
                    $crate::encode::loops::each_value(simd, rows, out, #[inline(always)] |x| $encode(x))
                })
            },
        })
    };
}

pub(crate) use {by_batch, by_run, by_value};

#[inline(always)]
pub fn each_run<S: Simd, const ROWS: usize, const BYTES: usize>(
    simd: S,
    rows: Rows,
    out: &mut [u8],
    round: impl Fn(&Run<S, ROWS>, &mut [[u8; BYTES]; LANES]),
) -> Result<(), usize> {
    let (whole, rest) = rows.values.as_chunks::<16>().0.as_chunks::<ROWS>().0.as_chunks::<LANES>();
    let (out, out_rest) = out.split_at_mut(whole.len() * LANES * BYTES);
    let (mut padded, mut last) = (vec![[[[0.0; 16]; ROWS]; LANES]; usize::from(!rest.is_empty())], [[0; BYTES]; LANES]);
    padded.as_flattened_mut()[..rest.len()].copy_from_slice(rest);
    let outs = out.as_chunks_mut().0.as_chunks_mut().0.iter_mut().chain([&mut last]);
    vectorized!(simd, {
        for (index, (blocks, out)) in whole.iter().chain(&padded).zip(outs).enumerate() {
            let refusals = &Refusals::default();
            round(&Run { simd, blocks, refusals }, out);
            refusals.check().map_err(|block| (index * LANES + block) * ROWS * 16)?;
        }
        Ok::<_, usize>(())
    })?;
    out_rest.copy_from_slice(&last.as_flattened()[..out_rest.len()]);
    Ok(())
}

#[inline(always)]
pub fn each_value<S: Simd, T: bytemuck::Pod>(
    simd: S,
    rows: Rows,
    out: &mut [u8],
    encode: impl Fn(Floats<S>) -> T,
) -> Result<(), usize> {
    vectorized!(simd, {
        let (whole, rest) = rows.values.as_chunks();
        let (out, out_rest) = out.split_at_mut(whole.len() * size_of::<T>());
        let (mut padded, mut last) = ([0.0; LANES], T::zeroed());
        padded[..rest.len()].copy_from_slice(rest);
        let mut greatest = Ints::splat(simd, 0);
        for (values, out) in [(whole, out), (&[padded], bytemuck::bytes_of_mut(&mut last))] {
            for (values, out) in values.iter().zip(out.chunks_exact_mut(size_of::<T>())) {
                let x = Floats::load_array(simd, *values);
                greatest = greatest.max(x.abs().bitcast::<Ints<S>>());
                out.copy_from_slice(bytemuck::bytes_of(&encode(x)));
            }
        }
        out_rest.copy_from_slice(&bytemuck::bytes_of(&last)[..out_rest.len()]);
        if greatest.bitcast::<Floats<S>>().is_finite().all_true() { Ok(()) } else { Err(0) }
    })
}
