//! `ggufcheck inspect`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::Result;
use gguf_exact::{Escaped, Model};
use ggufcheck_analysis::inspect::{Entry, File, Key, Options, Share, Summary, TensorSummary};
use ggufcheck_analysis::statistics::{Histogram, Statistics};
use ggufcheck_analysis::validate::Kind;
use ggufcheck_analysis::{Error, Shown, Text, decimal, find_key, open_partial, plural};
use indicatif::{HumanBytes, HumanCount};

use crate::models::{
    HEADING, Stored, check_inputs, conclude, guarded, known, print, table, watch, watched, write_problems,
};
use crate::{Finding, output};

/// Show what is in a model, one key's value, or one tensor's statistics
#[derive(clap::Args)]
pub struct Args {
    /// A GGUF file, or any shard of a split model
    file: PathBuf,
    /// Show this tensor's statistics and histogram
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tensors", "full"])]
    tensor: Option<OsString>,
    #[command(flatten)]
    stored: Stored,
    /// Print only this key's value: a string as it is stored, and anything else as JSON
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tensor", "tensors"])]
    key: Option<OsString>,
    /// Also list every tensor
    #[arg(long)]
    tensors: bool,
    /// Do not shorten long arrays and strings
    #[arg(long)]
    full: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Finding> {
    conclude(args.json, guarded(|| inspect(args)))
}

fn inspect(args: &Args) -> Result<Finding> {
    let (model, faults) = open_partial(&args.file)?;
    watch(&model);
    if let Some(name) = &args.key {
        return print_key(&model, &faults, name.as_encoded_bytes(), args.json);
    }
    if let Some(name) = &args.tensor {
        let (name, view) = (name.as_encoded_bytes(), args.stored.view());
        let tensor = watched(|progress| TensorSummary::of(&model, &faults, name, view, progress))?;
        print(args.json, &tensor, |out| write_tensor(out, &tensor))?;
        return Ok(Finding::of(tensor.problems.is_empty()));
    }
    let summary = Summary::of(&model, &faults, Options { tensors: args.tensors, whole_values: args.full });
    print(args.json, &summary, |out| write_model(out, &summary))?;
    Ok(Finding::of(summary.readable))
}

fn print_key(model: &Model, faults: &[gguf_exact::Error], name: &[u8], json: bool) -> Result<Finding> {
    let damage = faults.first().map(|fault| Error::BadFile(Box::new(fault.into())));
    let value = match (find_key(model, name), damage) {
        (Ok(value), damage) => {
            damage.iter().for_each(|damage| anstream::eprintln!("error: {damage}"));
            value
        }
        // The key may be in the part that is lost.
        (Err(unknown), damage) => return Err(damage.unwrap_or(unknown).into()),
    };
    let key = Key { key: Text::new(name), value: Shown::new(value, true) };
    match value.as_string() {
        Some(text) if !json && !io::stdout().is_terminal() => {
            let text = text.to_vec();
            check_inputs().and_then(|()| output::to_stdout(io::stdout(), |out| out.write_all(&text)))
        }
        Some(text) => print(json, &key, |out| writeln!(out, "{}", Escaped::new(text).lines())),
        None if json => print(true, &key, |_| Ok(())),
        None => print(true, &key.value.bare(), |_| Ok(())),
    }?;
    Ok(Finding::of(faults.is_empty()))
}

fn write_model(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    write_problems(out, &summary.problems)?;
    table(out, |out| write_overview(out, summary))?;
    if !summary.types.is_empty() {
        writeln!(out, "\n{HEADING}Types{HEADING:#}")?;
    }
    table(out, |out| {
        summary.types.iter().try_for_each(|ty| {
            let part = 100.0 * ty.share.parameters as f64 / summary.total.parameters.max(1) as f64;
            let tensors = plural(ty.share.n_tensors, "tensor");
            writeln!(out, "  {}\t{part:5.1}% of parameters\t{tensors}\t{}", ty.ty, size(&ty.share, "\t"))
        })
    })?;
    writeln!(out, "\n{HEADING}Metadata{HEADING:#} ({})", plural(summary.metadata.len(), "key"))?;
    table(out, |out| {
        let mut keys = summary.metadata.iter();
        keys.try_for_each(|key| writeln!(out, "  {}\t{}\t{}", key.key, key.value.type_name(), key.value))
    })?;
    summary.tensors.iter().try_for_each(|tensors| {
        writeln!(out, "\n{HEADING}Tensors{HEADING:#} (shapes have the row length first)")?;
        table(out, |out| write_table(out, tensors, summary.files.len() > 1))
    })
}

fn write_overview(out: &mut dyn Write, summary: &Summary) -> io::Result<()> {
    let total = &summary.total;
    writeln!(out, "Name\t{}", known(summary.name))?;
    writeln!(out, "Architecture\t{}", known(summary.architecture))?;
    let at_least = if summary.all_tensors_counted { "" } else { "at least " };
    writeln!(out, "Parameters\t{at_least}{} in {}", HumanCount(total.parameters), plural(total.n_tensors, "tensor"))?;
    if total.n_tensors > 0 {
        writeln!(out, "Data\t{}", size(total, ", "))?;
    }
    if summary.kind != Kind::Model && summary.all_tensors_counted {
        writeln!(out, "Kind\t{}", summary.kind)?;
    }
    for &File { path, n_bytes, version, big_endian, alignment, data_offset } in &summary.files {
        let order = if big_endian { "big" } else { "little" };
        writeln!(out, "File\t{}, {}", known(path), HumanBytes(n_bytes))?;
        let data_offset = known(data_offset);
        writeln!(out, "\tGGUF version {version}, {order}-endian, alignment {alignment}, data offset {data_offset}")?;
    }
    Ok(())
}

fn size(share: &Share, separator: &str) -> String {
    let bits = known(share.bits_per_weight.map(|bits| format!("{bits:.2}")));
    format!("{}{separator}{bits} bits a weight", known(share.n_bytes.map(HumanBytes)))
}

fn write_table(out: &mut dyn Write, tensors: &[Entry], is_split: bool) -> io::Result<()> {
    writeln!(out, "  name\ttype\tshape\toffset\tbytes{}", if is_split { "\tfile" } else { "" })?;
    tensors.iter().try_for_each(|Entry { name, ty, ne, file, offset, n_bytes, .. }| {
        let file = if is_split { format!("\t{}", known(*file)) } else { String::new() };
        writeln!(out, "  {name}\t{ty}\t{ne:?}\t{}\t{}{file}", known(*offset), known(*n_bytes))
    })
}

fn write_tensor(out: &mut dyn Write, tensor: &TensorSummary) -> io::Result<()> {
    let Entry { name, ty, ne, file, offset, n_bytes, scaled_by } = &tensor.entry;
    write_problems(out, &tensor.problems)?;
    writeln!(out, "{HEADING}{name}{HEADING:#}")?;
    table(out, |out| {
        writeln!(out, "  shape\t{ne:?}, the row length first\n  type\t{ty}")?;
        scaled_by.iter().try_for_each(|scale| writeln!(out, "  multiplied by\t{scale}"))?;
        writeln!(out, "  offset\t{} in {}\n  bytes\t{}", known(*offset), known(*file), known(*n_bytes))?;
        tensor.statistics.iter().try_for_each(|statistics| write_statistics(out, &[statistics]))
    })?;
    tensor.statistics.iter().try_for_each(|statistics| write_histogram(out, &statistics.histogram))
}

/// Rows of a table, with a column for each side.
pub fn write_statistics(out: &mut dyn Write, sides: &[&Statistics]) -> io::Result<()> {
    let mut row = |label, cell: fn(&Statistics) -> String| {
        writeln!(out, "  {label}\t{}", sides.iter().copied().map(cell).collect::<Vec<_>>().join("\t"))
    };
    row("values", |side| side.n_values.to_string())?;
    if sides.iter().any(|side| side.non_finite > 0) {
        row("NaN or infinite", |side| side.non_finite.to_string())?;
    }
    row("mean", |side| decimal(side.mean))?;
    row("standard deviation", |side| decimal(side.standard_deviation))?;
    row("largest magnitude", |side| decimal(side.largest_magnitude))?;
    row("distinct values", |side| side.distinct.to_string())
}

fn write_histogram(out: &mut dyn Write, histogram: &Histogram) -> io::Result<()> {
    const LONGEST_BAR: u64 = 40;
    let most = histogram.counts.iter().copied().fold(1, u64::max);
    writeln!(out)?;
    histogram.bins().try_for_each(|(bin, count)| {
        let bar = "\u{2588}".repeat((count * LONGEST_BAR).div_ceil(most) as usize);
        writeln!(out, "{:>12} to {:>11} {count:>11} {bar}", decimal(bin.start), decimal(bin.end))
    })
}
