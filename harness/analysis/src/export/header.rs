//! What each format puts before the data.

use std::ffi::OsStr;
use std::path::Path;

use gguf_exact::TensorType;
use safetensors::tensor::{Metadata, TensorInfo};

use super::Item;
use crate::{Text, plural};

/// The header for the format that a path's ending names, or why there can be none.
pub(super) fn of(path: &Path, items: &[Item]) -> Result<Vec<u8>, String> {
    match (path.extension().and_then(OsStr::to_str), items) {
        (Some("safetensors"), _) => safetensors(items),
        (Some("npy"), [item]) => Ok(npy(item)),
        (Some("npy"), _) => {
            Err(format!("a .npy file holds one tensor and there are {}; name one", plural(items.len(), "tensor")))
        }
        _ => Err("the name must end in .safetensors or .npy".into()),
    }
}

fn safetensors(items: &[Item]) -> Result<Vec<u8>, String> {
    let entry = |item: &Item| {
        let name = item.source.tensor.name();
        let Some(name) = str::from_utf8(name).ok().filter(|&name| name != "__metadata__") else {
            return Err(format!("safetensors allows no tensor named \"{}\"", Text::new(name)));
        };
        let info = TensorInfo {
            // Both formats call the plain types by the same names.
            dtype: serde_json::from_value(item.ty.name().into()).map_err(|error| error.to_string())?,
            shape: item.shape().map(|length| length as usize).collect(),
            data_offsets: (item.start as usize, (item.start + item.n_bytes()) as usize),
        };
        Ok((name.to_owned(), info))
    };
    let entries = items.iter().map(entry).collect::<Result<_, _>>()?;
    // Some releases of transformers refuse a file without this.
    let format = [("format".into(), "pt".into())].into();
    let metadata = Metadata::new(Some(format), entries).map_err(|error| error.to_string())?;
    let mut json = serde_json::to_vec(&metadata).map_err(|error| error.to_string())?;
    json.resize(json.len().next_multiple_of(8), b' ');
    Ok([&(json.len() as u64).to_le_bytes(), &json[..]].concat())
}

fn npy(item: &Item) -> Vec<u8> {
    const START: &[u8] = b"\x93NUMPY\x01\x00";
    // numpy has no bf16. It saves the one from ml_dtypes as two raw bytes, and so do we.
    let float = if item.ty == TensorType::BF16 { 'V' } else { 'f' };
    let (kind, width) = (if item.source.is_integer() { 'i' } else { float }, item.ty.block_bytes());
    let shape: String = item.shape().map(|length| format!("{length},")).collect();
    let text = format!("{{'descr': '<{kind}{width}', 'fortran_order': False, 'shape': ({shape})}}");
    let before = START.len() + size_of::<u16>();
    let padded = (before + text.len() + 1).next_multiple_of(64) - before;
    [START, &(padded as u16).to_le_bytes(), format!("{text:0$}\n", padded - 1).as_bytes()].concat()
}
