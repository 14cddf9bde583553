//! What a value that differs costs. The bounds follow from the format's formula and the sizes of its terms.

use gguf_exact::{Expr, Field, FloatClass, Kind, Reading, TensorType, Term, bf16, f16};
use ggufcheck_corpus::rounding::{never_rounds, odd_part};
use serde::Serialize;
use strum::VariantArray;

/// What a difference costs, the least first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Grade {
    /// The same bits.
    #[default]
    Exact,
    /// It differs only as right code may.
    Close,
    /// It is wrong only on input that real models do not hold, or past the range of its own arithmetic.
    Edge,
    /// Real models get wrong numbers, or cannot be opened.
    Wrong,
}

/// What a port computes in, the finest first.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Arithmetic {
    #[default]
    F32,
    F16,
    Bf16,
}

pub const LARGEST_F16: f64 = f16::MAX.to_f64_const();
/// No model's result depends on weights below this, which is 2^-100.
const NEGLIGIBLE: f64 = 7.888609052210118e-31;

impl Arithmetic {
    /// The most that one rounding changes a normal number by, as a share of it.
    pub fn relative_error(self) -> f64 {
        0.5f64.powi([24, 11, 8][self as usize])
    }

    /// The most that one rounding changes a subnormal number by.
    pub fn absolute_error(self) -> f64 {
        0.5f64.powi([150, 25, 134][self as usize])
    }

    /// Rounds to nearest even.
    pub fn round(self, number: f64) -> f64 {
        match self {
            Self::F32 => (number as f32).into(),
            Self::F16 => f16::from_f64(number).into(),
            Self::Bf16 => bf16::from_f64(number).into(),
        }
    }

    /// Whether it can stand for this number.
    pub fn holds(self, number: f64) -> bool {
        number.is_nan() || self.round(number) == number
    }
}

/// What bounds the error of a formula in any order of evaluation, multiplied out or not.
#[derive(Clone, Copy)]
struct Sizes {
    /// The formula with every term and sign made positive.
    magnitude: f64,
    /// The same with no term under 1: above every intermediate, and above what any of them is multiplied by.
    reach: f64,
    /// The most roundings that any one product goes through, in each arithmetic.
    roundings: [u8; 3],
}

fn sizes(formula: &Expr, term: &impl Fn(&Term) -> f64) -> Sizes {
    let join = |left, right, size: fn(f64, f64) -> f64, count: fn(u8, u8) -> u8| {
        let (left, right) = (sizes(left, term), sizes(right, term));
        Sizes {
            magnitude: size(left.magnitude, right.magnitude),
            reach: size(left.reach, right.reach),
            roundings: [0, 1, 2].map(|index| count(left.roundings[index], right.roundings[index]) + 1),
        }
    };
    match formula {
        Expr::Leaf(leaf) => {
            let value = term(leaf);
            let roundings = [0, 1, 2].map(|index| u8::from(!Arithmetic::VARIANTS[index].holds(value)));
            Sizes { magnitude: value.abs(), reach: value.abs().max(1.0), roundings }
        }
        Expr::Add(left, right) | Expr::Sub(left, right) => join(left, right, |a, b| a + b, u8::max),
        Expr::Mul(left, right) => join(left, right, |a, b| a * b, |a, b| a + b),
    }
}

/// One value of a block, and how far right code can be from it.
pub struct Lane {
    /// What ggml makes of it.
    pub expected: f64,
    sizes: Sizes,
    /// Above every intermediate, also in a port that keeps signed codes as unsigned ones beside an offset.
    reach: f64,
    never_rounds: bool,
}

impl Lane {
    /// A lane whose terms have the values that `term` gives.
    pub fn new(ty: TensorType, term: &impl Fn(&Term) -> f64) -> Self {
        let expected = ty.expression().evaluate(term, &|exact| Arithmetic::F32.round(exact));
        // The first test only spares the second.
        let never_rounds = odd_part(expected) < 256 && never_rounds(ty.expression(), term);
        // With a min, a port may centre the codes and move the rest into that, so any code counts as their whole range.
        let has_min = ty.fields().iter().any(|field| matches!(field.kind, Kind::Min(_)));
        let size = |it: &Term, is_moved: bool| match it.field() {
            Some(field) if is_moved && matches!(field.kind, Kind::Code) => {
                term(it).abs().max((1u64 << field.bits()) as f64)
            }
            _ => term(it),
        };
        let has_offset = |it: &Term| has_min || (ty.block_len() > 1 && matches!(it.reading(), Reading::Signed));
        let reach = sizes(ty.expression(), &|it| size(it, has_offset(it))).reach;
        Self { expected, sizes: sizes(ty.expression(), &|it| size(it, has_min)), reach, never_rounds }
    }

    /// A lane of a block.
    pub fn of(ty: TensorType, block: &[u8], lane: usize) -> Self {
        Self::new(ty, &|term| term.value(block, lane))
    }

    /// Whether real models hold such floats as those of this block. Subnormal, negative and zero scales do occur.
    pub fn is_realistic(ty: TensorType, block: &[u8], lane: usize) -> bool {
        let is_sound = |field: &Field| {
            let Some(float) = field.kind.float() else { return true };
            let bits = field.get(block, ty.item_of(field, lane));
            let unsigned = if float.signed { bits & (u64::MAX >> (65 - field.bits())) } else { bits };
            // No quantizer sets a spare bit, or writes a zero as the pattern that others call NaN.
            let is_canonical = unsigned >> (float.exponent_bits + float.mantissa_bits) == 0
                && (float.class(bits) != FloatClass::Zero || unsigned == 0);
            is_canonical && (float.value)(bits).abs() <= LARGEST_F16
        };
        ty.fields().iter().all(is_sound)
    }

    /// The furthest that right code in this arithmetic can be from ggml, whose own roundings count too.
    pub fn bound(&self, arithmetic: Arithmetic) -> f64 {
        let error = |arithmetic: Arithmetic| {
            let count = match self.sizes.roundings[arithmetic as usize] {
                // Cutting an f32 to its upper half costs as much as two roundings.
                1 if arithmetic == Arithmetic::Bf16 => 2.0,
                count => f64::from(count),
            };
            let each =
                arithmetic.relative_error() * self.sizes.magnitude + arithmetic.absolute_error() * self.sizes.reach;
            count * each / (1.0 - count * arithmetic.relative_error())
        };
        if self.never_rounds { 0.0 } else { error(arithmetic) + error(Arithmetic::F32) }
    }

    /// Whether right code in this arithmetic can give `actual`.
    pub fn allows(&self, actual: f64, arithmetic: Arithmetic) -> bool {
        actual == self.expected || (actual.is_finite() && (actual - self.expected).abs() <= self.bound(arithmetic))
    }

    /// Whether some order of evaluation leaves the range of f16.
    pub fn may_overflow_f16(&self) -> bool {
        self.reach > LARGEST_F16 || self.reach.is_nan()
    }

    /// Whether an error here says how many digits the arithmetic has, and nothing about its range.
    fn shows_digits(&self) -> bool {
        let f16 = Arithmetic::F16;
        !self.may_overflow_f16()
            && f16.relative_error() * self.sizes.magnitude > f16.absolute_error() * self.sizes.reach
    }
}

/// The grades of some values. Which one counts depends on the subject's arithmetic, which only all of a type shows.
#[derive(Clone, Copy, Debug)]
pub struct Grading {
    /// The worst grade, if the subject computes in each arithmetic.
    grades: [Grade; 3],
    /// The coarsest arithmetic that a value of ordinary size took to explain.
    needed: Arithmetic,
    /// Whether each arithmetic can hold every value that the subject gave.
    holds: [bool; 3],
}

impl Default for Grading {
    fn default() -> Self {
        Self::of(Grade::Exact)
    }
}

impl Grading {
    /// The same grade in any arithmetic.
    pub fn of(grade: Grade) -> Self {
        Self { grades: [grade; 3], needed: Arithmetic::F32, holds: [true; 3] }
    }

    /// Grades a value of a block that is not the expected one.
    pub fn of_value(ty: TensorType, block: &[u8], lane: usize, actual: f64) -> Self {
        let right = Lane::of(ty, block, lane);
        let allows = [0, 1, 2].map(|index| right.allows(actual, Arithmetic::VARIANTS[index]));
        let is_edge = right.may_overflow_f16()
            || !Lane::is_realistic(ty, block, lane)
            || (right.expected.abs() < NEGLIGIBLE && actual.abs() < NEGLIGIBLE);
        let otherwise = if is_edge { Grade::Edge } else { Grade::Wrong };
        let finest = Arithmetic::VARIANTS.iter().copied().find(|&it| allows[it as usize] && right.shows_digits());
        let grades = allows.map(|allows| if allows { Grade::Close } else { otherwise });
        Self { grades, needed: finest.unwrap_or_default(), ..Self::default() }
    }

    /// Takes in what the subject gave, right or not, for the digits and the range that it has.
    pub fn saw(&mut self, values: impl Iterator<Item = f32> + Clone) {
        for (holds, arithmetic) in self.holds.iter_mut().zip(Arithmetic::VARIANTS).skip(1) {
            *holds = *holds && values.clone().all(|value| arithmetic.holds(value.into()));
        }
    }

    /// Takes in more values.
    pub fn add(&mut self, other: Self) {
        for index in 0..3 {
            self.grades[index] = self.grades[index].max(other.grades[index]);
            self.holds[index] &= other.holds[index];
        }
        self.needed = self.needed.max(other.needed);
    }

    /// The grade if the subject computes in this arithmetic.
    pub fn grade(&self, arithmetic: Arithmetic) -> Grade {
        self.grades[arithmetic as usize]
    }

    /// The grade in the arithmetic that is kindest to these values.
    pub fn least(&self) -> Grade {
        self.grades.into_iter().min().unwrap_or_default()
    }

    /// The arithmetic that explains the values best, among those that they show signs of. So a port in f32 that
    /// flushes small scales does not get f16's allowance for underflow.
    pub fn arithmetic(&self) -> Arithmetic {
        let shown = Arithmetic::VARIANTS.iter().copied().filter(|&it| it <= self.needed || self.holds[it as usize]);
        shown.min_by_key(|&it| (self.grade(it), it < self.needed)).unwrap_or_default()
    }

    /// Whether every value could have been stored in this arithmetic.
    pub fn fits(&self, arithmetic: Arithmetic) -> bool {
        self.holds[arithmetic as usize]
    }
}
