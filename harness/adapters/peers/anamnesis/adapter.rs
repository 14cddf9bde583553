//! anamnesis's `parse_gguf` and `dequantize_tensor_as::<F32Out>`.

use std::fs;
use std::path::{Path, PathBuf};

use anamnesis::{AnamnesisError, F32Out, GgufMetadataArray as Array, GgufMetadataValue as Value, parse_gguf};
use anyhow::{Result, bail};
use serde_json::{Value as Json, json};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    let [file, folder] = &arguments[..] else { bail!("usage: anamnesis-adapter FILE OUTDIR") };
    let dump = read(file, folder).unwrap_or_else(|error| json!({ "verdict": "rejected", "reason": error.to_string() }));
    Ok(fs::write(folder.join("dump.json"), dump.to_string())?)
}

fn read(file: &Path, folder: &Path) -> Result<Json> {
    let parsed = parse_gguf(file)?;
    let mut tensors = Vec::new();
    for (index, info) in parsed.tensor_info().iter().enumerate() {
        let mut tensor = json!({
            "name": info.name,
            "type": info.dtype.to_string(),
            "ne": info.shape,
            "offset": info.data_offset,
            "n_bytes": info.byte_len,
        });
        let path = folder.join(format!("{index}.bin"));
        // It hands out the types that are not quantized as they are stored, which is not f32 for two of them.
        let stored = parsed.tensors().find(|stored| stored.name == info.name);
        match (parsed.dequantize_tensor_as::<F32Out>(info), stored) {
            (Ok(values), _) => fs::write(path, values)?,
            (Err(_), Some(stored)) if is_stored_as_in_a_dump(info.dtype) => fs::write(path, stored.data)?,
            (Err(error @ AnamnesisError::Unsupported { .. }), _) => tensor["unsupported"] = json!(error.to_string()),
            (Err(error), _) => return Err(error.into()),
        }
        tensors.push(tensor);
    }
    Ok(json!({
        "verdict": "ok",
        "version": parsed.version(),
        "alignment": parsed.alignment(),
        "metadata": parsed.metadata().iter().map(|(key, value)| entry(key, value)).collect::<Json>(),
        "tensors": tensors,
    }))
}

fn is_stored_as_in_a_dump(ty: anamnesis::GgufType) -> bool {
    !ty.is_quantized() && !matches!(ty, anamnesis::GgufType::F16 | anamnesis::GgufType::BF16)
}

fn entry(key: &str, value: &Value) -> Json {
    let (ty, value) = match value {
        Value::U8(number) => ("u8", json!(number)),
        Value::I8(number) => ("i8", json!(number)),
        Value::U16(number) => ("u16", json!(number)),
        Value::I16(number) => ("i16", json!(number)),
        Value::U32(number) => ("u32", json!(number)),
        Value::I32(number) => ("i32", json!(number)),
        Value::U64(number) => ("u64", json!(number)),
        Value::I64(number) => ("i64", json!(number)),
        Value::F32(number) => ("f32", bits(number.to_bits().into())),
        Value::F64(number) => ("f64", bits(number.to_bits())),
        Value::Bool(flag) => ("bool", json!(flag)),
        Value::String(text) => ("string", json!(text)),
        Value::Array(array) => {
            let (item_type, items) = items(array);
            return json!({ "key": key, "type": "array", "item_type": item_type, "value": items });
        }
        other => unimplemented!("{other:?}"),
    };
    json!({ "key": key, "type": ty, "value": value })
}

fn items(array: &Array) -> (&'static str, Vec<Json>) {
    fn plain<T: Clone + Into<Json>>(items: &[T]) -> Vec<Json> {
        items.iter().cloned().map(Into::into).collect()
    }
    let nested = |(item_type, items): (&str, Vec<Json>)| [item_type.into()].into_iter().chain(items).collect::<Json>();
    match array {
        Array::U8(numbers) => ("u8", plain(numbers)),
        Array::I8(numbers) => ("i8", plain(numbers)),
        Array::U16(numbers) => ("u16", plain(numbers)),
        Array::I16(numbers) => ("i16", plain(numbers)),
        Array::U32(numbers) => ("u32", plain(numbers)),
        Array::I32(numbers) => ("i32", plain(numbers)),
        Array::U64(numbers) => ("u64", plain(numbers)),
        Array::I64(numbers) => ("i64", plain(numbers)),
        Array::F32(numbers) => ("f32", numbers.iter().map(|number| bits(number.to_bits().into())).collect()),
        Array::F64(numbers) => ("f64", numbers.iter().map(|number| bits(number.to_bits())).collect()),
        Array::Bool(flags) => ("bool", plain(flags)),
        Array::String(texts) => ("string", plain(texts)),
        Array::Array(arrays) => ("array", arrays.iter().map(items).map(nested).collect()),
        other => unimplemented!("{other:?}"),
    }
}

fn bits(bits: u64) -> Json {
    json!(format!("{bits:#x}"))
}
