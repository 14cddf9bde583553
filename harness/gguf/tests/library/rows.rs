//! A row's header reaches all of its blocks, however the row is asked for.

use gguf_exact::{Gguf, SimdLevel, TensorType, dequantize, dequantize_rows_to_vec, dequantize_to_vec, f16};
use ggufcheck_corpus::RawWriter;

use crate::{bits, noise};

const TYPE: TensorType = TensorType::IQ4_KS;

/// Random rows, and their values by the formula.
fn rows(columns: usize, count: usize) -> (Vec<u8>, Vec<f32>) {
    let rows = noise(7, count * TYPE.row_bytes(columns));
    let blocks = TYPE.to_standalone(&rows, columns);
    assert_eq!(TYPE.to_rows(&blocks, columns), rows);
    let values = |block| (0..256).map(move |lane| TYPE.expression().value(block, lane));
    let values = blocks.chunks(TYPE.standalone_bytes()).flat_map(values).collect();
    (rows, values)
}

#[test]
fn rows_of_any_length_decode_alike_in_every_way() {
    // The last is work for several threads, in shares that its rows do not divide.
    for (columns, count) in [(256, 3), (512, 35), (768, 1), (1280, 2), (2816, 400)] {
        let (rows, expected) = rows(columns, count);
        for level in SimdLevel::available() {
            let mut out = vec![0.0; expected.len()];
            level.dequantize(TYPE, &rows, &mut out).unwrap();
            assert!(bits(&out) == bits(&expected), "{columns} at {}", level.name());
        }
        assert!(bits(&dequantize_rows_to_vec(TYPE, &rows, columns).unwrap()) == bits(&expected), "{columns}");
        let halves: Vec<_> =
            dequantize_rows_to_vec(TYPE, &rows, columns).unwrap().into_iter().map(f16::to_f32).collect();
        let rounded: Vec<_> = expected.iter().map(|&value| f16::from_f32(value).to_f32()).collect();
        assert!(bits(&halves) == bits(&rounded), "{columns}");
    }
}

#[test]
fn a_tensor_gives_any_run_of_blocks_or_rows() {
    let (rows, expected) = rows(768, 4);
    let file =
        Gguf::from_bytes(RawWriter::default().raw_tensor("t", TYPE.id(), &[768, 2, 2], None, rows).to_bytes()).unwrap();
    let (tensor, expected, mut out) = (file.tensor("t").unwrap(), bits(&expected), [0.0; 1280]);
    assert_eq!((tensor.n_bytes(), tensor.nb().unwrap()), (Some(1648), vec![136, 412, 824, 1648]));
    assert_eq!(bits(&tensor.to_vec().unwrap()), expected);
    assert_eq!(bits(&tensor.rows_to_vec(1..3).unwrap()), expected[768..2304]);
    tensor.decode_at(512, &mut out).unwrap();
    assert_eq!(bits(&out), expected[512..1792]);
}

#[test]
fn code_that_takes_rows_for_bare_blocks_gets_an_error() {
    // 35 rows of two blocks have the bytes of 69 rows of one.
    let (rows, _) = rows(512, 35);
    assert_eq!(dequantize_to_vec::<f32>(TYPE, &rows).unwrap_err().cause().name(), "row-length-needed");
    for (bytes, values) in [(136, 256), (272, 512), (280, 256), (4, 0), (0, 256), (3 * 136 + 8, 768)] {
        assert!(dequantize(TYPE, &rows[..bytes], &mut vec![0.0; values]).is_err(), "{bytes}");
    }
    assert!(dequantize_rows_to_vec::<f32>(TYPE, &rows, 768).is_err());
    assert!(dequantize(TYPE, &[], &mut []).is_ok());
}
