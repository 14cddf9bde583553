//! Right code is never wrong, whatever it computes in; and the bounds that allow that let no more through.

use ggufcheck_conformance::compare::{Arithmetic, Lane};
use ggufcheck_conformance::{Cause, Dequantizer, Grade, Precision, Suite, TensorType};
use ggufcheck_corpus::Source;

use crate::port::{ARITHMETICS, Order, Port, run};

fn right_ports_are_never_wrong(types: &[TensorType]) {
    for port in ARITHMETICS.into_iter().flat_map(|it| [Port(it, Order::AsWritten), Port(it, Order::Expanded)]) {
        let report = run(types, &["single/", "values/", "exact/"], move |ty, blocks| port.decode(ty, blocks));
        assert!(report.grade() < Some(Grade::Wrong), "{port:?}\n{}", report.text());
        // Only the sign of zero can differ where nothing rounds.
        let exact = report.outcomes.iter().filter(|it| it.case.starts_with("exact/"));
        assert!(
            exact.clone().all(|it| ["pass", "sign-of-zero"].contains(&it.status.kind())) && exact.count() > 0,
            "{port:?}"
        );
        for finding in report.findings() {
            let named = ARITHMETICS.into_iter().find(|it| finding.title.contains(&format!("for {it} arithmetic")));
            assert!(named.is_none_or(|named| named <= port.0), "{port:?}: {}", finding.title);
        }
    }
}

#[test]
fn right_ports_of_some_types_are_never_wrong() {
    right_ports_are_never_wrong(&[TensorType::Q4_1, TensorType::MXFP4, TensorType::BF16]);
}

#[test]
#[ignore = "takes a minute"]
fn right_ports_of_every_type_are_never_wrong() {
    right_ports_are_never_wrong(&TensorType::ALL.iter().copied().filter(|ty| ty.decodes_to_f32()).collect::<Vec<_>>());
}

#[test]
fn nothing_rounds_in_the_exact_cases_and_they_reach_every_value() {
    for case in ggufcheck_corpus::cases().into_iter().filter(|case| case.name.starts_with("exact/")) {
        let (Source::Big(make), Some(ty)) = (&case.source, case.ty) else { panic!("{}", case.name) };
        for tensor in gguf_exact::Gguf::from_bytes(make()).unwrap().tensors() {
            let field = ty.fields().iter().find(|field| tensor.name() == field.name).unwrap();
            let blocks = tensor.data().unwrap().chunks(ty.standalone_bytes());
            let mut seen = std::collections::HashSet::new();
            for block in blocks {
                seen.extend((0..field.count).map(|item| field.get(block, item)));
                let rounds = |&lane: &usize| Lane::of(ty, block, lane).bound(Arithmetic::Bf16) > 0.0;
                assert!(!(0..ty.block_len()).step_by(7).any(|lane| rounds(&lane)), "{ty} {}", field.name);
            }
            assert!(field.kind.float().is_some() || seen.len() == 1 << field.bits(), "{ty} {}", field.name);
        }
    }
}

#[test]
fn the_arithmetic_is_named_and_allowing_a_grade_lets_just_that_pass() {
    let passes = |arithmetic, allow, title: &str| {
        let port =
            Dequantizer::new("port", move |ty, blocks| Some(Port(arithmetic, Order::Expanded).decode(ty, blocks)));
        let report = crate::run(Suite::of(port).allow(allow), &["values/q4_0"]).unwrap();
        assert!(report.findings()[0].title.contains(title), "{}", report.text());
        assert_eq!(report.conclusion().contains(" failed"), !report.passed(), "{}", report.conclusion());
        report.passed()
    };
    assert!(!passes(Arithmetic::F16, Grade::Close, "right for f16 arithmetic"));
    assert!(passes(Arithmetic::F16, Grade::Edge, "right for f16 arithmetic"));
    assert!(passes(Arithmetic::Bf16, Grade::Edge, "right for bf16 arithmetic"));
    assert!(!passes(Arithmetic::F32, Grade::Exact, "only the sign of zero"));
}

#[test]
fn the_bound_is_never_passed_and_nearly_reached() {
    for arithmetic in [Arithmetic::F16, Arithmetic::Bf16] {
        let mut nearest = 0f64;
        for (scale, code) in (0x3C00..0x4000u16).flat_map(|scale| (1..128).map(move |code| (scale, code))) {
            let block = [&scale.to_le_bytes()[..], &[code; 32]].concat();
            let lane = Lane::of(TensorType::Q8_0, &block, 0);
            let actual = arithmetic.round(arithmetic.round(gguf_exact::f16::from_bits(scale).into()) * f64::from(code));
            assert!(lane.allows(actual, arithmetic));
            assert!(!lane.allows(lane.expected + 1.01 * lane.bound(arithmetic) + 1e-9, arithmetic));
            nearest = nearest.max((actual - lane.expected).abs() / lane.bound(arithmetic));
        }
        assert!(nearest > 0.9, "{arithmetic}: {nearest}");
    }
}

#[test]
fn f32_gets_no_allowance_for_the_range_of_f16() {
    let flush = |ty, blocks: &[u8]| {
        let values = Port(Arithmetic::F32, Order::AsWritten).decode(ty, blocks);
        values.into_iter().map(|value| if value.abs() < 1e-8 { 0.0 } else { value }).collect()
    };
    assert_eq!(run(&[TensorType::F32], &["values/"], flush).grade(), Some(Grade::Wrong));
}

#[test]
fn a_fault_on_scales_that_no_model_holds_is_edge() {
    let finite = |ty, blocks: &[u8]| {
        let values = Port(Arithmetic::F32, Order::AsWritten).decode(ty, blocks);
        values.into_iter().map(|value| if value.is_nan() { 0.0 } else { value }).collect()
    };
    let report = run(&[TensorType::Q4_0], &["values/"], finite);
    assert_eq!((report.grade(), report.findings()[0].cause), (Some(Grade::Edge), Cause::Unknown));
    assert!(report.headline().starts_with("Real models are not affected") && !report.passed());
    let strict = |ty, blocks: &[u8]| {
        let values = Port(Arithmetic::F32, Order::AsWritten).decode(ty, blocks);
        assert!(values.iter().all(|value| value.is_finite()), "not finite");
        values
    };
    assert_eq!(run(&[TensorType::Q4_0], &["values/"], strict).grade(), Some(Grade::Edge));
}

#[test]
fn rounding_passes_only_if_it_is_declared_and_done_right() {
    let passes = |precision, finish: fn(f32) -> f32| {
        let decode = move |ty, blocks: &[u8]| {
            Some(Port(Arithmetic::F32, Order::AsWritten).decode(ty, blocks).into_iter().map(finish).collect())
        };
        crate::run(Suite::of(Dequantizer::new("mine", decode).with_precision(precision)), &["values/q4_0"])
            .unwrap()
            .passed()
    };
    assert!(passes(Precision::F16, |value| Precision::F16.round(value)));
    assert!(passes(Precision::Bf16, |value| Precision::Bf16.round(value)));
    assert!(!passes(Precision::F32, |value| Precision::F16.round(value)));
    assert!(!passes(Precision::Bf16, |value| f32::from_bits(value.to_bits() & !0xFFFF)));
}

#[test]
fn centred_codes_and_a_cut_to_bf16_are_right() {
    let centred = |ty: TensorType, blocks: &[u8]| {
        let value = |block: &[u8], lane| {
            let [d, sc, q, dmin, m] = [0, 1, 2, 3, 4].map(|at| ty.expression().terms()[at].value(block, lane) as f32);
            d * sc * (q - 8.0) + (8.0 * d * sc - dmin * m)
        };
        blocks.chunks(144).flat_map(|block| (0..256).map(move |lane| value(block, lane))).collect()
    };
    assert!(run(&[TensorType::Q4_K], &["values/"], centred).grade() < Some(Grade::Wrong));
    let cut = |ty, blocks: &[u8]| {
        let values = Port(Arithmetic::F32, Order::AsWritten).decode(ty, blocks);
        values.into_iter().map(|value| f32::from_bits(value.to_bits() & !0xFFFF)).collect()
    };
    assert!(run(&[TensorType::Q8_0, TensorType::F32], &["values/"], cut).grade() < Some(Grade::Wrong));
}

#[test]
fn unsigned_codes_beside_an_f16_offset_are_edge() {
    let with_offset = |_, blocks: &[u8]| {
        let value = |block: &[u8], lane: usize| {
            let scale = gguf_exact::f16::from_le_bytes([block[0], block[1]]).to_f32();
            f32::from(block[2 + lane] ^ 128) * scale + gguf_exact::f16::from_f32(-128.0 * scale).to_f32()
        };
        blocks.chunks(34).flat_map(|block| (0..32).map(move |lane| value(block, lane))).collect()
    };
    assert_eq!(run(&[TensorType::Q8_0], &["values/", "exact/"], with_offset).grade(), Some(Grade::Edge));
}
