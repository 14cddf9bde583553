//! Each kind of fault that dequantizers have shipped, put into every format where it can occur.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use gguf_exact::{Field, FloatClass, Kind, TensorType, bf16, dequantize_to_vec, f16};
use ggufcheck_conformance::compare::Layout;
use ggufcheck_conformance::{Dequantizer, Suite};
use ggufcheck_corpus::Random;
use ggufcheck_corpus::values::fill;

use crate::run;

fn decode(ty: TensorType, blocks: &[u8]) -> Vec<f32> {
    dequantize_to_vec(ty, blocks).unwrap()
}

fn differ(one: &[f32], other: &[f32]) -> bool {
    Layout::F32.canonical(bytemuck::cast_slice(one)) != Layout::F32.canonical(bytemuck::cast_slice(other))
}

/// Asserts that the corpus fails a faulty dequantizer on each type that `applies` picks.
fn assert_caught(
    applies: impl Fn(TensorType) -> bool,
    faulty: impl Fn(TensorType, &[u8]) -> Vec<f32> + Send + Sync + 'static,
) {
    let types: Vec<_> = TensorType::ALL.iter().copied().filter(|&ty| ty.decodes_to_f32() && applies(ty)).collect();
    assert!(!types.is_empty(), "the fault can occur nowhere");
    // For speed, each type gives only the first tensor that the fault changes.
    let given = Arc::new(Mutex::new(HashSet::new()));
    let subject = Dequantizer::new("faulty", move |ty, blocks| {
        let is_first = !given.lock().unwrap().contains(&ty);
        let values = is_first.then(|| faulty(ty, blocks)).filter(|values| differ(values, &decode(ty, blocks)))?;
        given.lock().unwrap().insert(ty).then_some(values)
    });
    let suite = Suite::of(subject).with_cases(|case| case.ty.is_some_and(|ty| types.contains(&ty)));
    let report = run(suite, &["values/"]).unwrap();
    for ty in types {
        let fails = report.outcomes.iter().any(|outcome| outcome.ty == Some(ty) && outcome.status.mismatch().is_some());
        assert!(fails, "the corpus misses the fault in {ty}");
    }
}

/// A fault in how the fields that `picks` chooses are read: `misread` gives an item from the block.
fn assert_misreading_caught(picks: fn(&Field) -> bool, misread: fn(&Field, &[u8], usize) -> u64) {
    // One field at a time, so that catching one does not hide missing another.
    let nth = move |ty: TensorType, n| ty.fields().iter().filter(|field| picks(field)).nth(n);
    let anywhere = |n| TensorType::ALL.iter().any(|&ty| ty.decodes_to_f32() && nth(ty, n).is_some());
    for n in (0..).take_while(|&n| n == 0 || anywhere(n)) {
        assert_caught(
            |ty| nth(ty, n).is_some(),
            move |ty, blocks| decode(ty, &rewritten(ty, blocks, nth(ty, n).unwrap(), misread)),
        );
    }
}

fn rewritten(ty: TensorType, blocks: &[u8], field: &Field, item: impl Fn(&Field, &[u8], usize) -> u64) -> Vec<u8> {
    let mut changed = blocks.to_vec();
    for (to, from) in changed.chunks_mut(ty.block_bytes()).zip(blocks.chunks(ty.block_bytes())) {
        fill(field, to, |index| item(field, from, index));
    }
    changed
}

fn is_code(field: &Field) -> bool {
    matches!(field.kind, Kind::Code | Kind::Trits | Kind::Index)
}

fn is_sub(field: &Field) -> bool {
    matches!(field.kind, Kind::SubScale | Kind::SubMin)
}

fn is_f16(field: &Field) -> bool {
    field.kind.float().is_some_and(|float| float.name == "f16")
}

fn top_bit(field: &Field) -> u64 {
    1 << (field.bits() - 1)
}

#[test]
fn codes_taken_as_neighbours() {
    assert_misreading_caught(is_code, |field, block, item| field.get(block, item / 2 + item % 2 * field.count / 2));
}

#[test]
fn codes_taken_from_the_wrong_half() {
    assert_misreading_caught(is_code, |field, block, item| field.get(block, (item + field.count / 2) % field.count));
}

#[test]
fn the_last_sub_scale_or_min_loses_its_top_bit() {
    assert_misreading_caught(is_sub, |field, block, item| {
        field.get(block, item) & !(if item == field.count - 1 { top_bit(field) } else { 0 })
    });
}

#[test]
fn odd_sub_blocks_reuse_the_scale_or_min_before() {
    assert_misreading_caught(is_sub, |field, block, item| field.get(block, item & !1));
}

#[test]
fn high_bits_come_from_the_wrong_plane() {
    assert_misreading_caught(
        |field| field.pieces().count() == 2,
        |field, block, item| {
            let other = field.get(block, (item + field.count / 8) % field.count);
            (field.get(block, item) & !top_bit(field)) | (other & top_bit(field))
        },
    );
}

#[test]
fn a_clear_high_bit_adds_a_wrong_constant() {
    assert_misreading_caught(
        |field| field.pieces().count() == 2,
        |field, block, item| field.get(block, item) + u64::from(field.get(block, item) & top_bit(field) == 0),
    );
}

#[test]
fn a_field_is_read_two_bytes_early() {
    assert_misreading_caught(
        |field| !matches!(field.kind, Kind::Unused) && field.bytes().start >= 2,
        |field, block, item| field.get(&[&[0, 0], block].concat(), item),
    );
}

#[test]
fn only_the_first_block_is_decoded() {
    assert_caught(
        |_| true,
        |ty, blocks| decode(ty, &blocks[..ty.block_bytes()].repeat(blocks.len() / ty.block_bytes())),
    );
}

#[test]
fn every_block_is_written_to_the_same_place() {
    assert_caught(
        |_| true,
        |ty, blocks| {
            let mut values = decode(ty, &blocks[blocks.len() - ty.block_bytes()..]);
            values.resize(blocks.len() / ty.block_bytes() * ty.block_len(), 0.0);
            values
        },
    );
}

#[test]
fn the_last_of_an_odd_count_of_blocks_is_left_out() {
    assert_caught(
        |_| true,
        |ty, blocks| {
            let mut values = decode(ty, blocks);
            let paired = values.len() / (2 * ty.block_len()) * 2 * ty.block_len();
            values[paired..].fill(0.0);
            values
        },
    );
}

#[test]
fn an_f16_is_read_as_bfloat16() {
    assert_misreading_caught(is_f16, |field, block, item| {
        f16::from_f32(bf16::from_bits(field.get(block, item) as u16).to_f32()).to_bits().into()
    });
}

#[test]
fn a_subnormal_is_flushed_to_zero() {
    assert_misreading_caught(
        |field| field.kind.float().is_some_and(|float| float.mantissa_bits > 0),
        |field, block, item| match field.get(block, item) {
            bits if field.kind.float().unwrap().class(bits) == FloatClass::Subnormal => bits & top_bit(field),
            bits => bits,
        },
    );
}

#[test]
fn the_sign_of_a_float_is_dropped() {
    assert_misreading_caught(
        |field| field.kind.float().is_some_and(|float| float.signed),
        |field, block, item| field.get(block, item) & !top_bit(field),
    );
}

#[test]
fn one_codebook_entry_or_sign_pattern_is_wrong_in_one_place() {
    assert_misreading_caught(
        |field| matches!(field.kind, Kind::Index | Kind::Signs | Kind::Code),
        |field, block, item| match field.get(block, item) {
            entry if item == field.count / 3 && entry == top_bit(field) * 2 / 3 => entry ^ 1,
            entry => entry,
        },
    );
}

#[test]
fn signed_bytes_are_read_as_unsigned() {
    let signed =
        |ty: TensorType| ty.fields().iter().find(|field| ty.formula().contains(&format!("i8({})", field.name)));
    assert_caught(
        |ty| signed(ty).is_some(),
        move |ty, blocks| {
            // The top bit is worth -128, and is taken for +128.
            let top = rewritten(ty, blocks, signed(ty).unwrap(), |field, block, item| field.get(block, item) & 0x80);
            decode(ty, blocks).iter().zip(decode(ty, &top)).map(|(value, top)| value - 2.0 * top).collect()
        },
    );
}

#[test]
fn blocks_are_taken_for_four_bytes_longer() {
    assert_caught(
        |_| true,
        |ty, blocks| {
            let strided = blocks.chunks(ty.block_bytes() + 4).flat_map(|block| block.iter().take(ty.block_bytes()));
            let mut blocks_read: Vec<u8> = strided.copied().collect();
            blocks_read.resize(blocks.len(), 0);
            decode(ty, &blocks_read)
        },
    );
}

#[test]
fn arithmetic_is_reordered() {
    // `(q - 8) * d` as `q * d - 8 * d`: the value for code 0 is taken out and put back.
    fn reordered(ty: TensorType, blocks: &[u8]) -> Vec<f32> {
        let Some(codes) = ty.fields().iter().find(|field| is_code(field)) else { return decode(ty, blocks) };
        let offsets = decode(ty, &rewritten(ty, blocks, codes, |_, _, _| 0));
        let again = |(&value, offset): (&f32, f32)| if value.is_finite() { (value - offset) + offset } else { value };
        decode(ty, blocks).iter().zip(offsets).map(again).collect()
    }
    let changes_bits = |ty: TensorType| {
        let blocks = Random::named("not in the corpus").bytes(256 * ty.block_bytes());
        differ(&reordered(ty, &blocks), &decode(ty, &blocks))
    };
    assert!(changes_bits(TensorType::Q4_0));
    assert_caught(changes_bits, reordered);
}
