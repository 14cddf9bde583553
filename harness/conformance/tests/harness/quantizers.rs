//! Each kind of fault that quantizers have shipped, and right quantizers that are not ggml's.

use gguf_exact::{dequantize_to_vec, f16, quantize};
use ggufcheck_conformance::{Grade, Quantizer, Report, Suite, TensorType};
use ggufcheck_corpus::values::fill;

fn run(ty: TensorType, function: impl Fn(usize, &[f32], Option<&[f32]>) -> Vec<u8> + Send + Sync + 'static) -> Report {
    let subject =
        Quantizer::new("mine", move |_, columns, values, importance| Some(function(columns, values, importance)));
    crate::run(Suite::of(subject).with_cases(|case| case.ty == Some(ty)), &["quantize/", "imatrix/"]).unwrap()
}

fn ours(ty: TensorType, columns: usize, values: &[f32], importance: Option<&[f32]>) -> Vec<u8> {
    let mut blocks = vec![0; values.len() / ty.block_len() * ty.block_bytes()];
    quantize(ty, values, columns, importance, &mut blocks).unwrap();
    blocks
}

/// The steps of a plain Q8_0 quantizer, each of which a fault can replace.
#[derive(Clone, Copy)]
struct Q8 {
    largest: fn(&[f32], usize) -> f32,
    inverse: fn(f32) -> f32,
    round: fn(f32) -> f32,
    half: fn(f32) -> f16,
}

const RIGHT: Q8 = Q8 {
    largest: |values, block| values[32 * block..][..32].iter().fold(0.0, |largest, value| value.abs().max(largest)),
    inverse: |scale| if scale == 0.0 { 0.0 } else { 1.0 / scale },
    round: f32::round,
    half: f16::from_f32,
};

fn q8(steps: Q8) -> Report {
    run(TensorType::Q8_0, move |_, values, _| {
        let block = |(index, block): (usize, &[f32])| {
            let scale = (steps.largest)(values, index) / 127.0;
            // As on x86, a product that no integer holds has a low byte of 0.
            let code = |value: &f32| {
                Some((steps.round)(value * (steps.inverse)(scale))).filter(|it| it.is_finite()).unwrap_or(0.0)
            };
            (steps.half)(scale)
                .to_le_bytes()
                .into_iter()
                .chain(block.iter().map(|value| code(value) as i8 as u8))
                .collect::<Vec<_>>()
        };
        values.chunks(32).enumerate().flat_map(block).collect()
    })
}

#[track_caller]
fn assert_graded(report: &Report, grade: Grade, tensor: &str) {
    let shows = report.outcomes.iter().any(|outcome| outcome.trial.ends_with(tensor) && outcome.grade == Some(grade));
    assert!(report.grade() == Some(grade) && shows && report.passed() == (grade == Grade::Exact), "{}", report.text());
}

#[test]
fn a_port_of_ggml_is_exact() {
    assert_graded(&q8(RIGHT), Grade::Exact, "ties");
}

#[test]
fn ties_that_go_the_other_way_are_close() {
    assert_graded(&q8(Q8 { round: f32::round_ties_even, ..RIGHT }), Grade::Close, "ties");
    assert_graded(
        &q8(Q8 { round: |value| (value.abs() + 0.5).floor().copysign(value), ..RIGHT }),
        Grade::Close,
        "ties",
    );
}

#[test]
fn rounding_that_leans_one_way_is_wrong_and_rounding_that_is_only_noisy_is_not() {
    let leaning = q8(Q8 { round: |value| (value - 0.25).round(), ..RIGHT });
    assert_graded(&leaning, Grade::Wrong, "real");
    let noisy = q8(Q8 { round: |value| (value + [-0.25, 0.25][(value.to_bits() >> 9) as usize % 2]).round(), ..RIGHT });
    let real = noisy.outcomes.iter().find(|outcome| outcome.trial == "quantize/q8_0/real").unwrap();
    assert_eq!(real.grade, Some(Grade::Close));
}

#[test]
fn a_fused_multiply_add_is_close() {
    let port = |is_fused: bool| {
        run(TensorType::Q4_0, move |columns, values, importance| {
            let (mut blocks, codes) =
                (ours(TensorType::Q4_0, columns, values, importance), &TensorType::Q4_0.fields()[1]);
            for (block, values) in blocks.chunks_mut(18).zip(values.chunks(32)).filter(|_| importance.is_none()) {
                let inverse =
                    1.0 / (values.iter().fold(0f32, |most, &it| if it.abs() > most.abs() { it } else { most }) / -8.0);
                let code = |value: f32| if is_fused { value.mul_add(inverse, 8.5) } else { value * inverse + 8.5 };
                if inverse.is_finite() {
                    fill(codes, block, |lane| (code(values[lane]) as u64).min(15));
                }
            }
            blocks
        })
    };
    assert_graded(&port(false), Grade::Exact, "ties");
    assert_graded(&port(true), Grade::Close, "");
}

#[test]
fn faults_in_the_scale_are_wrong() {
    let nan_for_zero = |scale| if scale == 0.0 { f16::NAN } else { f16::from_f32(scale) };
    assert_graded(&q8(Q8 { half: nan_for_zero, ..RIGHT }), Grade::Wrong, "zeros");
    let nan_for_tiny = |scale| if scale > 0.0 && scale < 1e-19 { f16::NAN } else { f16::from_f32(scale) };
    assert_graded(&q8(Q8 { half: nan_for_tiny, ..RIGHT }), Grade::Wrong, "tiny.1e-20");
    assert_graded(&q8(Q8 { largest: |values, _| (RIGHT.largest)(values, 0), ..RIGHT }), Grade::Wrong, "sizes");
    let lose_carry = |scale: f32| match f16::from_f32(scale) {
        half if half.to_bits() & 0x3FF == 0 && half.to_f32() > scale => f16::from_f32(half.to_f32() / 2.0),
        half => half,
    };
    let halved = q8(Q8 { half: lose_carry, ..RIGHT });
    assert_graded(&halved, Grade::Wrong, "carry");
    assert_eq!(halved.findings()[0].fields, ["d"]);
    let flush = |scale| Some(f16::from_f32(scale)).filter(|half| half.is_normal()).unwrap_or(f16::ZERO);
    assert_graded(&q8(Q8 { half: flush, ..RIGHT }), Grade::Wrong, "subnormal-scales");
    assert_graded(&q8(Q8 { round: f32::trunc, ..RIGHT }), Grade::Wrong, "ordinary");
}

#[test]
fn a_crash_on_odd_importance_and_blocks_across_rows_are_wrong() {
    let ty = TensorType::Q4_K;
    let fussy = run(ty, move |columns, values, importance| {
        assert!(importance.is_none_or(|all| all.iter().sum::<f32>() > 1e-15), "no importance");
        ours(ty, columns, values, importance)
    });
    ["importance.zero", "importance.1e-21"].iter().for_each(|tensor| assert_graded(&fussy, Grade::Wrong, tensor));
    let by_columns = run(ty, move |columns, values, importance| {
        let rows = values.len() / columns;
        ours(
            ty,
            columns,
            &(0..values.len()).map(|at| values[at % rows * columns + at / rows]).collect::<Vec<_>>(),
            importance,
        )
    });
    assert_graded(&by_columns, Grade::Wrong, "three-rows-of-one-block");
}

#[test]
fn codes_packed_wrongly_are_wrong_in_every_format_and_zeros_do_not_pass() {
    type Packing = fn(&gguf_exact::Field, &[u8], usize) -> u64;
    let packings: [Packing; 3] = [
        |field, block, item| field.get(block, item / 2 + item % 2 * field.count / 2),
        |field, block, item| field.get(block, item) ^ (1 << (field.bits() - 1)),
        |field, block, item| field.get(block, item) & !(1 << (field.bits() - 1)),
    ];
    for &ty in TensorType::ALL.iter().filter(|ty| ty.can_quantize() && ty.block_len() > 1) {
        let is_code = |field: &&gguf_exact::Field| field.count * field.bits() >= ty.block_len() && field.count > 16;
        let field = ty.fields().iter().find(is_code).unwrap();
        let real_only = |function: Box<dyn Fn(Vec<u8>) -> Vec<u8> + Send + Sync>| {
            let function = move |_, columns, values: &[f32], importance: Option<&[f32]>| {
                (columns == 768).then(|| function(ours(ty, columns, values, importance)))
            };
            let suite =
                Suite::of(Quantizer::new("mine", function)).with_cases(|case| case.ty == Some(ty) && case.weighted);
            suite.run("/real", |_, _| {}).unwrap().grade()
        };
        for packing in packings {
            let repack = move |right: Vec<u8>| {
                let mut blocks = right.clone();
                let pairs = blocks.chunks_mut(ty.block_bytes()).zip(right.chunks(ty.block_bytes()));
                pairs.for_each(|(to, from)| fill(field, to, |item| packing(field, from, item)));
                blocks
            };
            assert_eq!(real_only(Box::new(repack)), Some(Grade::Wrong), "{ty}");
        }
        assert_eq!(real_only(Box::new(|right| vec![0; right.len()])), Some(Grade::Wrong), "{ty}");
    }
}

#[test]
fn right_quantizers_of_other_designs_are_close() {
    // Symmetric codes from -7 to 7, rounded to nearest, and no use of importance.
    let symmetric = run(TensorType::Q4_0, |_, values, _| {
        let block = |index| {
            let (scale, mut block) = (f16::from_f32((RIGHT.largest)(values, index) / 7.0), vec![0; 18]);
            block[..2].copy_from_slice(&scale.to_le_bytes());
            let code =
                |lane: usize| (values[32 * index + lane] * (RIGHT.inverse)(scale.to_f32())).round().clamp(-8.0, 7.0);
            fill(&TensorType::Q4_0.fields()[1], &mut block, |lane| (code(lane) + 8.0) as u64);
            block
        };
        (0..values.len() / 32).flat_map(block).collect()
    });
    assert_graded(&symmetric, Grade::Close, "real");
    assert!(symmetric.findings()[0].title.contains("times ggml's RMS error"), "{}", symmetric.text());

    // Q4_K from each sub-block's least and largest value, with no search.
    let ty = TensorType::Q4_K;
    let unsearched = run(ty, move |_, values, _| {
        let block = |values: &[f32]| {
            let lows: Vec<_> = values.chunks(32).map(|sub| -sub.iter().fold(0f32, |low, &it| low.min(it))).collect();
            let steps: Vec<_> = values
                .chunks(32)
                .zip(&lows)
                .map(|(sub, low)| sub.iter().fold(0f32, |high, it| high.max(it + low)) / 15.0)
                .collect();
            let ([d, dmin, sc, m, q], mut block) = (<&[_; 5]>::try_from(ty.fields()).unwrap(), vec![0; 144]);
            for (top, sub, all) in [(d, sc, &steps), (dmin, m, &lows)] {
                let unit = f16::from_f32(all.iter().copied().fold(0.0, f32::max) / 63.0);
                top.set(&mut block, 0, unit.to_bits().into());
                fill(sub, &mut block, |item| ((all[item] * (RIGHT.inverse)(unit.to_f32())).round() as u64).min(63));
            }
            let levels = [0, 1].map(|code| {
                fill(q, &mut block, |_| code);
                dequantize_to_vec::<f32>(ty, &block).unwrap()
            });
            fill(q, &mut block, |at| {
                (((values[at] - levels[0][at]) * (RIGHT.inverse)(levels[1][at] - levels[0][at])).round() as u64).min(15)
            });
            block
        };
        values.chunks(256).flat_map(block).collect()
    });
    assert_graded(&unsearched, Grade::Close, "real");
}

#[test]
fn ignoring_the_importance_is_named_only_where_it_is_ignored() {
    let ty = TensorType::Q4_K;
    let is_named = |report: Report| report.findings()[0].title.contains("the importance is ignored");
    assert!(is_named(run(ty, move |columns, values, _| ours(ty, columns, values, None))));
    assert!(!is_named(run(ty, move |columns, values, _| ours(ty, columns, values, Some(&vec![1.0; columns])))));
}

#[test]
fn made_up_ties_do_not_make_a_codebook_search_wrong() {
    let report = run(TensorType::IQ1_M, |_, values, _| vec![0; TensorType::IQ1_M.row_bytes(values.len())]);
    let grade = |trial: &str| report.outcomes.iter().find(|outcome| outcome.trial == trial).unwrap().grade;
    assert_eq!([grade("quantize/iq1_m/ties"), grade("quantize/iq1_m/real")], [Some(Grade::Edge), Some(Grade::Wrong)]);
}
