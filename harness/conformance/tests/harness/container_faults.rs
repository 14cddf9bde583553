//! Each kind of fault that readers have shipped, and the case that is named for it.

use std::path::Path;

use gguf_exact::{Gguf, Tensor, ValueType, dequantize_to_vec};
use ggufcheck_conformance::dump::{Contents, Entry, values_of};
use ggufcheck_conformance::{Dump, Suite};
use serde_json::{Value as Json, json};
use strum::VariantArray;

use crate::{Faulty, run};

/// Asserts that the fault fails `case`, and is subtle enough to pass `accept/plain`.
fn assert_caught(case: &str, fault: impl Fn(&Path, &mut Dump) + Send + Sync + 'static) {
    let report = run(Suite::of(Faulty(fault)), &[case, "accept/plain"]).unwrap();
    let fails = |case: &str| report.outcomes.iter().any(|it| it.case.starts_with(case) && it.status.is_bad());
    assert!(fails(case) && !fails("accept/plain") && !report.passed(), "{case}");
}

fn assert_misreading_caught(case: &str, fault: impl Fn(&Gguf, &mut Contents) + Send + Sync + 'static) {
    assert_caught(case, move |path, dump| {
        if let Dump::Accepted(contents) = dump {
            fault(&Gguf::open(path).unwrap(), contents);
        }
    });
}

fn assert_refusal_caught(case: &str, refuses: impl Fn(&Gguf) -> bool + Send + Sync + 'static) {
    assert_caught(case, move |path, dump| {
        if refuses(&Gguf::open(path).unwrap()) {
            *dump = Dump::rejected("it stumbled");
        }
    });
}

/// Only the values show the fault: the offsets in the dump stay right.
fn assert_wrong_offset_caught(case: &str, offset: fn(&Tensor) -> u64) {
    assert_misreading_caught(case, move |file, contents| {
        for (dump, tensor) in contents.tensors.iter_mut().zip(file.tensors()) {
            let from_there = file.bytes()[offset(&tensor) as usize..].iter().copied().chain(std::iter::repeat(0));
            let blocks: Vec<_> = from_there.take(tensor.n_bytes().unwrap() as usize).collect();
            dump.values = Some(values_of(dequantize_to_vec(tensor.ty().unwrap(), &blocks).unwrap()));
        }
    });
}

fn header_end(file: &Gguf) -> u64 {
    let last = file.tensors().last().unwrap();
    (last.name().as_ptr_range().end.addr() - file.bytes().as_ptr().addr() + 4 + 8 * last.ne().len() + 4 + 8) as u64
}

fn entries(contents: &mut Contents) -> impl Iterator<Item = &mut Entry> {
    contents.metadata.iter_mut().flatten()
}

fn bytewise(text: &[u8]) -> String {
    text.iter().map(|&byte| char::from(byte)).collect()
}

fn garble(value: &mut Json) {
    if let Json::String(text) = value {
        *text = bytewise(text.as_bytes());
    }
}

#[test]
fn a_type_is_taken_for_another() {
    assert_misreading_caught("values/q8_1", |_, contents| {
        contents.tensors.iter_mut().for_each(|tensor| tensor.ty = tensor.ty.replace("Q8_1", "Q8_0"));
    });
}

#[test]
fn the_alignment_key_is_ignored() {
    for alignment in [8, 16, 64, 4096] {
        assert_wrong_offset_caught(&format!("accept/alignment-{alignment}"), |tensor| {
            tensor.offset() - tensor.file().data_offset() + header_end(tensor.file()).next_multiple_of(32)
        });
    }
}

#[test]
fn a_header_that_needs_no_padding_gets_some() {
    assert_wrong_offset_caught("accept/header-needs-no-padding", |tensor| {
        tensor.offset() - tensor.file().data_offset() + (header_end(tensor.file()) / 32 + 1) * 32
    });
}

#[test]
fn offsets_are_held_in_32_bits() {
    assert_wrong_offset_caught("accept/beyond-4-gib", |tensor| (tensor.offset() as u32).into());
}

#[test]
fn counts_are_held_in_32_bits() {
    assert_caught("reject/tensor-count-wraps", |path, dump| {
        let mut bytes = std::fs::read(path).unwrap();
        bytes[12..16].fill(0);
        if let Dump::Rejected { .. } = dump {
            *dump = Dump::Accepted(Contents::of(&Gguf::from_bytes(bytes).unwrap()));
        }
    });
}

#[test]
fn versions_are_misread_or_refused() {
    assert_refusal_caught("accept/version-2", |file| file.encoding().version == 2);
    assert_misreading_caught("disputed/version-1", |file, contents| {
        if file.encoding().version == 1 {
            // With the wider counts, what is read is no longer the file's.
            contents.metadata = Some(Vec::new());
        }
    });
}

#[test]
fn byte_order_is_found_but_not_applied() {
    for case in ["disputed/big-endian-numbers", "disputed/big-endian-blocks"] {
        assert_wrong_offset_caught(case, |tensor| tensor.offset());
    }
}

#[test]
fn array_items_are_skipped_at_the_wrong_width() {
    for &ty in ValueType::VARIANTS.iter().filter(|&&ty| ty != ValueType::Array) {
        // A reader that steps over one byte too many for each item meets the rest of the header that much later.
        assert_caught(&format!("accept/array-{ty}"), move |path, dump| {
            let file = Gguf::open(path).unwrap();
            let arrays = file.metadata().map(|(_, value)| value.as_array().filter(|array| array.item_type() == ty));
            let Some((array, (next, _))) = arrays.zip(file.metadata().skip(1)).find_map(|(it, next)| Some((it?, next)))
            else {
                return;
            };
            let (mut bytes, end) = (file.bytes().to_vec(), next.as_ptr().addr() - file.bytes().as_ptr().addr() - 8);
            bytes.drain(end..end + array.len());
            *dump =
                Gguf::from_bytes(bytes).map_or_else(Dump::rejected, |misread| Dump::Accepted(Contents::of(&misread)));
        });
    }
}

#[test]
fn nested_or_empty_arrays_lose_their_form() {
    assert_misreading_caught("disputed/array-nested", |_, contents| {
        for items in entries(contents).filter_map(|entry| entry.value.as_array_mut()) {
            *items = items.iter().flat_map(|inner| inner.as_array().unwrap()[1..].to_vec()).collect();
        }
    });
    assert_misreading_caught("accept/array-empty", |_, contents| {
        entries(contents).filter(|entry| entry.value == json!([])).for_each(|it| it.item_type = Some("f32".into()));
    });
}

#[test]
fn text_is_decoded_a_byte_at_a_time() {
    assert_misreading_caught("accept/text-multi-byte", |_, contents| {
        entries(contents).for_each(|entry| garble(&mut entry.value));
    });
    assert_misreading_caught("accept/text-multi-byte-items", |_, contents| {
        entries(contents).filter_map(|entry| entry.value.as_array_mut()).flatten().for_each(garble);
    });
    assert_misreading_caught("accept/text-multi-byte-name", |_, contents| {
        contents.tensors.iter_mut().for_each(|tensor| tensor.name.0 = bytewise(&tensor.name.0).into());
    });
}

#[test]
fn shapes_and_names_are_cut_or_turned() {
    assert_refusal_caught("accept/shape-zero", |file| file.tensors().any(|tensor| tensor.n_values() == 0));
    assert_misreading_caught("disputed/shape-5-dimensions", |_, contents| {
        contents.tensors.iter_mut().for_each(|tensor| tensor.ne.truncate(4));
    });
    assert_misreading_caught("disputed/name-64-bytes", |_, contents| {
        contents.tensors.iter_mut().for_each(|tensor| tensor.name.0.truncate(63));
    });
    assert_misreading_caught("accept/shape-not-square", |_, contents| {
        contents.tensors.iter_mut().filter(|tensor| tensor.name.0 != "after").for_each(|tensor| tensor.ne.reverse());
    });
}

#[test]
fn a_string_across_two_chunks_is_cut() {
    const CHUNK: usize = 2_000_000;
    assert_misreading_caught("accept/header-of-megabytes", |file, contents| {
        let Some(boundary) = file.bytes().get(CHUNK).map(std::ptr::from_ref) else { return };
        let tokens = file.get("tokenizer.ggml.tokens").and_then(|value| value.as_array()).unwrap();
        let across = tokens.iter().position(|token| token.as_string().unwrap().as_ptr_range().end > boundary).unwrap();
        entries(contents).filter_map(|entry| entry.value.as_array_mut()).for_each(|items| items[across] = json!(""));
    });
}

#[test]
fn only_one_shard_is_loaded() {
    assert_misreading_caught("accept/split", |_, contents| {
        contents.model_tensors = Some(contents.tensors.iter().map(|tensor| tensor.name.clone()).collect());
    });
}

#[test]
fn truncation_goes_unnoticed() {
    assert_caught("reject/ends-one-byte-short", |path, dump| {
        let file = Gguf::from_bytes([std::fs::read(path).unwrap(), vec![0]].concat()).unwrap();
        let mut contents = Contents::of(&file);
        contents.tensors[0].values = Some(values_of(file.tensor_at(0).unwrap().to_vec().unwrap()));
        *dump = Dump::Accepted(contents);
    });
}
