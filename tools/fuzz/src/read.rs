//! Any bytes, as a file, as the start of one, and as blocks.
#![no_main]

use gguf_exact::{Gguf, Model, SimdLevel, TensorType, Value, Writer, f16};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match Gguf::from_bytes(bytes.to_vec()) {
        Ok(file) => {
            read_all(&file);
            copy(file);
        }
        Err(error) => assert!(error.offset().is_some() && !error.to_string().contains(char::is_control)),
    }
    match Gguf::from_prefix(&bytes[..bytes.len() / 2]) {
        Ok(start) => start.tensors().for_each(|tensor| drop(tensor.data())),
        Err(error) => assert!(!error.to_string().contains(char::is_control)),
    }
    if let Some((&id, blocks)) = bytes.split_last()
        && let Some(ty) = TensorType::from_id(id.into())
    {
        all_levels_agree(ty, &blocks[..blocks.len().min(1000) / ty.standalone_bytes() * ty.standalone_bytes()]);
    }
});

fn read_all(file: &Gguf) {
    file.warnings().iter().for_each(|warning| assert!(!warning.to_string().contains(char::is_control)));
    file.metadata().for_each(|(_, value)| walk(value));
    for tensor in file.tensors() {
        assert_eq!(file.tensor(tensor.name()).unwrap().offset(), tensor.offset());
        assert!(tensor.nb().is_err() || tensor.n_bytes().is_some());
        match tensor.to_vec::<f16>() {
            Ok(values) => assert_eq!(values.len() as u64, tensor.n_values()),
            Err(error) => assert!(tensor.ty().is_err() || error.cause().name() == "big-endian-undefined"),
        }
    }
}

/// The writer refuses a file, or makes one that reads and that ggml takes.
fn copy(file: Gguf) {
    // Padding can be gigabytes.
    let (is_small, model, mut copy) = (file.alignment() <= 4096, Model::from(file), Vec::new());
    if is_small && Writer::copy_of(&model).and_then(|writer| writer.write_to(&mut copy)).is_ok() {
        let copy = Gguf::from_bytes(copy).unwrap();
        assert!(copy.warnings().iter().all(|warning| !warning.kind.ggml_refuses()));
        assert!(copy.tensors().map(|tensor| tensor.name()).eq(model.tensors().map(|tensor| tensor.name())));
    }
}

fn walk(value: Value) {
    value.as_array().iter().flat_map(|array| array.iter()).for_each(walk);
}

fn all_levels_agree(ty: TensorType, blocks: &[u8]) {
    let decode = |level: SimdLevel| {
        let mut out = vec![0.0; blocks.len() / ty.standalone_bytes() * ty.block_len()];
        level.dequantize(ty, blocks, &mut out).unwrap();
        out.iter().map(|value| (!value.is_nan()).then(|| value.to_bits())).collect::<Vec<_>>()
    };
    let best = decode(SimdLevel::best());
    assert!(SimdLevel::available().into_iter().skip(1).all(|level| decode(level) == best), "{ty}");
}
