//! `docs/formats.md`.

use anyhow::{Context, Result};
use gguf_exact::{Field, Gguf, Kind, Piece, TensorType};
use ggufcheck_conformance::compare::Dtype;
use ggufcheck_conformance::record::{Records, references_of};
use ggufcheck_corpus::values::slug;
use ggufcheck_corpus::{Case, Source};
use itertools::Itertools;

use super::table;

/// Items of a field, and values, that a worked block shows.
const SHOWN: usize = 8;

const INTRODUCTION: &str = "# Tensor formats

A tensor is a run of blocks, and a row is a whole number of them. Each format below comes from the description that
its kernel, the corpus and the reports share.

- A field has one or more items, which share out the block's values evenly and in order: of 256 values with 8 `sc`,
  the first 32 use `sc[0]`. Trits are the exception, since each byte holds several codes that lie far apart.
- An item may be stored in pieces, which are listed from its lowest bits up. `B.b` is bit b of byte B of the block,
  and numbers are little-endian.
- Arithmetic is in f32, in the order that the brackets show. `i8(x)` reads a byte as signed. `sign(s)` is -1 where the
  value's bit of `s` is set, lowest bit first, and else 1; `even_sign(s)` adds a top bit that makes the count of minus
  signs even. `trit(b)` is the value's digit n of a byte, `b * 3^n % 256 * 3 / 256`, or 0 if the other field holds it.
  Grids and `kvalues` are ggml's codebooks, kept in `harness/gguf/src/formats/codebooks`.
- Each worked block is the first of the tensor `ordinary` in `corpus/files/values`, and its values are those recorded
  from the reference.
- The types after F8_E4M3 are not ggml's, and it will not load them. Each has the one reference that the table names.
";

pub fn page(cases: &[Case], records: &Records) -> Result<String> {
    let (mut rows, mut sections) = (Vec::new(), String::new());
    for &ty in TensorType::ALL {
        let name = format!("values/{}", slug(ty));
        let Some(case @ Case { source: Source::Small(make), .. }) = cases.iter().find(|case| case.name == name) else {
            anyhow::bail!("there is no case {name}");
        };
        let (mut confirmed, mut values) = (Vec::new(), None);
        for reference in references_of(case) {
            let dump = records.record(reference, &name)?.dump;
            let tensor = dump.contents().and_then(|it| it.tensors.iter().find(|tensor| tensor.name.0 == "ordinary"));
            if let Some((tensor, digest)) = tensor.and_then(|tensor| Some((tensor, tensor.sha256.as_ref()?))) {
                confirmed.push(format!("{reference}{}", tensor.note.iter().map(|note| format!(" ({note})")).join("")));
                values.get_or_insert(records.values(digest)?);
            }
        }
        let file = Gguf::from_bytes(make())?;
        let block = &file.tensor("ordinary").context("it has no ordinary tensor")?.data()?[..ty.standalone_bytes()];
        sections += &section(ty, block, &values.with_context(|| format!("no reference decodes {ty}"))?);
        let figures = [ty.id() as f64, ty.block_len() as f64, ty.block_bytes() as f64, ty.bits_per_weight()];
        let link = format!("[{ty}](#{})", slug(ty));
        rows.push([&[link][..], &figures.map(|figure| figure.to_string()), &[confirmed.join(", ")]].concat());
    }
    let heading = ["Type", "Id", "Values in a block", "Bytes", "Bits a weight", "Confirmed by"];
    Ok(format!("{INTRODUCTION}\n{}{sections}", table(heading, rows)))
}

fn section(ty: TensorType, block: &[u8], values: &[u8]) -> String {
    let layout = Dtype::of(Some(ty));
    let shown = SHOWN.min(ty.block_len());
    let values = values.chunks(layout.bytes).take(shown).map(|bytes| layout.read(bytes).to_string());
    let values = values.map(|number| number.split(' ').next().unwrap_or_default().to_owned());
    let fields = ty.fields().iter().map(|field| {
        format!("{} = {}\n", field.name, first_few((0..field.count).map(|item| field.show(block, item)), field.count))
    });
    let header = match ty.row_header_bytes() {
        0 => String::new(),
        bytes => format!(
            "Each row starts with {bytes} bytes that its blocks share. They are shown in front of the block.\n\n"
        ),
    };
    format!(
        "\n## {ty}\n\nvalue = `{}`\n\n{header}{}\n```text\n{}\n\n{}values = {}\n```\n",
        ty.formula(),
        table(
            ["Field", "Kind", "Items", "Bits", "C member", "First bit of each item"],
            ty.fields().iter().flat_map(rows)
        ),
        block.chunks(48).map(hex::encode).join("\n"),
        fields.format(""),
        first_few(values, ty.block_len()),
    )
}

fn first_few(items: impl Iterator<Item = String>, count: usize) -> String {
    items.take(SHOWN).chain((count > SHOWN).then(|| "...".into())).join(", ")
}

fn rows(field: &Field) -> Vec<Vec<String>> {
    let kind = match field.kind {
        Kind::Value(float) | Kind::Scale(float) | Kind::Min(float) => format!("{}, {}", field.kind, float.name),
        kind => kind.to_string(),
    };
    let mut first = Some([format!("`{}`", field.name), kind, field.count.to_string()]);
    let row = |piece: &Piece| {
        let rest = [piece.bits.to_string(), format!("`{}`", piece.member), starts(piece, field.count)];
        [first.take().unwrap_or_default(), rest].concat()
    };
    field.pieces().map(row).collect()
}

/// Where each item of a piece starts, with the middle of each evenly spaced run left out.
fn starts(piece: &Piece, count: usize) -> String {
    let starts = (0..count).map(|item| piece.position(item).start).collect_vec();
    let place = |bit: &usize| format!("{}.{}", bit / 8, bit % 8);
    let (mut runs, mut rest) = (Vec::new(), &starts[..]);
    while !rest.is_empty() {
        let step = |pair: &[usize]| pair[1].wrapping_sub(pair[0]);
        let run;
        (run, rest) = rest.split_at(1 + rest.windows(2).take_while(|pair| step(pair) == step(rest)).count());
        runs.push(match run {
            [first, second, _, .., last] => format!("{}, {} … {}", place(first), place(second), place(last)),
            _ => run.iter().map(place).join(", "),
        });
    }
    runs.join("; ")
}
