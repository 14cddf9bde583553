//! `ggufcheck diff`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use gguf_exact::Model;
use ggufcheck_analysis::diff::{BLOCK, Detail, Diff, Errors, FieldDiff, KeyDiff, Options, TensorDiff, WorstBlock};
use ggufcheck_analysis::inspect::Entry;
use ggufcheck_analysis::{Imatrix, Output, Shown, decimal, plural, significant};
use indicatif::HumanBytes;
use serde::Serialize;

use crate::inspect::write_statistics;
use crate::models::{
    HEADING, Stored, check_inputs, conclude, guarded, known, open, print, table, watched, watched_until,
};
use crate::{Finding, signals};

/// Tensors whose blocks are printed, when none is named.
const TENSORS_WITH_BLOCKS: usize = 3;

/// Show what differs between models, and by how much
#[derive(clap::Args)]
pub struct Args {
    /// The model that errors are measured against
    a: PathBuf,
    /// The model to compare with it; several are put in one table
    #[arg(required = true)]
    b: Vec<PathBuf>,
    /// Also weight the errors by this importance matrix of llama.cpp's
    #[arg(long, value_name = "FILE")]
    imatrix: Option<PathBuf>,
    #[command(flatten)]
    stored: Stored,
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
    conclude(args.json, guarded(|| compare(args)))
}

fn compare(args: &Args) -> Result<Finding> {
    let a = open(&args.a)?;
    let others = args.b.iter().map(|path| open(path)).collect::<Result<Vec<_>>>()?;
    let imatrix = args.imatrix.as_ref().map(Imatrix::open).transpose()?;
    let options = Options { view: args.stored.view(), imatrix: imatrix.as_ref() };
    if let [b] = &others[..] {
        return compare_two(args, &a, b, options);
    }
    ensure!(args.tensor.is_none() && args.html.is_none(), "--tensor and --html are for two models");
    let diffs = others.iter().map(|b| watched(|progress| Diff::of(&a, b, options, progress)));
    let diffs = diffs.collect::<Result<Vec<_>, _>>()?;
    print(args.json, &diffs, |out| {
        writeln!(out, "A: {}\n", diffs[0].a)?;
        table(out, |out| write_models(out, &diffs, imatrix.is_some()))
    })?;
    Ok(Finding::of(diffs.iter().all(|diff| diff.equal)))
}

fn compare_two(args: &Args, a: &Model, b: &Model, options: Options) -> Result<Finding> {
    let stop = if args.html.is_some() { signals::catch(Arc::default())? } else { Default::default() };
    let file = args.html.as_deref().map(|path| Output::report(path, &[a, b])).transpose()?;
    let look_at = |name| watched_until(&stop, |progress| Detail::of(a, b, name, options, progress));
    // The named tensor comes first, so that a wrong name is found at once.
    let mut detail = args.tensor.as_ref().map(|name| look_at(name.as_encoded_bytes())).transpose()?;
    let diff = watched_until(&stop, |progress| Diff::of(a, b, options, progress))?;
    if let Some(file) = file {
        if detail.is_none() {
            detail = diff.worst().map(look_at).transpose()?;
        }
        let page = diff.page(detail.as_ref());
        check_inputs()?;
        file.write(&page)?;
    }
    let report = Report { diff: &diff, detail: detail.as_ref() };
    print(args.json, &report, |out| write_report(out, &report))?;
    Ok(Finding::of(diff.equal))
}

/// The cell of a column that is there only with an imatrix.
fn weighted(is_shown: bool, errors: Option<Errors>) -> String {
    let error = errors.and_then(|errors| errors.weighted).map_or("-".into(), significant);
    if is_shown { error + "\t" } else { String::new() }
}

fn write_models(out: &mut dyn Write, diffs: &[Diff], is_weighted: bool) -> io::Result<()> {
    let heading = if is_weighted { "weighted\t" } else { "" };
    writeln!(out, "model\tsize\tbits a weight\trelative\t{heading}worst tensor")?;
    for diff in diffs {
        let bits = known(diff.bits_per_weight.map(|bits| format!("{bits:.2}")));
        let relative = if diff.overall.n_values > 0 { significant(diff.overall.relative) } else { "-".into() };
        let weighted = weighted(is_weighted, Some(diff.overall));
        let worst = diff.tensors.iter().find(|tensor| tensor.errors.is_some());
        let worst = worst.map_or("-".into(), |tensor| tensor.name.to_string());
        write!(out, "{}\t{}\t{bits}\t{relative}\t{weighted}{worst}", diff.b, HumanBytes(diff.n_bytes))?;
        if let left_out @ 1.. = diff.tensors.iter().filter(|tensor| tensor.errors.is_none()).count() {
            write!(out, "; {} not compared", plural(left_out, "tensor"))?;
        }
        if diff.overall.non_finite > 0 {
            write!(out, "; {} NaN or infinite", plural(diff.overall.non_finite, "value"))?;
        }
        writeln!(out)?;
    }
    Ok(())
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
        table(out, |out| write_tensors(out, &diff.tensors, diff.overall.weighted.is_some()))?;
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
        if diff.overall.non_finite > 0 {
            write!(out, " That leaves out {} NaN or infinite.", plural(diff.overall.non_finite, "value"))?;
        }
        diff.overall
            .weighted
            .iter()
            .try_for_each(|&error| write!(out, " Weighted by importance: {}.", significant(error)))?;
    }
    writeln!(out)
}

fn write_key(out: &mut dyn Write, KeyDiff { key, a, b, first_change }: &KeyDiff) -> io::Result<()> {
    let side = |value: &Option<Shown>| value.map_or("absent".into(), |value| value.with_type());
    writeln!(out, "  {key}\t{} -> {}", side(a), side(b))?;
    first_change.iter().try_for_each(|change| writeln!(out, "\t{change}"))
}

fn write_tensors(out: &mut dyn Write, tensors: &[TensorDiff], is_weighted: bool) -> io::Result<()> {
    let heading = if is_weighted { "weighted\t" } else { "" };
    writeln!(out, "  name\tA\tB\t{heading}relative\tRMS\tlargest\tvalues that differ")?;
    for TensorDiff { name, a, b, not_compared, shapes_differ, errors, .. } in tensors {
        let ty = |side: &Option<Entry>| match side {
            Some(Entry { ty, scaled_by: Some(_), .. }) => format!("{ty}, scaled"),
            Some(Entry { ty, .. }) => ty.clone(),
            None => "-".into(),
        };
        write!(out, "  {name}\t{}\t{}\t{}", ty(a), ty(b), weighted(is_weighted, *errors))?;
        if let &Some(Errors { n_values, differing, non_finite, rms, relative, largest, .. }) = errors {
            let (relative, rms, largest) = (significant(relative), decimal(rms), decimal(largest));
            write!(out, "{relative}\t{rms}\t{largest}\t{differing} of {n_values}")?;
            if let (true, Some(a), Some(b)) = (shapes_differ, a, b) {
                write!(out, "; the shapes differ: {:?} and {:?}", a.ne, b.ne)?;
            }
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
    detail.expectation().iter().try_for_each(|expectation| writeln!(out, "    {expectation}"))?;
    if !detail.worst.is_empty() {
        writeln!(out, "  the worst blocks, by difference and by ratio")?;
        table(out, |out| {
            writeln!(out, "    block\trow\tcolumn\tbyte in B\tlargest in A\tRMS difference\tratio")?;
            detail.worst.iter().try_for_each(|&WorstBlock { block, row, column, offset_b, largest, rms, ratio }| {
                let (largest, rms, ratio) = (decimal(largest), decimal(rms), significant(ratio));
                writeln!(out, "    {block}\t{row}\t{column}\t{offset_b}\t{largest}\t{rms}\t{ratio}")
            })
        })?;
    }
    writeln!(out)
}
