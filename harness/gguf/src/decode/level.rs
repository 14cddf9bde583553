//! The instruction sets that the kernels are compiled for.

use fearless_simd::{Level, Simd, dispatch};

use crate::{Result, TensorType};

/// An instruction set that this CPU has. Every level gives the same bits.
#[derive(Clone, Copy, Debug)]
pub struct SimdLevel(pub(crate) Level);

impl SimdLevel {
    /// The fastest, which [`dequantize`](crate::dequantize) uses.
    #[inline]
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// Every level that can run here, the best first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        let mut levels = vec![Some(best)];
        #[cfg(target_arch = "x86_64")]
        levels.extend([
            best.as_avx2().map(Level::Avx2),
            best.as_sse4_2().map(Level::Sse4_2),
            best.as_sse2().map(Level::Sse2),
        ]);
        #[cfg(feature = "scalar")]
        levels.push(Some(Level::fallback()));
        let mut levels: Vec<_> = levels.drain(..).flatten().map(Self).collect();
        levels.dedup_by_key(|level| level.name());
        levels
    }

    /// The name of the level that really runs: a build for a newer CPU raises the lower levels to its own.
    pub fn name(self) -> &'static str {
        match dispatch!(self.0, simd => simd.level()) {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(_) => "AVX-512",
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) => "AVX2",
            #[cfg(target_arch = "x86_64")]
            Level::Sse4_2(_) => "SSE4.2",
            #[cfg(target_arch = "x86_64")]
            Level::Sse2(_) => "SSE2",
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => "NEON",
            level if level.is_fallback() => "scalar",
            _ => "SIMD",
        }
    }

    /// [`dequantize`](crate::dequantize) at this level.
    #[inline]
    pub fn dequantize(self, ty: TensorType, blocks: &[u8], out: &mut [f32]) -> Result<()> {
        let grain = super::check_lengths(ty, blocks, out.len())?;
        if ty.row_header_bytes() > 0 {
            let rows = blocks.chunks_exact(ty.row_bytes(grain)).zip(out.chunks_exact_mut(grain));
            rows.for_each(|(row, out)| ty.decode(self.0, row, out));
            return Ok(());
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = self.0.as_avx2().filter(|_| out.len() >= super::streaming::LEAST_VALUES) {
            super::streaming::decode(self.0, avx2, ty, blocks, out);
            return Ok(());
        }
        ty.decode(self.0, blocks, out);
        Ok(())
    }
}
