//! Files that every reader must refuse.

use super::*;
use crate::{Opening, Tier};

const HUGE: u64 = 1 << 40;

fn reject(name: &str, cause: &'static str, why: &str, bytes: Vec<u8>) -> Case {
    Case {
        tier: Tier::MustReject,
        realistic: false,
        opening: Opening::Refuses(cause),
        ..Case::new(format!("reject/{name}"), why, small(bytes))
    }
}

pub fn cases() -> Vec<Case> {
    [preamble(), metadata(), table(), truncated()].into_iter().flatten().collect()
}

fn preamble() -> Vec<Case> {
    let with = |offset, bytes: &[u8]| patched(file(|w| w), offset, bytes);
    vec![
        reject("magic-wrong", "not-gguf", "All four bytes of the magic count.", with(0, b"GGUG")),
        reject("magic-reversed", "not-gguf", "The magic is the same in either byte order.", with(0, b"FUGG")),
        reject("version-0", "unknown-version", "There never was a version 0.", with(4, &[0])),
        reject("version-4", "unknown-version", "A later version may have another layout.", with(4, &[4])),
        reject(
            "tensor-count-huge",
            "count-too-large",
            "A count must not be trusted with memory.",
            with(8, &HUGE.to_le_bytes()),
        ),
        reject("tensor-count-wraps", "count-too-large", "Cut to 32 bits, this count would be right.", with(12, &[1])),
        reject(
            "key-count-huge",
            "count-too-large",
            "A count must not be trusted with memory.",
            with(16, &HUGE.to_le_bytes()),
        ),
        reject("key-count-negative", "count-too-large", "Read as signed, this count is -1.", with(16, &[0xFF; 8])),
        reject(
            "key-length-huge",
            "truncated-header",
            "A length must not be trusted with memory.",
            with(PREAMBLE, &HUGE.to_le_bytes()),
        ),
    ]
}

fn metadata() -> Vec<Case> {
    let raw = |ty: u32, parts: &[&[u8]]| file(|w| w.raw_key("test.bad", ty, &parts.concat()));
    let array =
        |item_type: u32, count: u64| raw(ValueType::Array as u32, &[&item_type.to_le_bytes(), &count.to_le_bytes()]);
    let string = |length: u64| raw(ValueType::String as u32, &[&length.to_le_bytes()]);
    let aligned = |value| file(|w| w.key(ALIGNMENT, value));
    vec![
        reject(
            "value-type-13",
            "unknown-value-type",
            "The first id past the 13 types: its size is unknown.",
            raw(13, &[&[0; 8]]),
        ),
        reject("item-type-13", "unknown-value-type", "Items of an unknown type cannot be stepped over.", array(13, 1)),
        reject("string-length-huge", "truncated-header", "A length must not be trusted with memory.", string(HUGE)),
        reject(
            "string-length-wraps",
            "truncated-header",
            "Added to the position, this length wraps.",
            string(u64::MAX - 7),
        ),
        reject(
            "array-count-huge",
            "count-too-large",
            "A count must not be trusted with memory.",
            array(ValueType::String as u32, HUGE),
        ),
        reject(
            "array-size-wraps",
            "count-too-large",
            "Times the item's size, this count wraps to 0.",
            array(ValueType::U64 as u32, 1 << 61),
        ),
        reject(
            "duplicate-key",
            "duplicate-key",
            "Readers would differ on which value wins.",
            file(|w| w.key("test.after", Value::U32(1))),
        ),
        reject("alignment-0", "alignment-value", "Padding to 0 divides by it.", aligned(Value::U32(0))),
        reject("alignment-u64", "alignment-type", "The alignment is a u32.", aligned(Value::U64(32))),
        reject("alignment-string", "alignment-type", "The alignment is a u32.", aligned("32".into())),
    ]
}

fn table() -> Vec<Case> {
    let entry = |ty: TensorType, ne: &[u64], bytes| file(|w| w.raw_tensor("bad", ty.id(), ne, None, vec![0; bytes]));
    let dimensions = |count: u32| {
        let bytes = file(|w| w);
        let offset = behind(&bytes, "\0after");
        patched(bytes, offset, &count.to_le_bytes())
    };
    let (f32, q4_0, q4_k) = (TensorType::F32, TensorType::Q4_0, TensorType::Q4_K);
    let wrapping = bare(|w| w.placed("first", 0).raw_tensor("second", f32.id(), &[8], Some(u64::MAX - 31), Vec::new()));
    vec![
        reject(
            "duplicate-tensor",
            "duplicate-tensor",
            "Readers would differ on which tensor wins.",
            file(|w| w.f32("after", &[2])),
        ),
        reject(
            "dimension-count-huge",
            "too-many-dimensions",
            "A count must not be trusted with memory.",
            dimensions(u32::MAX),
        ),
        reject(
            "dimension-negative",
            "size-overflow",
            "Read as signed, this length is -1.",
            entry(f32, &[u64::MAX], 32),
        ),
        reject(
            "value-count-wraps",
            "size-overflow",
            "The product of the dimensions wraps to 0.",
            entry(f32, &[1 << 32, 1 << 32], 0),
        ),
        reject(
            "byte-size-wraps",
            "size-overflow",
            "Four times the count of values wraps to 0.",
            entry(f32, &[1 << 62], 0),
        ),
        reject(
            "byte-size-wraps-in-blocks",
            "truncated-data",
            "The row length times a block's bytes wraps to 0.",
            bare(|w| w.raw_tensor("bad", q4_k.id(), &[1 << 60], None, Vec::new())),
        ),
        Case {
            fault_is_in_data: true,
            ..reject(
                "offset-wraps",
                "offset-overflow",
                "Added to the data offset, this one wraps into the header.",
                wrapping,
            )
        },
        reject("row-not-whole-blocks", "partial-block", "A block cannot be cut.", entry(q4_0, &[33], 36)),
        reject(
            "blocks-across-rows",
            "partial-block",
            "The tensor is whole blocks, but its rows are not.",
            entry(q4_0, &[16, 2], 18),
        ),
    ]
}

fn truncated() -> Vec<Case> {
    let start = |length: usize| file(|w| w)[..length].to_vec();
    let plain = |marker, extra| cut_behind(file(|w| w), marker, extra);
    let last_key = |value, extra: usize| cut_behind(bare(|w| w.key("test.last", value)), "test.last", 4 + extra);
    let strings = ["first string", "second string"].map(Value::from);
    let in_header = |name: &str, cause, place: &str, bytes| {
        reject(&format!("ends-{name}"), cause, &format!("The file ends {place}."), bytes)
    };
    let in_data = |name, why, bytes| Case { fault_is_in_data: true, ..reject(name, "truncated-data", why, bytes) };
    let unpadded = || bare(|w| w.f32("only", &[16]));
    let (header, count) = ("truncated-header", "count-too-large");
    vec![
        in_header("at-once", header, "before its first byte", start(0)),
        in_header("in-magic", header, "inside the magic", start(3)),
        in_header("in-version", header, "inside the version", start(6)),
        in_header("in-counts", header, "inside the counts", start(PREAMBLE - 1)),
        in_header("after-counts", count, "before its first key", start(PREAMBLE)),
        in_header("in-key", header, "inside a key", plain("test.af", 0)),
        in_header("in-value-type", header, "inside a value's type", plain("test.after", 2)),
        in_header("in-last-number", header, "inside a number, with nothing to follow", last_key(Value::U64(1), 7)),
        in_header(
            "in-last-string",
            header,
            "inside a string, with nothing to follow",
            last_key("some text".into(), 8 + 8),
        ),
        in_header(
            "in-last-array",
            header,
            "inside an array, with nothing to follow",
            last_key(Value::Array(Array::new(ValueType::String, &strings)), 52),
        ),
        in_header("in-tensor-name", header, "inside a tensor's name", plain("\0aft", 0)),
        in_header("in-dimensions", header, "inside a tensor's dimensions", plain("\0after", 4 + 15)),
        in_header("in-tensor-offset", header, "inside a tensor's offset", plain("\0after", 31)),
        in_data("ends-before-data", "The header is whole, and none of the data is there.", cut_short(unpadded(), 64)),
        in_data("ends-in-data", "Half of the last tensor is there.", cut_short(unpadded(), 32)),
        in_data("ends-one-byte-short", "The last byte of the last value is missing.", cut_short(unpadded(), 1)),
    ]
}
