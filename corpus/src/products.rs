//! Matrix products on which nothing rounds, so that each has one right answer in any order of summing.
//!
//! Scales are powers of two. Every run of 32 inputs is zero, or a power of two times integers whose largest magnitude is
//! 127, so quantizing it to eight bits loses nothing. Runs are filled only while the terms' magnitudes, in units of the
//! finest step, add up to at most 2^24: then every partial sum is an f32, also where a kernel splits off a min or a zero
//! point.

use gguf_exact::{Expr, Field, Float, Kind, TensorType, Term};

use crate::values::slug;
use crate::{Case, Random, RawWriter, Source, Task};

/// What follows a trial's name in the name of its inputs. The tensor of the trial's own name holds its weights.
pub const INPUTS: &str = ".inputs";
/// What the name of a trial starts with if only one field varies in it. The field's name follows.
pub const FIELD: &str = "field-";
/// The trial in which no field varies.
pub const CONSTANT: &str = "constant";
/// The inputs that kernels quantize together.
pub const RUN: usize = 32;

const SCALE: f64 = 1.0 / 16.0;

/// What the weights hold.
#[derive(Clone, Copy)]
enum Weights {
    Random,
    /// With scales of one magnitude, which leaves room for more inputs.
    Level,
    /// All items of a field are alike, except in this field.
    Varying(Option<&'static Field>),
    /// Each row has one code throughout, from an end or the middle of their range.
    Extreme,
}

#[derive(Clone, Copy)]
enum Inputs {
    /// Small integers, and one 127 or -127 in each run.
    Mixed,
    /// Fractions, in blocks of two sizes. The small ones are even, so that one scale for all loses next to nothing.
    Scaled,
    /// The columns are cut into even parts, which are dealt out to `hands`. Input `n` is 127 in the last column of the
    /// `each` parts of hand `first + n`, and zero elsewhere.
    Sparse { each: usize, hands: usize, first: usize },
    /// All 127, or all -127, times this.
    Full(f32),
}

struct Trial {
    name: String,
    /// Columns, rows, and inputs in the batch.
    shape: [usize; 3],
    weights: Weights,
    inputs: Inputs,
}

pub(crate) fn cases() -> Vec<Case> {
    let case = |&ty: &TensorType| {
        let why =
            format!("Products of {ty} weights on which nothing rounds: each field and lane, odd shapes and extremes.");
        let case = Case::new(format!("matmul/{}", slug(ty)), why, Source::Big(Box::new(move || file(ty))));
        Case { task: Task::Matmul, ty: Some(ty), ..case }
    };
    TensorType::ALL.iter().filter(|ty| ty.can_quantize() && ty.fork().is_none()).map(case).collect()
}

fn trials(ty: TensorType) -> Vec<Trial> {
    let (block, mut trials) = (ty.block_len().max(RUN), Vec::new());
    let mut add = |name: String, shape, weights, inputs| trials.push(Trial { name, shape, weights, inputs });
    add("lanes".into(), [block, 8, block], Weights::Random, Inputs::Sparse { each: 1, hands: block, first: 0 });
    add(CONSTANT.into(), [256, 8, 4], Weights::Varying(None), Inputs::Mixed);
    for field in ty.fields() {
        add(format!("{FIELD}{}", field.name), [256, 8, 4], Weights::Varying(Some(field)), Inputs::Mixed);
    }
    for blocks in [1, 3, 5, 18] {
        add(format!("blocks-{blocks}"), [blocks * block, 8, 1], Weights::Random, Inputs::Mixed);
        add(format!("blocks-{blocks}-batch-9"), [blocks * block, 8, 9], Weights::Random, Inputs::Mixed);
    }
    for rows in [1, 3, 5, 7, 9, 15, 17, 33] {
        add(format!("rows-{rows}"), [256, rows, 1 + rows % 4], Weights::Random, Inputs::Mixed);
    }
    for batch in (1..=9).chain([15, 17, 32, 33]) {
        add(format!("batch-{batch}"), [256, 16, batch], Weights::Level, Inputs::Mixed);
    }
    add("input-scales".into(), [4 * block, 8, 9], Weights::Level, Inputs::Scaled);
    add("tiles".into(), [256, 65, 65], Weights::Level, Inputs::Mixed);
    add("columns-14336".into(), [14336, 2, 1], Weights::Level, Inputs::Mixed);
    add("tiles-1280".into(), [1280, 65, 65], Weights::Level, Inputs::Mixed);
    // Among thousands of terms, the loss of many would pass for rounding.
    for first in 0..7 {
        add(
            format!("columns-14336-part-{first}"),
            [14336, 8, 1],
            Weights::Level,
            Inputs::Sparse { each: 4, hands: 7, first },
        );
    }
    add(
        "columns-14336-batch-14".into(),
        [14336, 17, 14],
        Weights::Level,
        Inputs::Sparse { each: 4, hands: 14, first: 0 },
    );
    add("rows-513".into(), [block, 513, 1], Weights::Random, Inputs::Mixed);
    add("batch-513".into(), [block, 8, 513], Weights::Random, Inputs::Mixed);
    for (name, columns, times) in [
        ("extremes-short", 256, 1.0),
        ("extremes-long", 4096, 1.0),
        ("inputs-4064", 256, 32.0),
        ("inputs-130048", 256, 1024.0),
    ] {
        add(name.into(), [columns, 8, 2], Weights::Extreme, Inputs::Full(times));
    }
    trials
}

fn file(ty: TensorType) -> Vec<u8> {
    let mut writer = RawWriter::default();
    writer.key("general.architecture", "ggufcheck".into());
    for trial in trials(ty) {
        let random = &mut Random::named(&format!("matmul/{ty}/{}", trial.name));
        let [columns, rows, batch] = trial.shape.map(|length| length as u64);
        let (blocks, inputs) = (trial.blocks(ty, random), trial.values(ty, random));
        let inputs: Vec<_> = inputs.into_iter().flat_map(f32::to_le_bytes).collect();
        writer.raw_tensor(&trial.name, ty.id(), &[columns, rows], None, blocks);
        writer.raw_tensor(trial.name + INPUTS, TensorType::F32.id(), &[columns, batch], None, inputs);
    }
    writer.to_bytes()
}

impl Trial {
    /// The bits that a field's items take, unless they may take any.
    fn choices(&self, field: &Field) -> Option<Vec<u64>> {
        let top = u64::MAX >> (64 - field.bits());
        let (is_extreme, is_level) = (matches!(self.weights, Weights::Extreme), matches!(self.weights, Weights::Level));
        let floats = |float: &Float, steps: &[f64]| {
            steps
                .iter()
                .filter(|&&steps| float.signed || steps > 0.0)
                .map(|steps| encode(float, steps * SCALE))
                .collect()
        };
        Some(match field.kind {
            Kind::Value(float) => floats(float, &[15.0, -15.0, 1.0, -2.0, 3.0, 0.0, -5.0, 6.0, -7.0, 9.0, -11.0, 13.0]),
            Kind::Scale(float) if is_extreme => floats(float, &[1.0]),
            Kind::Scale(float) if is_level => floats(float, &[1.0, -1.0]),
            Kind::Scale(float) => floats(float, &[1.0, 2.0, -1.0, -2.0]),
            Kind::Min(float) => floats(float, &[-3.0, 1.0, -8.0, 5.0]),
            Kind::SubScale | Kind::SubMin if is_extreme => vec![1],
            _ if is_extreme => vec![top, 0, top / 2, top / 2 + 1],
            _ => return None,
        })
    }

    fn blocks(&self, ty: TensorType, random: &mut Random) -> Vec<u8> {
        let [columns, rows, _] = self.shape;
        let mut blocks = random.bytes(rows * ty.row_bytes(columns));
        for field in ty.fields() {
            let choices = self.choices(field);
            for (index, block) in blocks.chunks_mut(ty.block_bytes()).enumerate() {
                let row = index * ty.block_len() / columns;
                let fixed = match self.weights {
                    Weights::Varying(varying) if varying.is_none_or(|varying| varying.name != field.name) => {
                        // No format decodes a 3 to zero.
                        Some(choices.as_ref().map_or(3, |choices| choices[0]))
                    }
                    Weights::Extreme => choices.as_ref().map(|choices| choices[row % choices.len()]),
                    _ => None,
                };
                for item in 0..field.count {
                    let any =
                        || choices.as_ref().map(|choices| choices[(random.bits() % choices.len() as u64) as usize]);
                    let Some(bits) = fixed.or_else(any) else { break };
                    field.set(block, item, bits);
                }
            }
        }
        blocks
    }

    /// The most that the magnitudes of one input's values may add up to.
    fn budget(&self, ty: TensorType) -> f32 {
        let (magnitude, step) = extent(ty.expression(), &|term| {
            let Some(field) = term.field() else { return vec![term.value_of(0, 0)] };
            // A codebook's entry, or a byte of signs, spans 8 lanes. Some fields feed only a block's last lanes.
            let lanes = (0..ty.block_len()).filter(|&lane| lane < 8 || lane + 1 == ty.block_len());
            let choices = self.choices(field).unwrap_or_else(|| (0..1 << field.bits()).collect());
            lanes.flat_map(|lane| choices.iter().map(move |&bits| term.value_of(bits, lane))).collect()
        });
        (f64::from(1 << 24) * step / magnitude).floor() as f32
    }

    fn values(&self, ty: TensorType, random: &mut Random) -> Vec<f32> {
        let ([columns, _, batch], budget) = (self.shape, self.budget(ty));
        let (runs, mut values) = (columns / RUN, vec![0.0; columns * batch]);
        for (index, input) in values.chunks_mut(columns).enumerate() {
            // The last run is filled first, since tails go wrong, and the others by chance.
            let mut order: Vec<_> =
                (0..runs).map(|run| (if run + 1 == runs { 0 } else { random.bits() | 1 }, run)).collect();
            order.sort_unstable();
            let mut left = budget;
            for (_, run) in order {
                let (mut filled, mut times) = ([0f32; RUN], 1.0);
                match self.inputs {
                    Inputs::Sparse { each, hands, first } => {
                        let ends =
                            (0..each).map(|round| (round * hands + first + index + 1) * columns / (each * hands) - 1);
                        ends.filter(|end| end / RUN == run).for_each(|end| filled[end % RUN] = 127.0);
                    }
                    Inputs::Mixed => {
                        filled.fill_with(|| (random.bits() % 7) as f32 - 3.0);
                        filled[random.bits() as usize % RUN] = [127.0, -127.0][random.bits() as usize % 2];
                    }
                    Inputs::Scaled => {
                        // By parity, so that a flip of any one bit of either index finds the other size.
                        let block = run * RUN / ty.block_len().max(RUN);
                        let largest = [127.0, -254.0][(block ^ index).count_ones() as usize % 2];
                        filled.fill_with(|| (random.bits() % 3) as f32 * 2.0 - 2.0);
                        filled[random.bits() as usize % RUN] = largest;
                        times = 1.0 / 256.0;
                    }
                    Inputs::Full(factor) => {
                        // Q8_1 keeps a run's sum in an f16, which holds 16 or 32 times 127.
                        filled[..if left < 127.0 * RUN as f32 { RUN / 2 } else { RUN }]
                            .fill([127.0, -127.0][index % 2]);
                        times = factor;
                    }
                }
                left -= filled.iter().map(|x| x.abs()).sum::<f32>();
                if left < 0.0 {
                    break;
                }
                input[run * RUN..][..RUN].copy_from_slice(&filled.map(|x| x * times));
            }
        }
        values
    }
}

/// The bits of a number that the encoding holds as a normal one, or of zero.
fn encode(float: &Float, number: f64) -> u64 {
    let (bits, bias) = (number.to_bits(), (1 << (float.exponent_bits - 1)) - 1);
    let exponent = if number == 0.0 { 0 } else { (bits >> 52 & 0x7FF) + bias - 1023 };
    let mantissa = (bits & ((1 << 52) - 1)) >> (52 - float.mantissa_bits);
    let encoded = (bits >> 63 << float.exponent_bits | exponent) << float.mantissa_bits | mantissa;
    assert_eq!((float.value)(encoded), number, "{} does not hold it", float.name);
    encoded
}

/// A bound on the sum of the magnitudes that a formula multiplies out to, and a power of two that divides them all.
/// `values` gives all that a term can be.
pub fn extent(formula: &Expr, values: &impl Fn(&Term) -> Vec<f64>) -> (f64, f64) {
    match formula {
        Expr::Leaf(term) => {
            values(term).into_iter().filter(|&value| value != 0.0).fold((0.0, f64::MAX), |(most, step), value| {
                (value.abs().max(most), step.min(value.abs() / crate::rounding::odd_part(value) as f64))
            })
        }
        Expr::Add(left, right) | Expr::Sub(left, right) => {
            let (left, right) = (extent(left, values), extent(right, values));
            (left.0 + right.0, left.1.min(right.1))
        }
        Expr::Mul(left, right) => {
            let (left, right) = (extent(left, values), extent(right, values));
            (left.0 * right.0, left.1 * right.1)
        }
    }
}
