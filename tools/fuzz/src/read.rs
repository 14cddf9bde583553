//! Any bytes, as a file and as blocks.
#![no_main]

use gguf_exact::{Gguf, SimdLevel, TensorType, Value, f16};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Gguf::from_bytes(bytes.to_vec()) {
        Ok(file) => read_all(&file),
        Err(error) => assert!(error.offset().is_some() && !error.to_string().contains(char::is_control)),
    }
    if let Some((&id, blocks)) = bytes.split_last()
        && let Some(ty) = TensorType::from_id(id.into())
    {
        all_levels_agree(ty, &blocks[..blocks.len().min(1000) / ty.block_bytes() * ty.block_bytes()]);
    }
});

fn read_all(file: &Gguf) {
    file.warnings().iter().for_each(|warning| assert!(!warning.to_string().contains(char::is_control)));
    file.metadata().for_each(|(_, value)| walk(value));
    for tensor in file.tensors() {
        assert_eq!(file.tensor(tensor.name()).unwrap().offset(), tensor.offset());
        assert_eq!(tensor.nb().is_ok(), tensor.ty().is_ok());
        match tensor.to_vec::<f16>() {
            Ok(values) => assert_eq!(values.len() as u64, tensor.n_values()),
            Err(error) => assert!(["unknown-tensor-type", "big-endian-undefined"].contains(&error.cause().name())),
        }
    }
}

fn walk(value: Value) {
    value.as_array().iter().flat_map(|array| array.iter()).for_each(walk);
}

fn all_levels_agree(ty: TensorType, blocks: &[u8]) {
    let decode = |level: SimdLevel| {
        let mut out = vec![0.0; blocks.len() / ty.block_bytes() * ty.block_len()];
        level.dequantize(ty, blocks, &mut out).unwrap();
        out.iter().map(|value| (!value.is_nan()).then(|| value.to_bits())).collect::<Vec<_>>()
    };
    let best = decode(SimdLevel::best());
    assert!(SimdLevel::available().into_iter().skip(1).all(|level| decode(level) == best), "{ty}");
}
