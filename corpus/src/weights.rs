//! Weights to quantize. A case is a GGUF file of F32 tensors, and [`TYPE_KEY`] holds the id of the type to make.
//! In a weighted case, each tensor `NAME` has a row `NAME.importance` behind it.

use gguf_exact::{Kind, TensorType, Value};

use crate::values::{REAL_ROW_LEN, real_blocks, real_weights, slug};
use crate::{Case, Random, RawWriter, Source, Task};

/// The key whose u32 is the type to make.
pub const TYPE_KEY: &str = "ggufcheck.quantize";
/// How the name of a tensor's importance ends.
pub const IMPORTANCE: &str = ".importance";
/// The tensor that holds a real model's weights.
pub const REAL: &str = "real";

/// Two of the longest blocks.
const COLUMNS: usize = 512;
/// The largest magnitudes at which one format or another has a scale of exactly 1.
const FULL_RANGES: [f32; 10] = [1.0, 2.0, 3.0, 4.0, 8.0, 12.0, 15.0, 16.0, 31.0, 127.0];

pub(crate) fn cases() -> Vec<Case> {
    let of_type = |&ty: &TensorType| {
        // A codebook has no boundaries to tie on, and earlier searches of ggml's own lose such blocks.
        let made_up = ty.fields().iter().any(|field| matches!(field.kind, Kind::Index)).then_some("ties");
        let case = |folder, weighted, why: String| {
            let source = Source::Big(Box::new(move || Weights::new(ty, weighted).file()));
            Case {
                task: Task::Quantize,
                ty: Some(ty),
                weighted,
                made_up,
                ..Case::new(format!("{folder}/{}", slug(ty)), why, source)
            }
        };
        let plain = case("quantize", false, format!("Real weights, and those that trip quantizers, as {ty}."));
        let weighted = case("imatrix", true, format!("Weights with the importance of each column, as {ty}."));
        Some(plain).filter(|_| !ty.needs_importance()).into_iter().chain([weighted])
    };
    TensorType::ALL.iter().filter(|ty| ty.can_quantize()).flat_map(of_type).collect()
}

struct Weights {
    ty: TensorType,
    weighted: bool,
    writer: RawWriter,
}

/// Nearly normal, with a deviation of 1. It uses no function whose last bit depends on the machine.
fn bell(random: &mut Random) -> f32 {
    let bits = random.bits();
    (0..4).map(|quarter| f32::from((bits >> (16 * quarter)) as i16)).sum::<f32>() / 37_837.0
}

fn two_to(power: i32) -> f32 {
    f32::from_bits(((127 + power) as u32) << 23)
}

/// Spread over a few powers of ten, as the mean squares of a layer's inputs are.
fn importance(_: usize, random: &mut Random) -> f32 {
    0.01 + bell(random) * bell(random) * bell(random) * bell(random)
}

impl Weights {
    fn new(ty: TensorType, weighted: bool) -> Self {
        let mut writer = RawWriter::default();
        writer.key(TYPE_KEY, Value::U32(ty.id()));
        Self { ty, weighted, writer }
    }

    fn file(mut self) -> Vec<u8> {
        let (real, len) = (real_weights(), self.ty.block_len().max(32));
        self.add(REAL, REAL_ROW_LEN, real.len() / REAL_ROW_LEN, |at, _| real[at], importance);
        if self.weighted {
            let ordinary = |_, random: &mut Random| 0.02 * bell(random);
            self.add("importance.zero", COLUMNS, 2, ordinary, |_, _| 0.0);
            self.add("importance.some-zero", COLUMNS, 2, ordinary, |at, it| {
                importance(at, it) * f32::from(at / 16 % 3 > 0)
            });
            self.add("importance.1e-21", COLUMNS, 2, ordinary, |at, random| 1e-21 * importance(at, random));
            if !self.ty.uses_importance() {
                return self.writer.to_bytes();
            }
        }
        // Enough blocks for a fused multiply-add to change some.
        self.plain("ordinary", 256 * len / COLUMNS, |_, random| 0.02 * bell(random) * (1.0 + 0.3 * bell(random)));
        self.plain("ramps", 4, |at, _| {
            ((at * (1 + at / COLUMNS)) % len) as f32 / len as f32 - [0.5, 0.0, 1.0, 0.3][at / COLUMNS]
        });
        self.plain("sizes", 6, |at, random| bell(random) * two_to([-9, 3, -4, 6, -7][at / len % 5]));
        self.plain("sub-block-sizes", 2, |at, random| bell(random) * two_to(-((at / 16 * 5 % 11) as i32)));
        self.plain("outliers", 2, |at, random| bell(random) * if at % 37 == 0 { 1.0 } else { 0.02 });
        self.plain("one-sign", 2, |at, random| bell(random).abs() * if at < COLUMNS { 0.1 } else { -0.1 });
        self.plain("zeros", 2, |at, random| [0.0, -0.0, 0f32.copysign(bell(random))][at / len % 3]);
        self.plain("zero-sub-blocks", 2, |at, random| {
            0.02 * bell(random) * f32::from(!(at / 32 + at / COLUMNS).is_multiple_of(3))
        });
        self.plain("flat.positive", 1, |at, _| 0.013 * (1 + at / len) as f32);
        self.plain("flat.negative", 1, |at, _| -0.013 * (1 + at / len) as f32);
        for size in [1e-11, 1e-20, 1e-38] {
            self.plain(&format!("tiny.{size:e}"), 1, |_, random| size * bell(random));
        }
        self.plain("subnormal-scales", 6, |at, random| bell(random) * two_to(-8 - (at / 256) as i32));
        self.ties();
        // The same boundaries at scales that round, where a fused multiply-add decides otherwise.
        self.plain("ties.scaled", 8, |at, _| {
            let step = 0.01 + 0.000_37 * (at / 32) as f32;
            step * if at % 32 == 0 { -8.0 } else { (at % 15) as f32 - 7.5 }
        });
        self.carry(&real);
        self.add(
            "three-rows-of-one-block",
            len,
            3,
            |at, random| bell(random) * two_to(-2 * (at / len) as i32),
            importance,
        );
        self.writer.to_bytes()
    }

    /// Values on each boundary between codes, and one float to each side of it.
    fn ties(&mut self) {
        let beside = |value: f32, row: usize| [value, value.next_down(), value.next_up()][row % 3];
        match self.ty.fields()[0].kind {
            Kind::Value(float) => {
                let half_step = two_to(-1 - float.mantissa_bits.min(22) as i32);
                self.plain("ties", 3, |at, _| beside(2.0 - (at % 16) as f32 * half_step, at / COLUMNS));
            }
            _ => self.plain("ties", 3 * FULL_RANGES.len(), |at, _| {
                let (row, column) = (at / COLUMNS, at % COLUMNS);
                // Formats with a min take the whole range of codes for values that are all positive.
                let (range, sign) = (FULL_RANGES[row / 3], if column < 256 && column % 2 == 0 { -1.0 } else { 1.0 });
                match column % 16 {
                    0 => sign * range,
                    1 => 0.0,
                    _ => sign * beside((1 + column / 2 % (2 * range as usize - 1)) as f32 / 2.0, row),
                }
            }),
        }
    }

    /// A real block, at sizes that put its scale just under a power of two, so that rounding it to f16 carries.
    fn carry(&mut self, real: &[f32]) {
        let ty = self.ty;
        let scale = ty.fields().iter().find(|field| matches!(field.kind, Kind::Scale(float) if float.name == "f16"));
        let Some((scale, blocks)) = scale.zip(real_blocks(ty)).filter(|_| !self.weighted) else { return };
        let scale = gguf_exact::f16::from_bits(scale.get(blocks, 0) as u16).to_f32().abs();
        let size = |block: usize| two_to(-9) / scale * (1.0 + (block as f32 - 9.0) * two_to(-13));
        self.add(
            "carry",
            ty.block_len(),
            16,
            |at, _| real[at % ty.block_len()] * size(at / ty.block_len()),
            importance,
        );
    }

    fn plain(&mut self, name: &str, rows: usize, value: impl FnMut(usize, &mut Random) -> f32) {
        self.add(name, COLUMNS, rows, value, importance);
    }

    fn add(
        &mut self,
        name: &str,
        columns: usize,
        rows: usize,
        mut value: impl FnMut(usize, &mut Random) -> f32,
        importance: impl Fn(usize, &mut Random) -> f32,
    ) {
        let mut random = Random::named(name);
        let values: Vec<_> = (0..columns * rows).flat_map(|at| value(at, &mut random).to_le_bytes()).collect();
        self.writer
            .tensor(name, TensorType::F32, &[columns as u64, rows as u64], &values)
            .expect("they fill the shape");
        if self.weighted {
            let row: Vec<_> = (0..columns).flat_map(|at| importance(at, &mut random).abs().to_le_bytes()).collect();
            self.writer
                .tensor(format!("{name}{IMPORTANCE}"), TensorType::F32, &[columns as u64], &row)
                .expect("it is a row");
        }
    }
}
