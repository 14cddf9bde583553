//! `ggufcheck diff`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use ggufcheck_analysis::diff::{BLOCK, Detail, Diff, Errors, FieldDiff, KeyDiff, Page, TensorDiff};
use ggufcheck_analysis::inspect::Entry;
use ggufcheck_analysis::{Shown, decimal, open, plural, significant};
use serde::Serialize;

use crate::inspect::write_statistics;
use crate::models::{HEADING, conclude, table, watched_until};
use crate::{Finding, output, signals};

/// Tensors whose blocks are printed, when none is named.
const TENSORS_WITH_BLOCKS: usize = 3;

/// Show what differs between two models, and by how much
#[derive(clap::Args)]
pub struct Args {
    /// The model that errors are measured against
    a: PathBuf,
    /// The model to compare with it
    b: PathBuf,
    /// Also look closely at this tensor: its distinct values, and its error block by block
    #[arg(long, value_name = "NAME")]
    tensor: Option<OsString>,
    /// Write a page with plots of that tensor, or else of the worst one
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    diff: &'a Diff<'a>,
    detail: Option<&'a Detail<'a>>,
}

pub fn run(args: &Args) -> Result<Finding> {
    conclude(args.json, compare(args))
}

fn compare(args: &Args) -> Result<Finding> {
    let (a, b) = (open(&args.a)?, open(&args.b)?);
    let stop = if args.html.is_some() { signals::catch(Arc::default())? } else { Default::default() };
    let page = args.html.as_deref().map(|path| Page::create(path, &a, &b)).transpose()?;
    let look_at = |name| watched_until(&stop, |progress| Detail::of(&a, &b, name, progress));
    // The named tensor comes first, so that a wrong name is found at once.
    let mut detail = args.tensor.as_ref().map(|name| look_at(name.as_encoded_bytes())).transpose()?;
    let diff = watched_until(&stop, |progress| Diff::of(&a, &b, progress))?;
    if let Some(page) = page {
        if detail.is_none() {
            detail = diff.worst().map(look_at).transpose()?;
        }
        page.write(&diff, detail.as_ref())?;
    }
    let report = Report { diff: &diff, detail: detail.as_ref() };
    output::print(args.json, &report, |out| write_report(out, &report))?;
    Ok(Finding::of(diff.equal))
}

fn write_report(out: &mut dyn Write, &Report { diff, detail }: &Report) -> io::Result<()> {
    writeln!(out, "A: {}\nB: {}\n", diff.a, diff.b)?;
    if !diff.metadata.is_empty() {
        writeln!(out, "{HEADING}Metadata{HEADING:#}")?;
        table(out, |out| diff.metadata.iter().try_for_each(|key| write_key(out, key)))?;
        writeln!(out)?;
    }
    if !diff.tensors.is_empty() {
        writeln!(out, "{HEADING}Tensors, worst first{HEADING:#}")?;
        table(out, |out| write_tensors(out, &diff.tensors))?;
        writeln!(out)?;
    }
    let with_blocks = diff.tensors.iter().filter(|tensor| !tensor.blocks.is_empty());
    let wanted = with_blocks.filter(|tensor| detail.is_none_or(|detail| detail.name == tensor.name));
    wanted.take(TENSORS_WITH_BLOCKS).try_for_each(|tensor| write_blocks(out, tensor))?;
    detail.iter().try_for_each(|detail| write_detail(out, detail))?;

    let all = plural(diff.tensors.len() + diff.equal_tensors, "tensor");
    if diff.equal {
        return writeln!(out, "{HEADING}Equal{HEADING:#}: the metadata, and {all}.");
    } else if !diff.differs() {
        let unread = diff.tensors.len();
        return writeln!(out, "{HEADING}Not known to be equal{HEADING:#}: {unread} of {all} could not be decoded.");
    }
    let keys = plural(diff.metadata.len(), "key");
    write!(out, "{HEADING}Different{HEADING:#}: {keys}, and {} of {all}.", diff.tensors.len())?;
    if let Errors { differing: 1.., rms, relative, largest, .. } = diff.overall {
        let (rms, relative, largest) = (decimal(rms), significant(relative), decimal(largest));
        write!(out, " Overall error: RMS {rms}, relative {relative}, largest {largest}.")?;
    }
    writeln!(out)
}

fn write_key(out: &mut dyn Write, KeyDiff { key, a, b, first_change }: &KeyDiff) -> io::Result<()> {
    let side = |value: &Option<Shown>| value.map_or("absent".into(), |value| value.with_type());
    writeln!(out, "  {key}\t{} -> {}", side(a), side(b))?;
    first_change.iter().try_for_each(|change| writeln!(out, "\t{change}"))
}

fn write_tensors(out: &mut dyn Write, tensors: &[TensorDiff]) -> io::Result<()> {
    writeln!(out, "  name\tA\tB\trelative\tRMS\tlargest\tvalues that differ")?;
    for TensorDiff { name, a, b, not_compared, errors, .. } in tensors {
        let ty = |side: &Option<Entry>| side.as_ref().map_or("-".into(), |entry| entry.ty.clone());
        write!(out, "  {name}\t{}\t{}\t", ty(a), ty(b))?;
        if let &Some(Errors { n_values, differing, non_finite, rms, relative, largest }) = errors {
            write!(
                out,
                "{}\t{}\t{}\t{differing} of {n_values}",
                significant(relative),
                decimal(rms),
                decimal(largest)
            )?;
            if non_finite > 0 {
                write!(out, ", {non_finite} of them NaN or infinite")?;
            }
        }
        not_compared.iter().try_for_each(|why| write!(out, "-\t-\t-\tnot compared: {why}"))?;
        writeln!(out)?;
    }
    Ok(())
}

fn write_blocks(out: &mut dyn Write, tensor: &TensorDiff) -> io::Result<()> {
    writeln!(out, "{HEADING}First differing blocks of {}{HEADING:#}", tensor.name)?;
    for block in &tensor.blocks {
        writeln!(out, "  block {}, at byte {} of A and {} of B", block.block, block.offset_a, block.offset_b)?;
        table(out, |out| block.fields.iter().try_for_each(|field| write_field(out, field)))?;
    }
    writeln!(out)
}

fn write_field(out: &mut dyn Write, &FieldDiff { name, count, differing, ref items }: &FieldDiff) -> io::Result<()> {
    match &items[..] {
        [] => writeln!(out, "    {name}\tall {count} are equal"),
        [item] if differing == 0 => writeln!(out, "    {name}\t{} in both", item.a),
        [item] if count == 1 => writeln!(out, "    {name}\t{} -> {}", item.a, item.b),
        _ => {
            let listed: Vec<_> =
                items.iter().map(|item| format!("[{}] {} -> {}", item.index, item.a, item.b)).collect();
            let more = if differing > items.len() { ", ..." } else { "" };
            writeln!(out, "    {name}\t{differing} of {count} differ: {}{more}", listed.join(", "))
        }
    }
}

fn write_detail(out: &mut dyn Write, detail: &Detail) -> io::Result<()> {
    writeln!(out, "{HEADING}{}{HEADING:#}", detail.name)?;
    table(out, |out| {
        writeln!(out, "\tA: {}\tB: {}", detail.types[0], detail.types[1])?;
        write_statistics(out, &[&detail.a, &detail.b])
    })?;
    writeln!(out, "  {} of {BLOCK}: RMS difference over A's largest magnitude", plural(detail.blocks, "block"))?;
    writeln!(out, "    median ratio {}", detail.median_ratio.map_or("undefined".into(), significant))?;
    if let Some(rounding) = detail.rounding {
        writeln!(out, "    {rounding}")?;
    }
    writeln!(out)
}
