//! A dequantize function as the subject, and what the report says of the faults planted in it.

use gguf_exact::{TensorType, bf16, dequantize, f16};
use ggufcheck_conformance::dump::Precision;
use ggufcheck_conformance::report::Report;
use ggufcheck_conformance::{Dequantizer, Subject, Suite};

/// Runs one type, with `spoil` changing each block before it is decoded, and `finish` each value afterwards.
fn run(ty: TensorType, precision: Precision, spoil: fn(&mut [u8]), finish: fn(f32) -> f32) -> Report {
    let subject = Dequantizer::new("mine", move |ty, blocks| {
        let mut values = vec![0.0; blocks.len() / ty.block_bytes() * ty.block_len()];
        let mut blocks = blocks.to_vec();
        blocks.chunks_mut(ty.block_bytes()).for_each(spoil);
        dequantize(ty, &blocks, &mut values).ok()?;
        Some(values.into_iter().map(finish).collect())
    });
    let suite = Suite::of(subject.with_precision(precision));
    suite.with_cases(|case| case.ty == Some(ty) && case.is_small()).run("", |_, _| {}).unwrap()
}

fn title(ty: TensorType, spoil: fn(&mut [u8]), finish: fn(f32) -> f32) -> String {
    let findings = run(ty, Precision::F32, spoil, finish).findings();
    assert_eq!(findings.len(), 1);
    findings[0].title.clone()
}

#[test]
fn a_right_function_passes() {
    let report = run(TensorType::Q8_0, Precision::F32, |_| {}, |value| value);
    assert!(report.passed() && report.outcomes.iter().any(|outcome| outcome.values > 0));
}

#[test]
fn a_function_that_supports_nothing_is_an_error() {
    let only = |name: &'static str| Dequantizer::new("mine", move |ty, _| (ty.name() == name).then(Vec::new)).check();
    assert!(only("Q8_0").is_ok());
    assert_eq!(only("q8_0").unwrap_err().to_string(), "mine gives None for every type");
}

#[test]
fn a_panic_is_a_crash() {
    let title = title(TensorType::Q8_0, |_| panic!("out of range"), |value| value);
    assert_eq!(title, "It crashes: it panicked");
}

#[test]
fn odd_sub_blocks_that_reuse_a_scale_are_named() {
    let reuse = |block: &mut [u8]| {
        for field in TensorType::Q4_K.fields().iter().filter(|field| field.count == 8) {
            [1, 3, 5, 7].into_iter().for_each(|item| field.set(block, item, field.get(block, item - 1)));
        }
    };
    let finding = run(TensorType::Q4_K, Precision::F32, reuse, |value| value).findings().remove(0);
    assert_eq!(finding.title, "Q4_K: wrong values; only sub-blocks 1, 3, 5 and 7; in how `sc` or `m` is read or used");
    assert!(["lane 32", "sc[1] = ", "block = "].iter().all(|part| finding.example.contains(part)), "{finding:?}");
}

#[test]
fn a_flushed_scale_is_named() {
    let flush = |block: &mut [u8]| {
        if block[1] & 0x7C == 0 {
            (block[0], block[1]) = (0, block[1] & 0x80);
        }
    };
    assert_eq!(title(TensorType::Q4_0, flush, |value| value), "Q4_0: wrong values; only when `d` is subnormal");
}

#[test]
fn a_lost_sign_of_zero_is_named() {
    let title = title(TensorType::Q8_0, |_| {}, |value| value + 0.0);
    assert!(title.starts_with("Q8_0: only the sign of zero; only when `d` is negative"), "{title}");
}

#[test]
fn a_rare_grave_fault_does_not_hide_a_common_one() {
    let finish = |value: f32| if value.is_infinite() { f32::NAN } else { value + 0.0 };
    let finding = run(TensorType::Q8_0, Precision::F32, |_| {}, finish).findings().remove(0);
    assert!(finding.title.starts_with("Q8_0: the sign of zero; "), "{finding:?}");
    assert!(finding.title.ends_with("; also NaN on one side, when `d` is infinite"), "{finding:?}");
    assert!(finding.example.contains("expected -0.0"), "{finding:?}");
}

#[test]
fn rounding_passes_only_if_it_is_declared_and_done_right() {
    let passes = |precision, finish| run(TensorType::Q4_0, precision, |_| {}, finish).passed();
    let to_f16: fn(f32) -> f32 = |value| f16::from_f32(value).to_f32();
    assert!(passes(Precision::F16, to_f16));
    assert!(passes(Precision::Bf16, |value| bf16::from_f32(value).to_f32()));
    assert!(!passes(Precision::F32, to_f16));
    assert!(!passes(Precision::Bf16, |value| f32::from_bits(value.to_bits() & !0xFFFF)));
}
