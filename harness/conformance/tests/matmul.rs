//! That nothing rounds in the products, that right kernels pass, and that faulty ones do not.

use gguf_exact::{Gguf, TensorType, dequantize_to_vec, f16, quantize};
use ggufcheck_conformance::{Grade, Multiplier, Report, Suite, Task};
use ggufcheck_corpus::products::{INPUTS, RUN, extent};
use ggufcheck_corpus::rounding::odd_part;
use ggufcheck_corpus::{Random, Source};

type Kernel = fn(TensorType, usize, &[u8], &[f32]) -> Vec<f32>;

/// A product whose sums `dot` takes, from a row's blocks, its weights and an input.
fn product(
    ty: TensorType,
    columns: usize,
    blocks: &[u8],
    inputs: &[f32],
    dot: fn(&[u8], &[f32], &[f32]) -> f32,
) -> Vec<f32> {
    let weights = dequantize_to_vec::<f32>(ty, blocks).unwrap();
    let rows = || blocks.chunks(ty.row_bytes(columns)).zip(weights.chunks(columns));
    inputs.chunks(columns).flat_map(|input| rows().map(move |(blocks, row)| dot(blocks, row, input))).collect()
}

fn dot(row: &[f32], input: &[f32]) -> f32 {
    row.iter().zip(input).map(|(&weight, &x)| f64::from(weight) * f64::from(x)).sum::<f64>() as f32
}

fn right(ty: TensorType, columns: usize, blocks: &[u8], inputs: &[f32]) -> Vec<f32> {
    product(ty, columns, blocks, inputs, |_, row, input| dot(row, input))
}

fn as_q8_0(inputs: &[f32]) -> Vec<u8> {
    let mut blocks = vec![0; TensorType::Q8_0.row_bytes(inputs.len())];
    quantize(TensorType::Q8_0, inputs, RUN, None, &mut blocks).unwrap();
    blocks
}

fn report(only: Option<TensorType>, kernel: Kernel) -> Report {
    let subject = Multiplier::new("kernel", move |ty, columns, blocks: &[u8], inputs: &[f32]| {
        Some(kernel(ty, columns, blocks, inputs))
    });
    let suite =
        Suite::of(subject).with_cases(|case| case.task == Task::Matmul && only.is_none_or(|ty| case.ty == Some(ty)));
    suite.run("", |_, _| {}).unwrap()
}

/// The generator bounds each field's whole range. This goes through the weights that are really there.
#[test]
fn no_partial_sum_can_round() {
    for case in ggufcheck_corpus::cases().into_iter().filter(|case| case.task == Task::Matmul) {
        let Source::Big(make) = &case.source else { panic!("{} is made at run time", case.name) };
        let file = Gguf::from_bytes(make()).unwrap();
        for weights in file.tensors().filter(|tensor| !tensor.name().ends_with(INPUTS.as_bytes())) {
            let (ty, columns, name) = (weights.ty().unwrap(), weights.row_len() as usize, weights.name());
            let inputs: Vec<f32> = file.tensor([name, INPUTS.as_bytes()].concat()).unwrap().to_vec().unwrap();
            assert!(dequantize_to_vec::<f32>(TensorType::Q8_0, &as_q8_0(&inputs)).unwrap() == inputs, "{ty} {name}");
            let sizes = inputs.iter().map(|x| f64::from(x.abs())).filter(|&x| x != 0.0);
            let unit = sizes.map(|x| x / odd_part(x) as f64).fold(f64::MAX, f64::min);
            for blocks in weights.data().unwrap().chunks(ty.row_bytes(columns)).take(4) {
                let lane = |column: usize| {
                    let block = &blocks[column / ty.block_len() * ty.block_bytes()..];
                    extent(ty.expression(), &|term| vec![term.value(block, column % ty.block_len())])
                };
                let lanes: Vec<_> = (0..columns).map(lane).collect();
                let step = lanes.iter().fold(f64::MAX, |step, lane| step.min(lane.1));
                for input in inputs.chunks(columns) {
                    let size: f64 = lanes.iter().zip(input).map(|(lane, x)| lane.0 * f64::from(x.abs())).sum();
                    assert!(input.iter().any(|&x| x != 0.0), "{ty} {name} has an input of zeros");
                    assert!(size / step / unit <= f64::from(1 << 24), "{ty} {name}");
                }
            }
        }
    }
}

#[test]
fn a_kernel_that_quantizes_its_inputs_and_sums_backwards_in_f32_is_exact() {
    let report = report(None, |ty, columns, blocks, inputs| {
        let inputs = dequantize_to_vec(TensorType::Q8_0, &as_q8_0(inputs)).unwrap();
        product(ty, columns, blocks, &inputs, |_, row, input| {
            row.iter().zip(input).rev().map(|(weight, x)| weight * x).sum()
        })
    });
    assert!(report.passed() && report.outcomes.len() > 1000, "{}", report.conclusion());
}

#[test]
fn a_kernel_in_bf16_is_close() {
    let report = report(Some(TensorType::Q4_K), |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| {
            let round = |x| gguf_exact::bf16::from_f32(x).to_f32();
            round(dot(&row.iter().copied().map(round).collect::<Vec<_>>(), input))
        })
    });
    assert_eq!(report.grade(), Some(Grade::Close));
}

#[test]
fn a_kernel_that_adds_up_in_16_bits_or_stops_at_the_largest_f16_is_edge() {
    let in_f16: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| {
            row.iter().zip(input).fold(0.0, |sum, (weight, x)| f16::from_f32(sum + weight * x).to_f32())
        })
    };
    let in_bf16: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| {
            let runs = row.chunks(RUN).zip(input.chunks(RUN));
            runs.fold(0.0, |sum, (row, input)| gguf_exact::bf16::from_f32(sum + dot(row, input)).to_f32())
        })
    };
    let saturating: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| dot(row, input).clamp(-65504.0, 65504.0))
    };
    for (ty, kernel) in [(TensorType::Q4_0, in_f16), (TensorType::Q4_K, in_bf16), (TensorType::Q4_1, saturating)] {
        let report = report(Some(ty), kernel);
        assert_eq!(report.grade(), Some(Grade::Edge), "{}", report.text());
    }
}

#[test]
fn a_kernel_with_one_scale_for_each_input_is_close() {
    let report = report(Some(TensorType::Q4_0), |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| {
            let scale = input.iter().fold(0.0, |most: f32, x| most.max(x.abs())) / 127.0;
            dot(row, &input.iter().map(|x| (x / scale).round() * scale).collect::<Vec<_>>())
        })
    });
    assert_eq!(report.grade(), Some(Grade::Close));
}

/// Whether a kernel is within 2% on 16 rows of 256 and a batch of 8, all between -1 and 1.
fn passes_a_tolerance(ty: TensorType, kernel: Kernel) -> bool {
    let mut random = Random::named("tolerance");
    let mut uniform = |count| Vec::from_iter((0..count).map(|_| (random.bits() >> 40) as f32 / (1 << 23) as f32 - 1.0));
    let (weights, inputs, mut blocks) = (uniform(16 * 256), uniform(8 * 256), vec![0; ty.row_bytes(16 * 256)]);
    quantize(ty, &weights, 256, None, &mut blocks).unwrap();
    let expected = right(ty, 256, &blocks, &inputs);
    let errors: Vec<_> = kernel(ty, 256, &blocks, &inputs).iter().zip(&expected).map(|(a, b)| a - b).collect();
    dot(&errors, &errors).sqrt() <= 0.02 * dot(&expected, &expected).sqrt()
}

/// The sums, with those zeroed for which `is_lost` of the row, the rows and the position in the batch.
fn losing(
    ty: TensorType,
    columns: usize,
    blocks: &[u8],
    inputs: &[f32],
    is_lost: fn(usize, usize, usize) -> bool,
) -> Vec<f32> {
    let rows = blocks.len() / ty.row_bytes(columns);
    let sums = right(ty, columns, blocks, inputs).into_iter().enumerate();
    sums.map(|(at, sum)| if is_lost(at % rows, rows, at / rows) { 0.0 } else { sum }).collect()
}

#[test]
fn each_kind_of_fault_is_caught() {
    let last_odd_block: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| dot(&row[..row.len() / 64 * 64], input))
    };
    let tail_rows: Kernel =
        |ty, columns, blocks, inputs| losing(ty, columns, blocks, inputs, |row, rows, _| row >= rows / 4 * 4);
    let long_batch: Kernel =
        |ty, columns, blocks, inputs| losing(ty, columns, blocks, inputs, |_, _, position| position >= 512);
    let sum_wraps: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |blocks, _, input| {
            let of_block = |(weights, input): (&[u8], &[u8])| {
                let [d, e] = [weights, input].map(|block| f16::from_le_bytes([block[0], block[1]]).to_f32());
                let code = |lane: usize| i32::from(weights[2 + lane % 16] >> (lane / 16 * 4) & 15);
                let codes = || input[2..].iter().map(|&x| i32::from(x.cast_signed()));
                let sum = codes().enumerate().map(|(lane, x)| code(lane) * x).sum::<i32>() as i16;
                d * e * (i32::from(sum) - 8 * codes().sum::<i32>()) as f32
            };
            blocks.chunks(18).zip(as_q8_0(input).chunks(34)).map(of_block).sum()
        })
    };
    let sign_of_128: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |blocks, row, input| {
            let flipped =
                |(at, &x): (usize, &f32)| if blocks[at / 32 * 34 + 2 + at % 32] == 0x80 { x.abs() } else { x };
            dot(row, &input.iter().enumerate().map(flipped).collect::<Vec<_>>())
        })
    };
    let f16_sum: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| f16::from_f32(dot(row, input)).to_f32())
    };
    let lost_tiles: Kernel =
        |ty, columns, blocks, inputs| losing(ty, columns, blocks, inputs, |row, _, position| row.min(position) >= 32);
    let input_scales: Kernel = |ty, columns, blocks, inputs| {
        let mut inputs = as_q8_0(inputs);
        for pair in inputs.as_chunks_mut::<68>().0 {
            pair.swap(0, 34);
            pair.swap(1, 35);
        }
        right(ty, columns, blocks, &dequantize_to_vec(TensorType::Q8_0, &inputs).unwrap())
    };
    let long_row: Kernel = |ty, columns, blocks, inputs| {
        let mut inputs = inputs.to_vec();
        if let (true, Some(lost)) = (inputs.len() == columns, inputs.get_mut(8192..8704)) {
            lost.fill(0.0);
        }
        right(ty, columns, blocks, &inputs)
    };
    let long_tiles: Kernel = |ty, columns, blocks, inputs| match inputs.len() / columns {
        ..=32 => right(ty, columns, blocks, inputs),
        _ => product(ty, columns, blocks, inputs, |_, row, input| dot(&row[..256], input)),
    };
    // As short as a stalled sum, but no 16-bit number.
    let short_extremes: Kernel = |ty, columns, blocks, inputs| {
        product(ty, columns, blocks, inputs, |_, row, input| {
            let is_extreme = input.iter().all(|x| x.abs() == 127.0);
            dot(row, input) * if is_extreme { 0.9001 } else { 1.0 }
        })
    };
    let no_high_bits: Kernel = |ty, columns, blocks, inputs| {
        let low = blocks.iter().enumerate().map(|(at, &byte)| if (2..6).contains(&(at % 22)) { 0 } else { byte });
        right(ty, columns, &low.collect::<Vec<_>>(), inputs)
    };
    let min_added: Kernel = |ty, columns, blocks, inputs| {
        let negated = blocks.iter().enumerate().map(|(at, &byte)| byte ^ if at % 144 == 3 { 0x80 } else { 0 });
        right(ty, columns, &negated.collect::<Vec<_>>(), inputs)
    };
    // Rows are repacked in eights if they can be, and two of each eight come back in each other's place.
    let repacked: Kernel = |ty, columns, blocks, inputs| {
        let mut sums = right(ty, columns, blocks, inputs);
        if blocks.len().is_multiple_of(8 * ty.row_bytes(columns)) {
            sums.chunks_mut(8).for_each(|eight| eight.swap(1, 4));
        }
        sums
    };
    let nibbles: Kernel = |ty, columns, blocks, inputs| {
        let swapped = blocks.iter().enumerate().map(|(at, byte)| byte.rotate_left(if at % 18 < 2 { 0 } else { 4 }));
        right(ty, columns, &swapped.collect::<Vec<_>>(), inputs)
    };
    // Each with a trial that shows it, its grade, and whether a tolerance lets it through, as docs/products.md says.
    for (kernel, ty, trial, grade, is_tolerated) in [
        (last_odd_block, TensorType::Q8_0, "blocks-5", Grade::Wrong, true),
        (tail_rows, TensorType::Q4_K, "rows-17", Grade::Wrong, true),
        (long_batch, TensorType::Q4_0, "batch-513", Grade::Wrong, true),
        (sum_wraps, TensorType::Q4_0, "extremes-short", Grade::Wrong, true),
        (sign_of_128, TensorType::Q8_0, "extremes-short", Grade::Wrong, true),
        (f16_sum, TensorType::Q4_1, "inputs-4064", Grade::Edge, true),
        (lost_tiles, TensorType::Q4_K, "tiles", Grade::Wrong, true),
        (long_row, TensorType::Q6_K, "columns-14336-part-2", Grade::Wrong, true),
        (long_tiles, TensorType::Q6_K, "tiles-1280", Grade::Wrong, true),
        (short_extremes, TensorType::Q4_0, "extremes-long", Grade::Wrong, true),
        (repacked, TensorType::Q4_0, "lanes", Grade::Wrong, false),
        (no_high_bits, TensorType::Q5_0, "field-q", Grade::Wrong, false),
        (min_added, TensorType::Q4_K, "lanes", Grade::Wrong, false),
        (input_scales, TensorType::Q4_0, "input-scales", Grade::Wrong, false),
        (nibbles, TensorType::Q4_0, "field-q", Grade::Wrong, false),
    ] {
        let report = report(Some(ty), kernel);
        let outcome = report.outcomes.iter().find(|outcome| outcome.trial.ends_with(&format!("/{trial}"))).unwrap();
        assert_eq!((outcome.grade, report.grade()), (Some(grade), Some(grade)), "{}", outcome.trial);
        assert_eq!(passes_a_tolerance(ty, kernel), is_tolerated, "{}", outcome.trial);
    }
    assert_eq!(report(Some(TensorType::Q4_0), nibbles).findings()[0].fields, ["q"]);
}
