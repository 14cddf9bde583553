//! Files that every reader must accept.

use std::io::Write;

use gguf_exact::WarningKind::UnalignedData;
use gguf_exact::{Gguf, Model, Writer};

use super::*;
use crate::Opening::Opens;

const SHARDS: &[&str] = &["accept/split-00001-of-00003", "accept/split-00002-of-00003", "accept/split-00003-of-00003"];
const MULTI_BYTE: &str = "na\u{EF}ve \u{2581}\u{65E5}\u{672C}\u{8A9E} \u{1F999}";

/// The peculiarities that are valid, but that converters do not write.
const NOT_IN_REAL_MODELS: [&str; 20] = [
    "everything",
    "written-anew",
    "written-edited",
    "no-keys",
    "nothing",
    "trailing-bytes",
    "value-i8",
    "value-i16",
    "value-f64",
    "array-i8",
    "array-i16",
    "array-u16",
    "array-i64",
    "array-f64",
    "text-multi-byte-name",
    "text-markup",
    "names-alike",
    "shape-none",
    "shape-zero",
    "shape-zero-rows",
];

fn accept(name: &str, why: &str, bytes: Vec<u8>) -> Case {
    Case { realistic: !NOT_IN_REAL_MODELS.contains(&name), ..Case::new(format!("accept/{name}"), why, small(bytes)) }
}

pub fn cases() -> Vec<Case> {
    [whole_files(), metadata(), text(), shapes(), offsets(), shards(), written()].into_iter().flatten().collect()
}

fn whole_files() -> Vec<Case> {
    let only_a_key = || bare(|w| w.key("general.architecture", "ggufcheck".into()));
    vec![
        accept("plain", "Two keys and one tensor: if this fails, start here.", file(|w| w)),
        accept("everything", "A value and an array of each type, together.", file(a_bit_of_everything)),
        accept(
            "version-2",
            "Version 2 has the layout of version 3.",
            encoded(version(2), a_bit_of_everything).to_bytes(),
        ),
        accept("no-keys", "The tensor table follows the counts at once.", bare(|w| w.f32("only", &[4]))),
        accept("no-tensors", "Metadata alone, padded as the spec says.", only_a_key()),
        accept(
            "no-tensors-unpadded",
            "Real vocabulary files end with their last value.",
            cut_behind(only_a_key(), "ggufcheck", 0),
        ),
        accept("nothing", "No keys and no tensors: the shortest file.", bare(|w| w)[..PREAMBLE].to_vec()),
        accept(
            "trailing-bytes",
            "Bytes behind the last tensor belong to nothing.",
            [file(|w| w), vec![0xAB; 45]].concat(),
        ),
        Case::new(
            "accept/header-of-megabytes",
            "A reader that fetches chunks must carry strings across them.",
            Source::Big(Box::new(|| {
                let tokens: Vec<_> =
                    (0..6000).map(|index| format!("{index} {}", MULTI_BYTE.repeat(index % 80))).collect();
                let tokens: Vec<_> = tokens.iter().map(|token| token.as_str().into()).collect();
                file(|w| w.array("tokenizer.ggml.tokens", ValueType::String, &tokens))
            })),
        ),
        Case::new(
            "accept/many-tensors",
            "More tensors and keys than a fixed table or a byte can count.",
            Source::Big(Box::new(|| {
                file(|w| {
                    (0..260).fold(w, |w, index| {
                        w.key(format!("test.k{index}"), Value::U16(index)).f32(format!("t{index}"), &[1])
                    })
                })
            })),
        ),
    ]
}

fn metadata() -> Vec<Case> {
    let mut cases = Vec::new();
    for values in samples() {
        let ty = values[0].ty();
        let each = file(|w| (0..).zip(&values).fold(w, |w, (index, &value)| w.key(format!("test.v{index}"), value)));
        cases.push(accept(&format!("value-{ty}"), &format!("The edges of {ty}, each followed by another key."), each));
        let why = format!("Items of {ty} must be stepped over at their own width.");
        cases.push(accept(&format!("array-{ty}"), &why, file(|w| w.array("test.array", ty, &values))));
    }
    let empty = file(|w| w.array("test.numbers", ValueType::F32, &[]).array("test.strings", ValueType::String, &[]));
    cases.push(accept("array-empty", "An empty array still has an item type.", empty));
    let counts: Vec<_> = (0..66_000).map(|index| Value::U8(index as u8)).collect();
    let long = Source::Big(Box::new(move || file(|w| w.array("test.array", ValueType::U8, &counts))));
    cases.push(Case::new("accept/array-long", "More items than 16 bits can count.", long));
    cases
}

fn text() -> Vec<Case> {
    let value = |text: &str| file(|w| w.key("test.text", text.into()));
    let items = MULTI_BYTE.split(' ').map(Value::from).collect::<Vec<_>>();
    vec![
        accept("text-multi-byte", "Lengths count bytes, and characters take up to four.", value(MULTI_BYTE)),
        accept(
            "text-multi-byte-items",
            "Tokens are rarely ASCII.",
            file(|w| w.array("test.tokens", ValueType::String, &items)),
        ),
        accept("text-multi-byte-name", "Tensor names are UTF-8 too.", file(|w| w.f32(MULTI_BYTE, &[3]))),
        accept("text-leading-bom", "U+FEFF is a real token, and decoders like to drop it.", value("\u{FEFF}token")),
        accept("text-white-space", "Chat templates depend on every space and line end.", value(" \t one\r\ntwo\n ")),
        accept(
            "text-markup",
            "Text must stay text in a terminal, a page or JSON.",
            file(|w| {
                w.key("test.text", "\u{1B}[31m<script>alert(\"&\")</script>\\".into()).f32("<b>\"&\u{1B}[2J</b>", &[3])
            }),
        ),
        accept("name-63-bytes", "The longest tensor name that ggml can hold.", file(|w| w.f32("n".repeat(63), &[3]))),
        accept(
            "names-alike",
            "Names differ if any byte does.",
            file(|w| w.f32("a", &[2]).f32("A", &[3]).f32("a.", &[4])),
        ),
    ]
}

fn shapes() -> Vec<Case> {
    let shape = |ne: &[u64]| file(|w| w.f32("shaped", ne));
    vec![
        accept("shape-none", "No dimensions make one value.", shape(&[])),
        accept("shape-zero", "A tensor with no values takes no bytes.", shape(&[0])),
        accept("shape-zero-rows", "An outer dimension can be zero too.", shape(&[4, 0])),
        accept("shape-not-square", "GGUF lists the row length first; numpy lists it last.", shape(&[7, 2])),
        accept("shape-4-dimensions", "The most that ggml can hold.", shape(&[5, 4, 3, 2])),
        accept("shape-leading-ones", "Only trailing ones may be dropped.", shape(&[1, 1, 3])),
    ]
}

fn offsets() -> Vec<Case> {
    // The name's length makes the header end where each of these alignments, and 32, give another data offset.
    let aligned = |alignment: u32| {
        let sized = |length| file(|w| w.key(ALIGNMENT, Value::U32(alignment)).f32("n".repeat(length), &[1]));
        let moves = |bytes: &Vec<u8>| {
            let offset = Gguf::from_bytes(bytes.clone()).expect("the file is sound").data_offset();
            let header_end = (behind(bytes, "\0after") + 4 + 2 * 8 + 4 + 8) as u64;
            offset != header_end.next_multiple_of(32)
        };
        let bytes = (1..64).map(sized).find(moves).expect("some length moves the data");
        let why = "The key moves the data from where 32 would put it.";
        let opening = Opens(if alignment < 32 { &[UnalignedData] } else { &[] });
        Case { opening, ..accept(&format!("alignment-{alignment}"), why, bytes) }
    };
    let ends_at = |remainder| {
        let sized = |length| file(|w| w.key("test.filler", "x".repeat(length).as_str().into()));
        (0..32)
            .map(sized)
            .find(|bytes| (behind(bytes, "\0after") + 32) % 32 == remainder)
            .expect("32 lengths were tried")
    };
    // 16 tensors fill the first 4 GiB of data, each in a slot of its own.
    let far = encoded(Encoding::default(), |w| {
        (0..16).fold(w.key(ALIGNMENT, Value::U32(1 << 28)), |w, index| w.f32(format!("t{index}"), &[4]))
    });
    let mut cases = Vec::from([8, 16, 64, 4096].map(aligned));
    cases.extend([
        accept(
            "header-needs-no-padding",
            "A header that ends on the alignment gets no padding, not a full 32.",
            ends_at(0),
        ),
        accept("header-needs-most-padding", "One byte over the alignment costs 31 of padding.", ends_at(1)),
        Case::new("accept/beyond-4-gib", "An offset that 32 bits cannot hold, in a sparse file.", Source::Sparse(far)),
    ]);
    cases
}

fn shards() -> Vec<Case> {
    let tensors: [&[&str]; 3] = [&[], &["first", "second"], &["third"]];
    let shard = |(index, names): (usize, &[&str])| {
        let mut writer = RawWriter::default();
        if index == 0 {
            writer.key("general.architecture", "ggufcheck".into());
        }
        writer.key("split.no", Value::U16(index as u16)).key("split.count", Value::U16(3));
        writer.key("split.tensors.count", Value::I32(3));
        let bytes = names.iter().fold(&mut writer, |w, name| w.f32(name, &[3, 2])).to_bytes();
        Case {
            shards: SHARDS,
            ..Case::new(SHARDS[index], "A shard is a whole file, but only a part of its model.", small(bytes))
        }
    };
    tensors.into_iter().enumerate().map(shard).collect()
}

/// Files from the library's own writer. Their twin says what the references must read back.
fn written() -> Vec<Case> {
    let open = |writer: RawWriter| Model::from(Gguf::from_bytes(writer.to_bytes()).expect("the file is sound"));
    let plain = open(encoded(Encoding::default(), a_bit_of_everything));
    let mut anew = Writer::default();
    anew.key("test.after", "to be replaced".into());
    plain.metadata().for_each(|(key, value)| _ = anew.key(key, value));
    for tensor in Vec::from_iter(plain.tensors()).into_iter().rev() {
        let in_pieces = move |out: &mut dyn Write| Ok(tensor.data()?.chunks(5).try_for_each(|it| out.write_all(it))?);
        anew.tensor_with(tensor.name(), TensorType::F32, tensor.ne(), in_pieces).expect("the shape is sound");
    }

    let big_endian = Encoding { version: 3, big_endian: true };
    let odd = open(encoded(big_endian, |w| a_bit_of_everything(w.key(ALIGNMENT, Value::U32(256)).f32("more", &[9]))));
    let mut edited = Writer::copy_of(&odd).expect("the file is whole");
    edited.remove_key(ALIGNMENT);

    [
        ("written-anew", "From our writer, with a key set twice and data given in pieces.", anew),
        ("written-edited", "Our writer's copy of a big-endian file, with its alignment taken out.", edited),
    ]
    .map(|(name, why, writer)| Case { twin: Some("accept/everything"), ..accept(name, why, writer.to_bytes()) })
    .into()
}
