//! Every way of decoding gives what plain `dequantize` gives.

use gguf_exact::{
    Gguf, SimdLevel, TensorType, Writer, bf16, dequantize, dequantize_parallel, dequantize_rows_to_vec,
    dequantize_to_vec, f16,
};
use proptest::prelude::*;

use crate::{bits, noise, seeded};

fn plain(ty: TensorType, blocks: &[u8]) -> Vec<f32> {
    let mut out = vec![0.0; blocks.len() / ty.standalone_bytes() * ty.block_len()];
    dequantize(ty, blocks, &mut out).unwrap();
    out
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn any_split_decodes_alike(seed: u32, first in 0usize..70, second in 0usize..70) {
        for &ty in TensorType::ALL {
            let blocks = noise(seed.into(), (first + second) * ty.standalone_bytes());
            let (head, tail) = blocks.split_at(first * ty.standalone_bytes());
            prop_assert_eq!(bits(&[plain(ty, head), plain(ty, tail)].concat()), bits(&plain(ty, &blocks)), "{}", ty);
        }
    }

    #[test]
    fn any_alignment_and_level_decodes_alike(seed: u32, count in 0usize..70, skew in 0usize..64, lead in 0usize..16) {
        for &ty in TensorType::ALL {
            let blocks = noise(seed.into(), count * ty.standalone_bytes());
            let bytes = [&vec![0; skew][..], &blocks].concat();
            let untouched = |len| vec![7.0; len];
            let expected = [untouched(lead), plain(ty, &blocks), untouched(16)].concat();
            for level in SimdLevel::available() {
                let mut out = untouched(expected.len());
                level.dequantize(ty, &bytes[skew..], &mut out[lead..expected.len() - 16]).unwrap();
                prop_assert_eq!(bits(&out), bits(&expected), "{} at {}", ty, level.name());
            }
        }
    }

    #[test]
    fn narrow_floats_are_the_exact_value_rounded_once(seed: u32, count in 0usize..40) {
        for &ty in TensorType::ALL {
            let blocks = noise(seed.into(), count * ty.standalone_bytes() * 256usize.div_ceil(ty.block_len()));
            let rounded = |round: fn(f32) -> f32| bits(&plain(ty, &blocks).into_iter().map(round).collect::<Vec<_>>());
            let halves: Vec<_> = dequantize_rows_to_vec(ty, &blocks, ty.block_len()).unwrap().into_iter().map(f16::to_f32).collect();
            let brains: Vec<_> = dequantize_rows_to_vec(ty, &blocks, ty.block_len()).unwrap().into_iter().map(bf16::to_f32).collect();
            prop_assert_eq!(bits(&halves), rounded(|value| f16::from_f32(value).to_f32()), "{}", ty);
            prop_assert_eq!(bits(&brains), rounded(|value| bf16::from_f32(value).to_f32()), "{}", ty);
        }
    }
}

#[test]
fn output_large_enough_for_streaming_stores_or_threads_decodes_alike() {
    const VALUES: usize = (8 << 20) + 3 * 256;
    let mut out = vec![0.0; VALUES + 16];
    for (ty, lead) in [(TensorType::Q4_K, 0), (TensorType::Q8_0, 5), (TensorType::F16, 15), (TensorType::F32, 1)] {
        let blocks = noise(1, VALUES / ty.block_len() * ty.standalone_bytes());
        let expected: Vec<_> =
            blocks.chunks(1000 * ty.standalone_bytes()).flat_map(|part| bits(&plain(ty, part))).collect();
        for decode in [dequantize, dequantize_parallel] {
            out.fill(7.0);
            decode(ty, &blocks, &mut out[lead..][..VALUES]).unwrap();
            assert!(bits(&out[lead..][..VALUES]) == expected, "{ty}");
            assert!(out[..lead].iter().chain(&out[lead + VALUES..]).all(|&value| value == 7.0), "{ty}");
        }
    }
}

#[test]
fn lengths_that_do_not_fit_are_an_error() {
    for (bytes, values) in [(17, 32), (18, 31), (18, 64), (36, 32), (0, 32), (18, 0), (18, 33)] {
        let error = dequantize(TensorType::Q4_0, &vec![0; bytes], &mut vec![0.0; values]).unwrap_err();
        assert_eq!(error.cause().name(), "length-mismatch");
    }
    assert!(dequantize_to_vec::<f16>(TensorType::Q4_0, &[0; 19]).is_err());
    assert!(dequantize_parallel(TensorType::Q4_0, &[0; 18], &mut vec![0f32; 2 << 20]).is_err());
}

#[test]
fn dequantize_allocates_nothing() {
    for &ty in TensorType::ALL.iter().filter(|ty| ty.has_kernel()) {
        let (blocks, mut out) = (noise(0, 40 * ty.standalone_bytes()), vec![0.0; 40 * ty.block_len()]);
        assert_eq!(allocation_counter::measure(|| dequantize(ty, &blocks, &mut out).unwrap()).count_total, 0);
    }
}

#[test]
fn a_range_of_rows_is_that_part_of_the_whole() {
    let (ty, blocks) = (TensorType::Q8_0, noise(0, 12 * 34));
    let file = Gguf::from_bytes(Writer::default().tensor("t", ty, &[64, 3, 2], &blocks).unwrap().to_bytes()).unwrap();
    let (tensor, whole, mut out) = (file.tensor("t").unwrap(), bits(&plain(ty, &blocks)), [0.0; 128]);
    assert_eq!(bits(&tensor.to_vec().unwrap()), whole);
    assert_eq!(bits(&tensor.rows_to_vec(2..5).unwrap()), whole[128..320]);
    tensor.decode_rows(4..6, &mut out).unwrap();
    assert_eq!(bits(&out), whole[256..]);
    tensor.decode_at(32, &mut out).unwrap();
    assert_eq!(bits(&out), whole[32..160]);

    let cause = |result: gguf_exact::Result<()>| result.unwrap_err().cause().name();
    assert_eq!(cause(tensor.decode_rows(5..7, &mut out)), "out-of-range");
    assert_eq!(cause(tensor.decode_rows(0..1, &mut out)), "length-mismatch");
    assert_eq!(cause(tensor.decode_at(1, &mut out)), "partial-block");
    assert_eq!(cause(tensor.decode_at(u64::MAX, &mut out)), "out-of-range");
}

#[test]
fn integers_and_f64_round_to_the_nearest_f32() {
    assert_eq!(plain(TensorType::I8, &[0x80, 0x7F]), [-128.0, 127.0]);
    assert_eq!(plain(TensorType::I16, &(-300i16).to_le_bytes()), [-300.0]);
    assert_eq!(plain(TensorType::I32, &(-16_777_219i32).to_le_bytes()), [-16_777_220.0]);
    assert_eq!(plain(TensorType::I64, &i64::MIN.to_le_bytes()), [-(2f32.powi(63))]);
    assert_eq!(plain(TensorType::F64, &0.1f64.to_le_bytes()), [0.1]);
}

#[test]
fn each_level_is_a_different_one_and_the_first_is_the_best() {
    let names: Vec<_> = SimdLevel::available().into_iter().map(SimdLevel::name).collect();
    assert_eq!(names[0], SimdLevel::best().name());
    #[cfg(target_arch = "x86_64")]
    assert_eq!(names.contains(&"AVX2"), is_x86_feature_detected!("avx2") && !cfg!(target_feature = "avx512f"));
    #[cfg(target_arch = "aarch64")]
    assert_eq!(names[0], "NEON");
    assert!(!cfg!(feature = "scalar") || cfg!(target_feature = "avx2") || names.contains(&"scalar"), "{names:?}");
}
