//! candle's `gguf_file::Content`, `QTensor` and `QMatMul`, on the CPU.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use candle_core::Device::Cpu;
use candle_core::quantized::GgmlDType::{self, *};
use candle_core::quantized::gguf_file::{Content, Value, VersionedMagic};
use candle_core::quantized::{QMatMul, QTensor, ggml_file};
use candle_core::{Module, Tensor};
use common::{Json, Peer, json};

const TYPES: [GgmlDType; 13] = [F32, F16, BF16, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2K, Q3K, Q4K, Q5K, Q6K];

struct Candle;

common::value_from!(value, Value);

fn name(ty: GgmlDType) -> String {
    format!("{ty:?}").replace('K', "_K")
}

fn named(wanted: &str) -> Result<GgmlDType> {
    TYPES.into_iter().find(|&ty| name(ty) == wanted).context("no such type")
}

fn rows(values: &[f32], columns: usize) -> Result<Tensor> {
    Ok(Tensor::from_slice(values, (values.len() / columns, columns), &Cpu)?)
}

impl Peer for Candle {
    fn hello() -> String {
        let types = TYPES.map(name).join(",");
        format!("read quantize={types} imatrix=Q2_K,Q3_K,Q4_K,Q5_K,Q6_K matmul={types}")
    }

    fn read(file: &Path, folder: &Path) -> Result<Json> {
        let mut reader = BufReader::new(File::open(file)?);
        let content = Content::read(&mut reader)?;
        let mut infos: Vec<_> = content.tensor_infos.iter().collect();
        infos.sort_by_key(|&(name, info)| (info.offset, name));
        let mut tensors = Vec::new();
        for (index, (key, info)) in infos.into_iter().enumerate() {
            let tensor = content.tensor(&mut reader, key, &Cpu)?;
            common::write_values(folder, index, &tensor.dequantize(&Cpu)?.flatten_all()?.to_vec1()?)?;
            tensors.push(json!({
                "name": key,
                "type": name(info.ggml_dtype),
                "ne": info.shape.dims().iter().rev().collect::<Vec<_>>(),
                "offset": content.tensor_data_offset.saturating_add(info.offset),
                "n_bytes": tensor.storage_size_in_bytes(),
            }));
        }
        Ok(json!({
            "verdict": "ok",
            "version": match content.magic {
                VersionedMagic::GgufV1 => 1,
                VersionedMagic::GgufV2 => 2,
                VersionedMagic::GgufV3 => 3,
            },
            "data_offset": content.tensor_data_offset,
            "metadata": common::metadata(content.metadata.iter().map(|(key, it)| (key.as_str(), value(it)))),
            "tensors": tensors,
        }))
    }

    fn quantize(ty: &str, columns: usize, values: &[f32], importance: Option<&[f32]>) -> Result<Vec<u8>> {
        let (ty, rows) = (named(ty)?, rows(values, columns)?);
        let blocks = match importance {
            Some(importance) => QTensor::quantize_imatrix(&rows, importance, ty)?,
            None => QTensor::quantize(&rows, ty)?,
        };
        Ok(blocks.data()?.into_owned())
    }

    fn matmul(ty: &str, columns: usize, weights: &[u8], inputs: &[f32]) -> Result<Vec<f32>> {
        let ty = named(ty)?;
        let shape = vec![weights.len() / ty.type_size() * ty.block_size() / columns, columns];
        let weights = QMatMul::from_qtensor(ggml_file::qtensor_from_ggml(ty, weights, shape, &Cpu)?)?;
        Ok(weights.forward(&rows(inputs, columns)?)?.flatten_all()?.to_vec1()?)
    }
}

fn main() -> Result<()> {
    common::serve::<Candle>()
}
