//! rlx-gguf's `GgufFile`, `dequant_f32` and `quantize`.

use std::path::Path;

use anyhow::{Context, Result};
use common::{Json, Peer, json};
use rlx_gguf::{GgmlType, GgufFile, MetaValue};

struct Rlx;

common::value_from!(value, MetaValue);

impl Peer for Rlx {
    fn hello() -> String {
        let types = (0..=42).filter_map(|id| GgmlType::from_u32(id).ok());
        let encoded = types.filter(|&ty| rlx_gguf::quantize(&[0.0; 256], ty).is_ok());
        format!("read quantize={}", encoded.map(GgmlType::name).collect::<Vec<_>>().join(","))
    }

    fn read(file: &Path, folder: &Path) -> Result<Json> {
        let file = GgufFile::from_path_mmap(file)?;
        let mut infos: Vec<_> = file.tensors.values().collect();
        infos.sort_by_key(|info| (info.offset, &info.name));
        let mut tensors = Vec::new();
        for (index, info) in infos.into_iter().enumerate() {
            let mut tensor = json!({
                "name": info.name,
                "type": info.dtype.name(),
                "ne": info.shape,
                "offset": file.data_offset().saturating_add(info.offset),
                "n_bytes": rlx_gguf::bytes_for_public(info.dtype, info.n_elements()),
                "precision": "f32", // Of the integer types too.
            });
            match file.dequant_f32(&info.name) {
                Ok((values, _)) => common::write_values(folder, index, &values)?,
                Err(error) if error.to_string().contains("not implemented") => {
                    tensor["unsupported"] = json!("not implemented");
                }
                Err(error) => return Err(error),
            }
            tensors.push(tensor);
        }
        Ok(json!({
            "verdict": "ok",
            "version": file.version,
            "alignment": file.alignment,
            "data_offset": file.data_offset(),
            "metadata": common::metadata(file.metadata.iter().map(|(key, it)| (key.as_str(), value(it)))),
            "tensors": tensors,
        }))
    }

    fn quantize(ty: &str, _: usize, values: &[f32], _: Option<&[f32]>) -> Result<Vec<u8>> {
        rlx_gguf::quantize(values, GgmlType::from_name(ty).context("no such type")?)
    }
}

fn main() -> Result<()> {
    common::serve::<Rlx>()
}
