//! candle's `gguf_file::Content` and `QTensor::dequantize`, on the CPU.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use candle_core::Device;
use candle_core::quantized::gguf_file::{Content, Value, VersionedMagic};
use serde_json::{Value as Json, json};

const LARGEST_HEADER: u64 = 1 << 25;

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [file, folder] = &arguments[..] else { bail!("usage: candle-adapter FILE OUTDIR") };
    let dump = read(file, folder).unwrap_or_else(|error| json!({ "verdict": "rejected", "reason": error.to_string() }));
    Ok(fs::write(folder.join("dump.json"), dump.to_string())?)
}

fn read(file: &Path, folder: &Path) -> Result<Json> {
    let mut reader = BufReader::new(File::open(file)?);
    let content = Content::read(&mut reader)?;
    // candle keeps the tensors in a hash map, so their order is taken from where their names are in the header.
    let mut infos: Vec<_> = content.tensor_infos.iter().collect();
    let mut header = Vec::new();
    File::open(file)?.take(content.tensor_data_offset.min(LARGEST_HEADER)).read_to_end(&mut header)?;
    infos.sort_by_cached_key(|(name, _)| position(&header, name));

    let mut tensors = Vec::new();
    for (index, (name, info)) in infos.into_iter().enumerate() {
        let tensor = content.tensor(&mut reader, name, &Device::Cpu)?;
        let values: Vec<f32> = tensor.dequantize(&Device::Cpu)?.flatten_all()?.to_vec1()?;
        let bytes: Vec<u8> = values.into_iter().flat_map(f32::to_le_bytes).collect();
        fs::write(folder.join(format!("{index}.bin")), bytes)?;
        tensors.push(json!({
            "name": name,
            "type": format!("{:?}", info.ggml_dtype).replace('K', "_K"),
            "ne": info.shape.dims().iter().rev().collect::<Vec<_>>(),
            "offset": content.tensor_data_offset.saturating_add(info.offset),
            "n_bytes": tensor.storage_size_in_bytes(),
        }));
    }
    let entry = |(key, value): (&String, &Value)| match value {
        Value::Array(items) => json!({
            "key": key,
            "type": "array",
            "item_type": items.first().map(type_name),
            "value": items.iter().map(encode).collect::<Json>(),
        }),
        _ => json!({ "key": key, "type": type_name(value), "value": encode(value) }),
    };
    // It forgets the item type of an empty array, which the protocol needs for one inside another.
    let empty = |item: &Value| item.to_vec().is_ok_and(Vec::is_empty);
    let can_report = !content.metadata.values().flat_map(Value::to_vec).flatten().any(empty);
    Ok(json!({
        "verdict": "ok",
        "version": match content.magic {
            VersionedMagic::GgufV1 => 1,
            VersionedMagic::GgufV2 => 2,
            VersionedMagic::GgufV3 => 3,
        },
        "data_offset": content.tensor_data_offset,
        "metadata": can_report.then(|| content.metadata.iter().map(entry).collect::<Json>()),
        "tensors": tensors,
    }))
}

/// A name that is not there as candle gives it comes first.
fn position(header: &[u8], name: &str) -> Option<usize> {
    let stored = [&(name.len() as u64).to_le_bytes(), name.as_bytes()].concat();
    memchr::memmem::find(header, &stored)
}

fn type_name(value: &Value) -> String {
    format!("{:?}", value.value_type())
}

fn encode(value: &Value) -> Json {
    match value {
        Value::U8(number) => json!(number),
        Value::I8(number) => json!(number),
        Value::U16(number) => json!(number),
        Value::I16(number) => json!(number),
        Value::U32(number) => json!(number),
        Value::I32(number) => json!(number),
        Value::U64(number) => json!(number),
        Value::I64(number) => json!(number),
        Value::F32(number) => json!(format!("{:#x}", number.to_bits())),
        Value::F64(number) => json!(format!("{:#x}", number.to_bits())),
        Value::Bool(flag) => json!(flag),
        Value::String(text) => json!(text),
        Value::Array(items) => {
            [json!(items.first().map(type_name))].into_iter().chain(items.iter().map(encode)).collect()
        }
    }
}
