//! Every way of quantizing gives what plain `quantize` gives, and bad input is named.

use gguf_exact::{SimdLevel, TensorType, dequantize_to_vec, quantize, quantize_parallel};

use crate::noise;

const COLUMNS: usize = 512;

fn weights(seed: u64, len: usize, size: f32) -> Vec<f32> {
    let bell = |bytes: &[u8]| bytes.iter().map(|&byte| f32::from(byte) - 127.5).sum::<f32>() / 128.0;
    noise(seed, 3 * len).chunks(3).map(|bytes| size * bell(bytes)).collect()
}

/// Each type with and without importance, as far as it allows.
fn quantizers() -> impl Iterator<Item = (TensorType, Option<Vec<f32>>)> {
    let importance = Some(weights(1, COLUMNS, 1.0).iter().map(|root| root * root + 0.1).collect());
    let types = TensorType::ALL.iter().filter(|ty| ty.can_quantize());
    let both = types.flat_map(move |&ty| [(ty, None), (ty, importance.clone())]);
    both.filter(|(ty, importance)| if importance.is_some() { ty.uses_importance() } else { !ty.needs_importance() })
}

fn plain(ty: TensorType, values: &[f32], importance: Option<&[f32]>) -> Vec<u8> {
    let mut out = vec![0xA5; ty.row_bytes(values.len())];
    quantize(ty, values, COLUMNS, importance, &mut out).unwrap();
    out
}

/// The message, which must not depend on the threads.
fn refusal(ty: TensorType, values: &[f32], columns: usize, importance: Option<&[f32]>) -> String {
    let mut out = vec![0; ty.row_bytes(values.len())];
    let [one, many] = [quantize, quantize_parallel]
        .map(|quantize| quantize(ty, values, columns, importance, &mut out).unwrap_err().to_string());
    assert_eq!(one, many);
    one
}

#[test]
fn every_level_and_every_split_into_rows_gives_the_same_bytes() {
    let sizes = [1.0, 0.0, 1e-3, 1e-11, 1e-20, 1e-38, 1e-42, 300.0, 0.02];
    let values: Vec<f32> = (0..).zip(sizes).flat_map(|(seed, size)| weights(seed, COLUMNS, size)).collect();
    for (ty, importance) in quantizers() {
        let by_row: Vec<u8> = values.chunks(COLUMNS).flat_map(|row| plain(ty, row, importance.as_deref())).collect();
        assert!(dequantize_to_vec::<f32>(ty, &by_row).unwrap().iter().all(|value| value.is_finite()), "{ty}");
        for level in SimdLevel::available() {
            let mut out = vec![0; by_row.len()];
            level.quantize(ty, &values, COLUMNS, importance.as_deref(), &mut out).unwrap();
            assert!(out == by_row, "{ty} at {}", level.name());
        }
    }
}

#[test]
fn threads_give_the_same_bytes() {
    let values = weights(2, 601 * COLUMNS, 0.02);
    for (ty, importance) in quantizers().filter(|(ty, _)| ["F16", "Q4_0", "Q6_K", "IQ1_M"].contains(&ty.name())) {
        let mut out = vec![0; ty.row_bytes(values.len())];
        quantize_parallel(ty, &values, COLUMNS, importance.as_deref(), &mut out).unwrap();
        assert!(out == plain(ty, &values, importance.as_deref()), "{ty}");
    }
}

#[test]
fn plain_types_take_any_count_and_no_rows_are_no_work() {
    for count in 0..40 {
        let (values, mut out) = (weights(3, count, 1.0), vec![0; 4 * count]);
        quantize(TensorType::F32, &values, count, None, &mut out).unwrap();
        assert_eq!(out, bytemuck::cast_slice::<f32, u8>(&values));
    }
    for (ty, importance) in quantizers() {
        quantize_parallel(ty, &[], COLUMNS, importance.as_deref(), &mut []).unwrap();
        quantize(ty, &[], 0, Some(&[]), &mut []).unwrap();
    }
}

#[test]
fn the_first_value_that_is_not_finite_is_named() {
    for (ty, importance) in quantizers() {
        for (index, bad) in [(0, f32::NAN), (1023, f32::INFINITY), (1535, f32::NEG_INFINITY)] {
            let mut values = weights(4, 3 * COLUMNS, 1.0);
            (values[1535], values[index]) = (f32::NAN, bad);
            let place = format!("element {index} (row {}, column {}) is {bad}", index / COLUMNS, index % COLUMNS);
            assert!(refusal(ty, &values, COLUMNS, importance.as_deref()).starts_with(&place), "{ty}");
        }
    }
}

#[test]
fn the_first_block_whose_scale_overflows_is_named() {
    let has_half_scale = |ty: TensorType| ty.block_len() > 1 && ![TensorType::MXFP4, TensorType::NVFP4].contains(&ty);
    for (ty, importance) in quantizers().filter(|(ty, _)| has_half_scale(*ty)) {
        for size in [1e10, 1e20, 1e38] {
            let values = [weights(5, COLUMNS, 1.0), weights(6, COLUMNS, size)].concat();
            let message = refusal(ty, &values, COLUMNS, importance.as_deref());
            assert!(message.starts_with("the block at row 1, column 0 overflows"), "{ty} at {size}: {message}");
        }
    }
    let mut values = vec![1.0; 1 << 19];
    (values[300_000], values[500_000]) = (1e9, 1e9);
    assert!(refusal(TensorType::Q8_0, &values, 1024, None).starts_with("the block at row 292, column 992 "));
}

#[test]
fn bad_arguments_are_named() {
    let (ones, q4_k) = ([1.0; 512], TensorType::Q4_K);
    assert_eq!(refusal(TensorType::Q8_K, &ones, 256, None), "there is no quantizer for Q8_K");
    assert!(refusal(TensorType::IQ1_S, &ones, 256, None).contains("without the importance"));
    assert!(refusal(q4_k, &ones, 128, None).starts_with("a row of 128 values is not a whole number"));
    assert_eq!(refusal(q4_k, &ones, 768, None), "512 values are not a whole number of rows of 768");
    assert_eq!(refusal(q4_k, &ones, 0, None), "512 values are not a whole number of rows of 0");
    assert_eq!(refusal(q4_k, &ones, 256, Some(&ones)), "the importance has 512 values, but a row has 256");
    for bad in [-1.0, f32::NAN, f32::INFINITY] {
        let mut importance = ones;
        importance[7] = bad;
        assert!(refusal(q4_k, &ones, 512, Some(&importance)).starts_with("the importance of column 7 is"));
    }
    assert_eq!(quantize(q4_k, &ones, 256, None, &mut [0; 144]).unwrap_err().cause().name(), "length-mismatch");
}
