//! ggus's `GGuf`, with the dequantizers that ggml-quants has written. Its others are `todo!()`.

use std::fs::File;
use std::path::Path;

use anyhow::{Result, anyhow};
use common::{Json, Peer, Value, json};
use ggml_quants::{Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q8_1, Q8K, Quantize, bf16, f16};
use ggus::{GGmlType, GGuf, GGufMetaDataValueType as Type, GGufReadError, GGufReader};

struct Ggus;

fn decode<Block: Quantize<f32, N>, const N: usize>(bytes: &[u8]) -> Vec<f32> {
    // SAFETY: a block holds only numbers, and each chunk is as long as one.
    let block = |bytes: &[u8]| unsafe { bytes.as_ptr().cast::<Block>().read_unaligned() };
    bytes.chunks_exact(size_of::<Block>()).flat_map(|bytes| block(bytes).dequantize()).collect()
}

fn dequantize(ty: GGmlType, bytes: &[u8]) -> Option<Vec<f32>> {
    Some(match ty {
        GGmlType::F32 => bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect(),
        GGmlType::F16 => decode::<f16, 1>(bytes),
        GGmlType::BF16 => decode::<bf16, 1>(bytes),
        GGmlType::Q4_0 => decode::<Q4_0, 32>(bytes),
        GGmlType::Q4_1 => decode::<Q4_1, 32>(bytes),
        GGmlType::Q5_0 => decode::<Q5_0, 32>(bytes),
        GGmlType::Q5_1 => decode::<Q5_1, 32>(bytes),
        GGmlType::Q8_0 => decode::<Q8_0, 32>(bytes),
        GGmlType::Q8_1 => decode::<Q8_1, 32>(bytes),
        GGmlType::Q8K => decode::<Q8K, 256>(bytes),
        _ => return None,
    })
}

fn name(ty: Type) -> &'static str {
    ["u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "string", "array", "u64", "i64", "f64"][ty as usize]
}

fn value(ty: Type, reader: &mut GGufReader) -> Result<Value, GGufReadError> {
    let scalar = match ty {
        Type::U8 => json!(reader.read::<u8>()?),
        Type::I8 => json!(reader.read::<i8>()?),
        Type::U16 => json!(reader.read::<u16>()?),
        Type::I16 => json!(reader.read::<i16>()?),
        Type::U32 => json!(reader.read::<u32>()?),
        Type::I32 => json!(reader.read::<i32>()?),
        Type::U64 => json!(reader.read::<u64>()?),
        Type::I64 => json!(reader.read::<i64>()?),
        Type::F32 => json!(format!("{:#x}", reader.read::<f32>()?.to_bits())),
        Type::F64 => json!(format!("{:#x}", reader.read::<f64>()?.to_bits())),
        Type::Bool => json!(reader.read_bool()?),
        Type::String => json!(reader.read_str()?),
        Type::Array => {
            let (ty, count) = reader.read_arr_header()?;
            return Ok(Value::Array(Some(name(ty)), (0..count).map(|_| value(ty, reader)).collect::<Result<_, _>>()?));
        }
    };
    Ok(Value::Scalar(name(ty), scalar))
}

impl Peer for Ggus {
    fn hello() -> String {
        "read".into()
    }

    fn read(file: &Path, folder: &Path) -> Result<Json> {
        // SAFETY: nothing writes to the corpus's files.
        let map = unsafe { memmap2::Mmap::map(&File::open(file)?)? };
        let gguf = GGuf::new(&map)?;
        let start = gguf.data.as_ptr().addr() - map.as_ptr().addr();
        let mut tensors = Vec::new();
        for (index, (name, tensor)) in gguf.tensors.iter().enumerate() {
            let info = tensor.to_info();
            let bytes = gguf.data.get(info.offset()..).and_then(|rest| rest.get(..info.nbytes()));
            if let Some(values) = bytes.and_then(|bytes| dequantize(info.ty(), bytes)) {
                common::write_values(folder, index, &values)?;
            }
            tensors.push(json!({
                "name": name,
                "type": info.ty() as u32,
                "ne": info.shape(),
                "offset": start.saturating_add(info.offset()),
                "n_bytes": info.nbytes(),
            }));
        }
        let keys = gguf.meta_kvs.iter().map(|(&key, it)| Ok((key, value(it.ty(), &mut it.value_reader())?)));
        let keys = keys.collect::<Result<Vec<_>, GGufReadError>>().map_err(|error| anyhow!("{error:?}"))?;
        Ok(json!({
            "verdict": "ok",
            "version": gguf.header.version,
            "alignment": gguf.alignment,
            "metadata": common::metadata(keys.into_iter()),
            "tensors": tensors,
        }))
    }
}

fn main() -> Result<()> {
    common::serve::<Ggus>()
}
