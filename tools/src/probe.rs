//! ggml or another dequantizer in this process, through the functions of `reference/adapters/ggml_probe.cpp`.
#![expect(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::path::Path;

use anyhow::Result;
use gguf_exact::TensorType;
use libloading::Library;

/// A shared library with those functions.
pub struct Probe {
    decode: unsafe extern "C" fn(u32, *const u8, usize, *mut f32, usize) -> bool,
    /// A fork has only `decode`.
    open: Option<unsafe extern "C" fn(*const c_char) -> i64>,
    /// Only ggml has this.
    quantize: Option<unsafe extern "C" fn(u32, *const f32, usize, *mut u8, usize) -> bool>,
    /// Only we and ggml have this.
    quantize_chunk: Option<unsafe extern "C" fn(u32, *const f32, usize, usize, *const f32, *mut u8, usize) -> bool>,
    /// Only we have this.
    hold_to: Option<unsafe extern "C" fn(*const c_char) -> bool>,
    /// Only the others have this.
    allocate: Option<unsafe extern "C" fn(u32, *const u8, usize, usize) -> f64>,
    _library: Library,
}

impl Probe {
    /// Builds ggml with these compiler flags, and loads it.
    pub fn ggml(flags: &[&str]) -> Result<Self> {
        Self::load(&ggufcheck_reference::ggml::probe(flags)?)
    }

    /// Loads a build of the probe or of `tools/bench`.
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: the library was just built from our own source, whose signatures the fields repeat.
        unsafe {
            let library = Library::new(path)?;
            let (decode, open) = (*library.get("probe_decode")?, library.get("probe_open").ok().map(|symbol| *symbol));
            let quantize = library.get("probe_quantize").ok().map(|symbol| *symbol);
            let quantize_chunk = library.get("probe_quantize_chunk").ok().map(|symbol| *symbol);
            let hold_to = library.get("probe_hold_to").ok().map(|symbol| *symbol);
            let allocate = library.get("probe_allocate").ok().map(|symbol| *symbol);
            Ok(Self { decode, open, quantize, quantize_chunk, hold_to, allocate, _library: library })
        }
    }

    /// Fills `out`, unless the library cannot decode the type.
    pub fn decode(&self, ty: TensorType, blocks: &[u8], out: &mut [f32]) -> bool {
        // SAFETY: each pointer comes with its length, which the library checks.
        unsafe { (self.decode)(ty.id(), blocks.as_ptr(), blocks.len(), out.as_mut_ptr(), out.len()) }
    }

    /// A row as blocks, unless there is no quantizer for the type.
    pub fn quantize(&self, ty: TensorType, row: &[f32]) -> Option<Vec<u8>> {
        let mut blocks = vec![0; row.len() / ty.block_len() * ty.block_bytes()];
        // SAFETY: as for `decode`.
        unsafe { self.quantize?(ty.id(), row.as_ptr(), row.len(), blocks.as_mut_ptr(), blocks.len()) }.then_some(blocks)
    }

    /// Fills `out` as `ggml_quantize_chunk` does, unless the library aborts or has no such quantizer.
    pub fn quantize_chunk(
        &self,
        ty: TensorType,
        values: &[f32],
        columns: usize,
        importance: Option<&[f32]>,
        out: &mut [u8],
    ) -> bool {
        let importance = importance.map_or(std::ptr::null(), |importance| importance[..columns].as_ptr());
        self.quantize_chunk.is_some_and(|quantize| {
            // SAFETY: as for `decode`.
            unsafe {
                quantize(ty.id(), values.as_ptr(), values.len(), columns, importance, out.as_mut_ptr(), out.len())
            }
        })
    }

    /// The seconds that the library takes to decode `count` values into memory that it allocates.
    pub fn time_allocating(&self, ty: TensorType, blocks: &[u8], count: usize) -> Option<f64> {
        // SAFETY: as for `decode`.
        Some(unsafe { self.allocate?(ty.id(), blocks.as_ptr(), blocks.len(), count) }).filter(|time| !time.is_nan())
    }

    /// Makes the library use the SIMD level of this name from now on, if it can.
    pub fn hold_to(&self, level: &CStr) -> bool {
        // SAFETY: the name is a C string.
        self.hold_to.is_some_and(|hold_to| unsafe { hold_to(level.as_ptr()) })
    }

    /// Reads a header and counts its keys.
    pub fn open(&self, path: &CStr) -> Option<usize> {
        // SAFETY: the path is a C string.
        unsafe { self.open?(path.as_ptr()) }.try_into().ok()
    }
}
