//! The candle-core crate.

use std::fs::File;
use std::io::BufReader;

use candle_core::Device;
use candle_core::quantized::k_quants::*;
use candle_core::quantized::{GgmlDType, ggml_file, gguf_file};

type Decoder = fn(&[u8], &mut [f32]);

fn of_id(id: u32) -> Option<(GgmlDType, Decoder)> {
    Some(match id {
        0 => of_block::<f32>(),
        1 => of_block::<half::f16>(),
        2 => of_block::<BlockQ4_0>(),
        3 => of_block::<BlockQ4_1>(),
        6 => of_block::<BlockQ5_0>(),
        7 => of_block::<BlockQ5_1>(),
        8 => of_block::<BlockQ8_0>(),
        9 => of_block::<BlockQ8_1>(),
        10 => of_block::<BlockQ2K>(),
        11 => of_block::<BlockQ3K>(),
        12 => of_block::<BlockQ4K>(),
        13 => of_block::<BlockQ5K>(),
        14 => of_block::<BlockQ6K>(),
        15 => of_block::<BlockQ8K>(),
        30 => of_block::<half::bf16>(),
        _ => return None,
    })
}

fn of_block<Block: GgmlType>() -> (GgmlDType, Decoder) {
    (Block::DTYPE, |bytes, out| {
        // SAFETY: candle's blocks are plain numbers, for which any bytes will do.
        let ([], blocks, []) = (unsafe { bytes.align_to() }) else { panic!("the blocks are not aligned") };
        Block::to_float(blocks, out);
    })
}

pub fn decode(id: u32, blocks: &[u8], out: &mut [f32]) -> Option<()> {
    of_id(id).map(|(_, decode)| decode(blocks, out))
}

pub fn time_allocating(id: u32, blocks: &[u8], count: usize) -> Option<f64> {
    let tensor = ggml_file::qtensor_from_ggml(of_id(id)?.0, blocks, vec![count], &Device::Cpu).ok()?;
    crate::seconds(|| tensor.dequantize(&Device::Cpu))
}

pub fn count_keys(path: &str) -> Option<usize> {
    Some(gguf_file::Content::read(&mut BufReader::new(File::open(path).ok()?)).ok()?.metadata.len())
}
