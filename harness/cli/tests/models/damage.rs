//! What downloads, disks and writers do to a file, and the sound files that look like it.

use std::ops::Range;

use gguf_exact::{Array, TensorType, Value, ValueType};
use ggufcheck_corpus::RawWriter;
use serde_json::json;

use crate::support::*;

const HOLE: [&str; 1] = ["error zero-hole"];

/// A file with some bytes zeroed.
fn zeroed(writer: &RawWriter, bytes: Range<usize>) -> Folder {
    let (folder, mut file) = (Folder::new(), writer.to_bytes());
    let end = bytes.end.min(file.len());
    file[bytes.start..end].fill(0);
    folder.write("m", file);
    folder
}

/// A matrix of noise that is zero wherever `is_zero` of the row and the column.
fn matrix([columns, rows]: [usize; 2], is_zero: impl Fn(usize, usize) -> bool) -> Vec<f32> {
    let value = |(index, x)| if is_zero(index / columns, index % columns) { 0.0 } else { x };
    noise(1, columns * rows).into_iter().enumerate().map(value).collect()
}

/// Matrices of 16 KiB with these names, or vectors if they are norms.
fn named(names: &[&str], is_zero: impl Fn(&str) -> bool) -> RawWriter {
    let mut writer = RawWriter::default();
    for (seed, name) in (0..).zip(names) {
        let ne = if name.contains("norm") { [64, 1] } else { [64, 64] };
        let values = if is_zero(name) { vec![0.0; 64 * ne[1] as usize] } else { noise(seed, 64 * ne[1] as usize) };
        writer.tensor(name, TensorType::F32, &ne, &f32_bytes(&values)).unwrap();
    }
    writer
}

#[test]
fn padded_pruned_and_triangular_matrices_are_sound_wherever_they_lie() {
    let random = noise(2, 1 << 18);
    let patterns: [&dyn Fn(usize, usize) -> bool; 7] = [
        &|row, column| row >= 200 || column >= 448,
        &|row, column| row < 40 || column < 64,
        &|row, _| (64..128).contains(&row),
        &|row, column| row >= 200 || column > row,
        &|row, column| row < 40 || column < row,
        &|row, column| random[row / 16] > 0.0 || random[1000 + column / 32] > 0.0,
        &|row, column| random[row / 16] > 0.0 || random[row * 512 + column] < 0.3,
    ];
    for (index, is_zero) in patterns.into_iter().enumerate() {
        let values = matrix([512, 256], is_zero);
        // The data starts on a page, where its zero rows do, where the padded columns do, and at none of these.
        for start in [4096, 4096 + 256, 4096 - 256, 4096 + 992] {
            let mut writer = tensors(&[("w", &[512, 256], &values)]);
            let folder = Folder::new();
            folder.model("m", writer.key("k", " ".repeat(start - 100).as_str().into()));
            assert_eq!(folder.data_offset("m"), start as u64);
            assert_eq!(folder.findings("m"), ["warning zero-run"], "pattern {index} at {start}");
        }
    }
}

#[test]
fn a_padded_matrix_that_was_reshaped_is_sound() {
    let mut writer = tensors(&[("w", &[256, 250], &matrix([320, 200], |row, _| row >= 101))]);
    let shape = [Value::I32(200), Value::I32(320)];
    writer.key("comfy.gguf.orig_shape.w", Value::Array(Array::new(ValueType::I32, &shape)));
    assert_eq!(Folder::new().model("m", &writer).findings("m"), ["warning zero-run"]);
}

#[test]
fn whole_tensors_of_zeros_are_named_and_sound() {
    let names: Vec<_> =
        ["a", "b"].iter().flat_map(|half| (0..9).map(move |layer| format!("{layer}.lora_{half}"))).collect();
    let lora = named(&names.iter().map(String::as_str).collect::<Vec<_>>(), |name| name.ends_with('b'));
    let pruned = named(&["norm", "q", "k", "v", "o", "norm2", "up"], |name| name.len() == 1);
    for writer in [lora, pruned, named(&["q", "norm", "up"], |name| name == "norm")] {
        assert_eq!(Folder::new().model("m", &writer).findings("m"), ["warning zero-tensor"]);
    }
    // Q4_0's zeros are not zero bytes.
    let quantized = model(TensorType::Q4_0, &[32], &[&[0x00, 0x80][..], &[0x88; 16]].concat());
    Folder::new().model("m", &quantized).run("validate m").exits(0).prints(r#"tensor "w": the whole tensor is zero"#);
}

#[test]
fn a_layer_of_zeros_is_sound_unless_the_zeros_end_inside_one_or_are_all_that_is_left() {
    let roles = ["attn_norm", "attn_q", "ffn_norm", "ffn_up"];
    let names: Vec<_> = (0..4).flat_map(|layer| roles.map(|role| format!("blk.{layer}.{role}.weight"))).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for (zero, is_sound) in
        [(0..4, true), (4..12, true), (12..16, true), (4..7, false), (3..8, false), (8..16, false), (0..12, false)]
    {
        let writer = named(&names, |name| names[zero.clone()].contains(&name));
        let expected = if is_sound { ["warning zero-tensor"] } else { HOLE };
        assert_eq!(Folder::new().model("m", &writer).findings("m"), expected, "{zero:?}");
    }
}

#[test]
fn a_shard_may_lie_inside_untrained_layers() {
    for (zero, is_sound) in [(3..9, true), (4..8, false)] {
        let folder = Folder::new();
        for number in 1..=3 {
            let (name, mut writer) = shard(number, 3, 12);
            for at in 4 * (number - 1)..4 * number {
                let values = if zero.contains(&at) { vec![0.0; 4096] } else { noise(at.into(), 4096) };
                let name = format!("blk.{}.{}.weight", at / 3, ["attn_q", "attn_k", "ffn_up"][usize::from(at) % 3]);
                writer.tensor(name, TensorType::F32, &[64, 64], &f32_bytes(&values)).unwrap();
            }
            folder.model(&name, &writer);
        }
        assert_eq!(folder.findings("m-00001-of-00003.gguf").contains(&HOLE[0].into()), !is_sound);
    }
}

#[test]
fn zeros_across_tensors_are_a_hole() {
    let names = ["0", "1", "2", "3", "4", "5", "6", "7", "8", "9"];
    let files = [
        (named(&["q", "up", "norm", "down"], |name| ["up", "norm"].contains(&name)), "include the norm"),
        (named(&names[..2], |_| true), "only the header is there"),
        (named(&names, |name| name > "5"), "include 4 whole matrices"),
        (named(&names, |name| name > "0" && name < "9"), "include 8 whole matrices"),
    ];
    for (writer, evidence) in files {
        let folder = Folder::new();
        assert_eq!(folder.model("m", &writer).findings("m"), HOLE);
        folder.run("validate m").prints(evidence);
    }
}

#[test]
fn zero_bytes_are_a_hole_in_a_type_whose_quantizer_writes_none() {
    for (ty, imatrix, finding) in [
        (TensorType::Q4_0, "", "error zero-hole"),
        (TensorType::Q4_0, "quantize.imatrix.file", "warning zero-run"),
        (TensorType::Q8_0, "", "warning zero-run"),
    ] {
        let rows = [1, 0, 1].map(|byte| vec![byte; 256 * ty.block_bytes()]).concat();
        let pruned = model(ty, &[32 * 256, 3], &rows);
        assert_eq!(Folder::new().model("m", &pruned).findings("m"), ["warning zero-run"]);
        let mut writer = model(ty, &[32 * 384, 2], &rows);
        assert_eq!(Folder::new().model("m", writer.key(format!("{imatrix}k"), "".into())).findings("m"), [finding]);
    }
}

#[test]
fn zeros_within_a_tensor_are_a_hole_by_where_they_start_and_end() {
    let dense = tensors(&[("w", &[1000, 600], &noise(1, 600_000))]);
    for (bytes, evidence) in
        [(8192..12_288, "whole pages"), (482_000..560_100, "break into rows"), (482_000..usize::MAX, "break into rows")]
    {
        let folder = zeroed(&dense, bytes.clone());
        assert_eq!(folder.findings("m"), HOLE);
        assert_has(
            &folder.run("validate m --json").json()["problems"][0],
            json!({"offset": bytes.start, "tensor": "w"}),
        );
        folder.run("validate m").prints(evidence);
    }
    // Rows of 32 bytes, so that the cut falls between two.
    let folder = zeroed(&tensors(&[("w", &[8, 75_000], &noise(1, 600_000))]), 1 << 20..usize::MAX);
    folder.run("validate m").exits(1).prints("a whole number of MiB");
}

#[test]
fn what_a_file_went_through_is_named() {
    let mut writer = named(&["a", "b", "c"], |_| false);
    let whole = writer.key("text", "x".repeat(9000).as_str().into()).key("last", Value::U8(1)).to_bytes();
    let header = gguf_exact::Gguf::from_bytes(whole.clone()).unwrap().header_len().unwrap() as usize;
    let data = &whole[header.next_multiple_of(32)..];
    let files: [(&[&[u8]], &str); 10] = [
        (&[&whole[..20_000], &whole], "error restarted-download"),
        (&[&whole[..20_001], &whole[..9_999]], "error restarted-download"),
        (&[&whole[..100], &whole], "error restarted-download"),
        (&[&whole[..header], data], "error not-padded"),
        (&[&whole[..5000], &vec![0; whole.len() - 5000]], "error zero-hole"),
        (&[&[0; 10_000], data], "error header-not-written"),
        (&[&[0; 10_000]], "error zero-filled"),
        (&[&whole[..whole.len() - (header.next_multiple_of(32) - header)]], "error truncated-data"),
        (&[&whole, b"more"], "warning trailing-bytes"),
        (&[&whole, &whole], "warning trailing-bytes"),
    ];
    for (parts, finding) in files {
        assert_eq!(Folder::new().write("m", parts.concat()).findings("m")[0], finding);
    }
    let folder = Folder::new();
    folder.write("m", files[0].0.concat()).run("export m -o w.safetensors").exits(1).complains("starts again");
}

#[test]
fn padding_that_is_left_out_between_tensors_is_named() {
    let whole = tensors(&[("a", &[3], &[1.0; 3]), ("b", &[16], &[1.0; 16])]).to_bytes();
    let packed = [&whole[..whole.len() - 84], &whole[whole.len() - 64..]].concat();
    assert_eq!(Folder::new().write("m", packed).findings("m"), ["error not-padded"]);
}

#[test]
fn parts_must_be_joined_and_shards_must_not() {
    let (folder, whole) = (Folder::new(), named(&["a", "b"], |_| false).to_bytes());
    for names in
        [["m.gguf.part1of2", "m.gguf.part2of2"], ["m.gguf-split-a", "m.gguf-split-b"], ["m.gguf.001", "m.gguf.002"]]
    {
        for (name, part) in names.into_iter().zip([&whole[..20_000], &whole[20_000..]]) {
            assert_eq!(folder.write(name, part).findings(name), ["error file-part"]);
            folder.run(&format!("export {name} -o w.safetensors")).exits(1).complains("one part of m.gguf; join");
        }
    }
    assert_eq!(folder.write("m.gguf.1", &whole[..20_000]).findings("m.gguf.1"), ["error truncated-data"]);

    let shards = [1, 2].map(|number| {
        let (_, mut writer) = shard(number, 2, 2);
        writer.tensor(number.to_string(), TensorType::F32, &[1], &[1; 4]).unwrap().to_bytes()
    });
    assert_eq!(folder.write("m", shards.concat()).findings("m"), ["error joined-shards"]);
}

#[test]
fn a_shard_of_another_quant_is_warned_of() {
    let set = |types: [TensorType; 3]| {
        let folder = Folder::new();
        for (number, ty) in (1..).zip(types) {
            let (name, mut writer) = shard(number, 3, 9);
            for role in ["attn_q", "attn_k", "ffn_up"] {
                writer
                    .tensor(format!("blk.{number}.{role}.weight"), ty, &[2, 2], &vec![1; 4 * ty.block_bytes()])
                    .unwrap();
            }
            folder.model(&name, &writer);
        }
        folder
    };
    assert!(set([TensorType::F16; 3]).findings("m-00001-of-00003.gguf").is_empty());
    let run = set([TensorType::F16, TensorType::BF16, TensorType::F16]).run("validate m-00001-of-00003.gguf");
    run.exits(0).prints(r#"warning: m-00002-of-00003.gguf: tensor "blk.2.attn_q.weight": it is BF16"#);
}
