//! Comparing the values of one tensor, and keeping what a diagnosis needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use gguf_exact::{FloatClass, TensorType};
use itertools::Itertools;
use serde::Serialize;

use super::{Arithmetic, Class, Dtype, Grade, Grading, Lane, Number};
use crate::dump::Precision;

/// Bytes that are compared at a time. Only a piece that differs is looked at value by value.
const PIECE: usize = 4096;
/// Differences of a grade whose lanes are noted. More would add nothing to the pattern.
const EXAMINED: u64 = 1 << 14;
/// Differences at which our description is checked against the reference too.
const CHECKED: u64 = 64;

/// Where some values come from.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    /// The tensor's type, if we have it.
    pub ty: Option<TensorType>,
    /// The index of the first value in its tensor, which is the start of a block.
    pub first: u64,
    /// The little-endian blocks from that value on. Without them, whatever differs by more than its sign is wrong.
    pub blocks: &'a [u8],
    /// Where the tensor's data starts in its file.
    pub offset: u64,
    /// Values in a row of the tensor.
    pub columns: u64,
}

/// The floats that feed a value and are not plain positive numbers, by field name.
pub type Condition = Vec<(&'static str, FloatClass)>;

/// How two sets of values differ.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Mismatch {
    /// Values compared.
    pub values: u64,
    /// Values that differ, by class.
    pub counts: BTreeMap<Class, u64>,
    /// The first difference of the worst grade.
    pub first: Option<Difference>,
    /// The largest distance among differences of rounding.
    pub largest_ulps: u64,
    /// What the subject is taken to compute this type in.
    pub arithmetic: Arithmetic,
    /// What the differences cost.
    #[serde(skip)]
    pub grading: Grading,
    /// The lanes that differ, by their grade in f32 and in the kindest arithmetic, and by condition.
    #[serde(skip)]
    pub lanes: BTreeMap<([Grade; 2], Condition), BTreeSet<usize>>,
    /// The values around the first difference.
    #[serde(skip)]
    pub sample: Option<Sample>,
    /// Whether f16 leaves a value unexplained that is a number, or that cannot have overflowed.
    #[serde(skip)]
    pub is_beyond_overflow: bool,
    /// Whether a number became an infinity or NaN.
    #[serde(skip)]
    pub overflows: bool,
    /// Whether our description of the type does not give the reference's values either, and so can excuse nothing.
    #[serde(skip)]
    pub is_misdescribed: bool,
    #[serde(skip)]
    examined: [u64; 4],
}

/// Some of a subject's values with what it made them from, to experiment on.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The index of the first value in its tensor.
    pub first: u64,
    /// The blocks, and what the subject could see on both sides of them.
    pub bytes: Vec<u8>,
    /// Where in those the blocks start.
    pub start: usize,
    /// The subject's values.
    pub actual: Vec<f32>,
}

impl Sample {
    /// The most values that one holds.
    pub const VALUES: usize = 1 << 16;
    /// How many bytes beside the blocks it holds: more than the largest alignment in use.
    pub const REACH: usize = 4200;
}

/// One value that differs.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    /// How.
    pub class: Class,
    /// Its index in the tensor.
    pub element: u64,
    /// Its block's index in the tensor.
    pub block: u64,
    /// Its index in the block.
    pub lane: usize,
    /// Where the block starts in the file.
    pub file_offset: u64,
    /// The reference's value.
    pub expected: Number,
    /// The subject's.
    pub actual: Number,
    /// The block.
    #[serde(serialize_with = "hex::serialize")]
    pub block_bytes: Vec<u8>,
    #[serde(skip)]
    severity: [Grade; 2],
}

/// Compares values of the same length, and adds what it finds to `mismatch`.
///
/// `expected` is first rounded to `precision`; that is no tolerance, since the result must again be equal.
pub fn compare_values(expected: &[u8], actual: &[u8], precision: Precision, origin: Origin, mismatch: &mut Mismatch) {
    assert_eq!(expected.len(), actual.len());
    let dtype = Dtype::of(origin.ty);
    mismatch.values += (expected.len() / dtype.bytes) as u64;
    let mut rounded = Vec::new();
    for (piece, (mut expected, actual)) in expected.chunks(PIECE).zip(actual.chunks(PIECE)).enumerate() {
        if dtype == Dtype::F32 && !precision.is_exact() {
            rounded.clear();
            let floats = expected.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
            rounded.extend(floats.flat_map(|value| precision.round(value).to_le_bytes()));
            expected = &rounded;
        }
        if expected == actual {
            continue;
        }
        if dtype == Dtype::F32 {
            mismatch.grading.saw(actual.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
        }
        let pairs = expected.chunks_exact(dtype.bytes).zip(actual.chunks_exact(dtype.bytes));
        for (index, (expected, actual)) in (piece * PIECE / dtype.bytes..).zip(pairs) {
            let (expected, actual) = (dtype.read(expected), dtype.read(actual));
            if let Some(class) = expected.classify(actual, precision) {
                mismatch.add(class, index, [expected, actual], precision, origin);
            }
        }
    }
}

impl Mismatch {
    /// The gravest class, or `None` if nothing differs.
    pub fn class(&self) -> Option<Class> {
        self.counts.keys().next().copied()
    }

    /// The grade in the subject's arithmetic.
    pub fn grade(&self) -> Grade {
        self.grading.grade(self.arithmetic)
    }

    fn add(&mut self, class: Class, index: usize, [expected, actual]: [Number; 2], precision: Precision, from: Origin) {
        *self.counts.entry(class).or_default() += 1;
        if class == Class::Rounding {
            self.largest_ulps = self.largest_ulps.max(expected.ulps(actual, precision));
        }
        if self.examined[Grade::Wrong as usize] >= EXAMINED {
            return;
        }
        let (block_len, size) = from.ty.map_or((1, 0), |ty| (ty.block_len(), ty.standalone_bytes()));
        let (element, lane) = (from.first + index as u64, index % block_len);
        let bytes = from.blocks.get(index / block_len * size..).and_then(|rest| rest.get(..size));
        if let Some(((ty, block), right)) = from.ty.zip(bytes).zip(expected.float())
            && ty.decodes_to_f32()
            && self.examined.iter().sum::<u64>() < CHECKED
        {
            let described = f64::from(precision.round(ty.expression().value(block, lane)));
            self.is_misdescribed |= described.to_bits() != right.to_bits() && !(described.is_nan() && right.is_nan());
        }
        let grading = match (from.ty.zip(bytes), actual.float()) {
            _ if self.is_misdescribed => Grading::of(Grade::Wrong),
            _ if class == Class::SignOfZero => Grading::of(Grade::Close),
            (Some((ty, block)), Some(actual)) => Grading::of_value(ty, block, lane, actual),
            _ => Grading::of(Grade::Wrong),
        };
        self.grading.add(grading);
        self.overflows |= [expected, actual].map(|it| it.float().is_some_and(f64::is_finite)) == [true, false];
        if grading.grade(Arithmetic::F16) > Grade::Close && !self.is_beyond_overflow {
            let overflows = from.ty.zip(bytes).is_some_and(|(ty, block)| Lane::of(ty, block, lane).may_overflow_f16());
            self.is_beyond_overflow = !overflows || actual.float().is_some_and(f64::is_finite);
        }
        let severity = [grading.least(), grading.grade(Arithmetic::F32)];
        let examined = &mut self.examined[severity[0] as usize];
        *examined += 1;
        if *examined <= EXAMINED {
            let condition = from.ty.zip(bytes).map(|(ty, bytes)| condition(ty, bytes, lane)).unwrap_or_default();
            self.lanes.entry((severity, condition)).or_default().insert(lane);
        }
        if self.first.as_ref().is_none_or(|first| severity > first.severity) {
            let block = element / block_len as u64;
            let headers = from.ty.map_or(0, |ty| (element / from.columns.max(1) + 1) * ty.row_header_bytes() as u64);
            let file_offset = from.offset + headers + block * from.ty.map_or(0, TensorType::block_bytes) as u64;
            let block_bytes = bytes.unwrap_or_default().into();
            self.first =
                Some(Difference { class, element, block, lane, file_offset, expected, actual, block_bytes, severity });
        }
    }
}

fn condition(ty: TensorType, block: &[u8], lane: usize) -> Condition {
    let class_of = |field: &'static gguf_exact::Field| {
        let class = field.kind.float()?.class(field.get(block, ty.item_of(field, lane)));
        (class != FloatClass::Positive).then_some((field.name, class))
    };
    ty.fields().iter().filter_map(class_of).collect()
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let classes = self.counts.iter().map(|(class, count)| match class {
            Class::Rounding => format!("{count} {class}, up to {} ULP", self.largest_ulps),
            // Coarse arithmetic is thousands of f32's units off, and not wrong.
            Class::WrongValue if self.grade() < Grade::Wrong => format!("{count} by more than f32's rounding"),
            _ => format!("{count} {class}"),
        });
        write!(f, "{} of {} values differ ({})", self.counts.values().sum::<u64>(), self.values, classes.format("; "))?;
        self.first.iter().try_for_each(|first| write!(f, "\n{first}"))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { element, block, lane, file_offset, expected, actual, block_bytes, .. } = self;
        // A graph's node is in no file.
        match block_bytes.is_empty() {
            true => writeln!(f, "element {element}")?,
            false => writeln!(f, "element {element}: block {block} at byte {file_offset} of the file, lane {lane}")?,
        }
        write!(f, "  expected {expected}\n  actual   {actual}")
    }
}
