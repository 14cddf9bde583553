//! Comparing the values of one tensor, and keeping what a diagnosis needs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use gguf_exact::{FloatClass, TensorType};
use itertools::Itertools;
use serde::Serialize;

use super::{Class, Layout, Number};
use crate::dump::Precision;

/// Bytes that are compared at a time. Only a piece that differs is looked at value by value.
const PIECE: usize = 4096;
/// Differences of a class whose blocks are examined. More would add nothing to the pattern.
const EXAMINED: u64 = 1 << 18;

/// Where some values come from.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The tensor's type, if we have it.
    pub ty: Option<TensorType>,
    /// The index of the first value in its tensor, which is the start of a block.
    pub first: u64,
    /// The little-endian blocks from that value on. Without them, a mismatch says less.
    pub blocks: &'a [u8],
    /// Where the tensor's data starts in its file.
    pub offset: u64,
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
    /// The first difference of the gravest class.
    pub first: Option<Difference>,
    /// The largest distance among differences of rounding.
    pub largest_ulps: u64,
    /// The lanes that differ, by class and condition.
    #[serde(skip)]
    pub lanes: BTreeMap<(Class, Condition), BTreeSet<usize>>,
    /// Whether the tensor's first block differs.
    #[serde(skip)]
    pub in_first_block: bool,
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
}

/// Compares values of the same length, and adds what it finds to `mismatch`.
///
/// `expected` is first rounded to `precision`; that is no tolerance, since the result must again be equal.
pub fn compare_values(expected: &[u8], actual: &[u8], precision: Precision, place: Place, mismatch: &mut Mismatch) {
    assert_eq!(expected.len(), actual.len());
    let layout = Layout::of(place.ty);
    mismatch.values += (expected.len() / layout.bytes) as u64;
    let mut rounded = Vec::new();
    for (piece, (mut expected, actual)) in expected.chunks(PIECE).zip(actual.chunks(PIECE)).enumerate() {
        if layout == Layout::F32 && !precision.is_exact() {
            rounded.clear();
            let floats = expected.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
            rounded.extend(floats.flat_map(|value| precision.round(value).to_le_bytes()));
            expected = &rounded;
        }
        if expected == actual {
            continue;
        }
        let pairs = expected.chunks_exact(layout.bytes).zip(actual.chunks_exact(layout.bytes));
        for (index, (expected, actual)) in (piece * PIECE / layout.bytes..).zip(pairs) {
            let (expected, actual) = (layout.read(expected), layout.read(actual));
            if let Some(class) = expected.classify(actual, precision) {
                mismatch.add(class, index, [expected, actual], precision, place);
            }
        }
    }
}

impl Mismatch {
    /// The gravest class, or `None` if nothing differs.
    pub fn class(&self) -> Option<Class> {
        self.counts.keys().next().copied()
    }

    fn add(&mut self, class: Class, index: usize, [expected, actual]: [Number; 2], precision: Precision, place: Place) {
        let count = self.counts.entry(class).or_default();
        *count += 1;
        if *count > EXAMINED {
            return;
        }
        if class == Class::Rounding {
            self.largest_ulps = self.largest_ulps.max(expected.ulps(actual, precision));
        }
        let (block_len, block_bytes) = place.ty.map_or((1, 0), |ty| (ty.block_len(), ty.block_bytes()));
        let (element, lane) = (place.first + index as u64, index % block_len);
        let block = element / block_len as u64;
        let bytes = place.blocks.get(index / block_len * block_bytes..).and_then(|rest| rest.get(..block_bytes));
        let condition = place.ty.zip(bytes).map(|(ty, bytes)| condition(ty, bytes, lane)).unwrap_or_default();
        self.lanes.entry((class, condition)).or_default().insert(lane);
        self.in_first_block |= block == 0;
        if self.first.as_ref().is_none_or(|first| class < first.class) {
            let (file_offset, block_bytes) =
                (place.offset + block * block_bytes as u64, bytes.unwrap_or_default().into());
            self.first = Some(Difference { class, element, block, lane, file_offset, expected, actual, block_bytes });
        }
    }
}

fn condition(ty: TensorType, block: &[u8], lane: usize) -> Condition {
    let class_of = |field: &'static gguf_exact::Field| {
        let class = field.kind.float()?.class(field.get(block, lane * field.count / ty.block_len()));
        (class != FloatClass::Positive).then_some((field.name, class))
    };
    ty.fields().iter().filter_map(class_of).collect()
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let classes = self.counts.iter().map(|(class, count)| match class {
            Class::Rounding => format!("{count} {class}, up to {} ULP", self.largest_ulps),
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
