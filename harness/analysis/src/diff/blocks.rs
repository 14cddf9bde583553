//! Where two tensors of one type differ, field by field.

use std::ops::Range;

use gguf_exact::Field;
use serde::Serialize;

use crate::source::Source;

const LISTED_BLOCKS: usize = 3;
const LISTED_ITEMS: usize = 4;

/// A block whose bytes differ.
#[derive(Debug, Serialize)]
pub struct BlockDiff {
    /// Its index in the tensor. In a plain type each value is a block.
    pub block: u64,
    /// Where it starts in A's file.
    pub offset_a: u64,
    /// Where it starts in B's file.
    pub offset_b: u64,
    /// Every field of the type.
    pub fields: Vec<FieldDiff>,
}

/// One field of a block on both sides.
#[derive(Debug, Serialize)]
pub struct FieldDiff {
    /// The name that the type's formula uses.
    pub name: &'static str,
    /// How many items the field has.
    pub count: usize,
    /// How many of them differ.
    pub differing: usize,
    /// The first that differ, or else the item of a field that has only one.
    pub items: Vec<ItemDiff>,
}

/// One item of a field, decoded.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct ItemDiff {
    pub index: usize,
    pub a: String,
    pub b: String,
}

/// The first blocks of a range whose bytes differ; none if the types do.
pub(super) fn first_differing(a: &Source, b: &Source, values: Range<u64>) -> Vec<u64> {
    if a.ty != b.ty {
        return Vec::new();
    }
    let (first, size) = (a.block_of(values.start), a.ty.standalone_bytes());
    let (a, b) = (a.blocks(values.clone()), b.blocks(values));
    if a == b {
        return Vec::new();
    }
    let pairs = (first..).zip(a.chunks(size).zip(b.chunks(size)));
    pairs.filter(|(_, (a, b))| a != b).map(|(block, _)| block).take(LISTED_BLOCKS).collect()
}

pub(super) fn merge(first: Vec<u64>, later: Vec<u64>) -> Vec<u64> {
    first.into_iter().chain(later).take(LISTED_BLOCKS).collect()
}

impl BlockDiff {
    pub(super) fn of(a: &Source, b: &Source, block: u64) -> Self {
        let (bytes_a, bytes_b) = (a.block(block), b.block(block));
        let fields = a.ty.fields().iter().map(|field| FieldDiff::of(field, &bytes_a, &bytes_b)).collect();
        Self { block, offset_a: a.offset_of(block), offset_b: b.offset_of(block), fields }
    }
}

impl FieldDiff {
    fn of(field: &Field, a: &[u8], b: &[u8]) -> Self {
        let differing: Vec<_> = (0..field.count).filter(|&item| field.get(a, item) != field.get(b, item)).collect();
        let listed = if field.count == 1 { &[0] } else { &differing[..] }.iter().take(LISTED_ITEMS);
        let items = listed.map(|&index| ItemDiff { index, a: field.show(a, index), b: field.show(b, index) });
        Self { name: field.name, count: field.count, differing: differing.len(), items: items.collect() }
    }
}
