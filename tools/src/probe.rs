//! ggml in this process, through `reference/adapters/ggml_probe.cpp`.
#![expect(unsafe_code)]

use std::ffi::{CStr, c_char};

use anyhow::Result;
use gguf_exact::TensorType;
use libloading::Library;

/// A build of ggml.
pub struct Probe {
    size: extern "C" fn(u32, i64) -> usize,
    decode: unsafe extern "C" fn(u32, *const u8, *mut f32, i64) -> bool,
    quantize: unsafe extern "C" fn(u32, *const f32, *mut u8, i64) -> bool,
    open: unsafe extern "C" fn(*const c_char) -> i64,
    _library: Library,
}

impl Probe {
    /// Builds ggml with these compiler flags, and loads it.
    pub fn load(flags: &[&str]) -> Result<Self> {
        let path = ggufcheck_reference::ggml::probe(flags)?;
        // SAFETY: the library was just built from the probe's source, whose signatures the fields repeat.
        unsafe {
            let library = Library::new(path)?;
            let (size, decode) = (*library.get("probe_size")?, *library.get("probe_decode")?);
            let (quantize, open) = (*library.get("probe_quantize")?, *library.get("probe_open")?);
            Ok(Self { size, decode, quantize, open, _library: library })
        }
    }

    /// Fills `out`, unless ggml cannot decode the type.
    pub fn decode(&self, ty: TensorType, blocks: &[u8], out: &mut [f32]) -> bool {
        let count = out.len() as i64;
        // SAFETY: ggml itself says that this many values take these bytes.
        !blocks.is_empty()
            && (self.size)(ty.id(), count) == blocks.len()
            && unsafe { (self.decode)(ty.id(), blocks.as_ptr(), out.as_mut_ptr(), count) }
    }

    /// A row as blocks, unless ggml has no quantizer for the type.
    pub fn quantize(&self, ty: TensorType, row: &[f32]) -> Option<Vec<u8>> {
        let count = row.len() as i64;
        let mut blocks = vec![0; (self.size)(ty.id(), count)];
        // SAFETY: ggml itself says that this many values take these bytes.
        (!blocks.is_empty() && unsafe { (self.quantize)(ty.id(), row.as_ptr(), blocks.as_mut_ptr(), count) })
            .then_some(blocks)
    }

    /// Reads a header and counts its keys.
    pub fn open(&self, path: &CStr) -> Option<usize> {
        // SAFETY: the path is a C string.
        unsafe { (self.open)(path.as_ptr()) }.try_into().ok()
    }
}
