//! `cargo xtask record`: everything that follows from the pins, the formats and the cases.

mod foreign;
mod inputs;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, ensure};
use gguf_exact::TensorType;
use ggufcheck_conformance::record::{self, Records, references_of};
use ggufcheck_conformance::{audit, recorder};
use ggufcheck_corpus::{Case, Source};
use ggufcheck_reference::{GGML_OVERRIDE, LOCAL_PREFIX, Reference};
use indicatif::ProgressBar;
use itertools::Itertools;
use rayon::prelude::*;
use xshell::cmd;

use crate::generated::{Files, Mode};

const DUMPS: &str = "reference/dumps";
const CORPUS: &str = "corpus/files";
const SNAPSHOTS: &str = "harness/conformance/tests/snapshots";

#[derive(clap::Args)]
pub struct Args {
    /// Record only the cases of a type of this name, or else those whose names hold this
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    #[command(flatten)]
    mode: Mode,
}

pub fn run(Args { filters, mode }: &Args) -> Result<()> {
    let (shell, committed) = (crate::shell()?, Records::in_folder(&crate::root().join(DUMPS)));
    if mode.check {
        let unpinned = shell.var(GGML_OVERRIDE).is_ok_and(|source| !source.is_empty());
        ensure!(!unpinned, "--check is against the pins, so {GGML_OVERRIDE} must not be set");
        let source = committed.identity(Reference::Ggml)?.source;
        ensure!(
            !source.starts_with(LOCAL_PREFIX),
            "the dumps come from an {source}; pin that source, and record again"
        );
    }
    for ty in TensorType::ALL {
        ty.check_description().map_err(|mistake| anyhow!("the description of {ty} is wrong: {mistake}"))?;
    }
    let cases = ggufcheck_corpus::cases();
    let chosen = choose(&cases, filters, &committed)?;
    let types = cases.iter().filter(|case| chosen.contains(&case.name)).filter_map(|case| case.ty);
    let inputs = inputs::missing(&types.unique().collect_vec())?;
    if !inputs.is_empty() {
        mode.apply("record", &inputs, &[])?;
        // The corpus embeds its inputs, so it must be built again.
        return Ok(cmd!(shell, "cargo xtask record").args(filters).quiet().run()?);
    }

    let (runnable, kept): (Vec<_>, Vec<_>) = cases.iter().partition(|case| {
        chosen.contains(&case.name) && references_of(case).iter().all(|reference| reference.obstacle().is_none())
    });
    for obstacle in kept.iter().flat_map(|case| references_of(case)).filter_map(Reference::obstacle).unique() {
        println!("skipped: {obstacle}, so its dumps are neither made nor checked");
    }
    eprintln!("recording {} cases", runnable.len());
    let bar = ProgressBar::new(runnable.len() as u64);
    let mut recording = committed.files_of(&kept)?;
    recording.extend(recorder::record(&runnable, &cases, || bar.inc(1))?);
    bar.finish_and_clear();

    let mut files: Files = recording.iter().map(|(path, bytes)| (format!("{DUMPS}/{path}"), bytes.clone())).collect();
    let records = Records::of(recording);
    record::changes(&runnable, &committed, &records).iter().for_each(|change| println!("{change}"));
    for reference in Reference::ALL {
        records.identity(reference)?.types_we_lack(reference).iter().for_each(|notice| println!("{notice}"));
    }
    let ours = cases.par_iter().filter(|case| chosen.contains(&case.name) && record::has_snapshot(case)).map(own_files);
    files.extend(ours.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    files.extend(crate::docs::pages(&cases, &records)?);
    files.extend([foreign::table(&records)?]);
    // Written even so: the dumps are what explains a disagreement.
    let faults = audit(&cases, &records);
    mode.apply("record", &files, if filters.is_empty() { &[DUMPS, CORPUS, SNAPSHOTS] } else { &[DUMPS] })?;
    ensure!(faults.is_empty(), faults.join("\n"));
    Ok(())
}

/// The names of the cases that the filters pick. A reference that has changed answers all of its cases anew.
fn choose<'a>(cases: &'a [Case], filters: &[String], committed: &Records) -> Result<BTreeSet<&'a String>> {
    let picks = |filter: &String, case: &Case| match TensorType::from_name(filter) {
        Some(ty) => case.ty == Some(ty),
        None => case.name.to_lowercase().contains(&filter.to_lowercase()),
    };
    for filter in filters {
        ensure!(cases.iter().any(|case| picks(filter, case)), "{filter:?} is no type, and is in no case's name");
    }
    let is_named = |case: &Case| filters.is_empty() || filters.iter().any(|filter| picks(filter, case));
    let mut changed = Vec::new();
    for reference in cases.iter().filter(|case| is_named(case)).flat_map(references_of).unique() {
        if reference.obstacle().is_none() {
            let source = reference.build()?.source;
            changed.extend(committed.identity(reference).is_ok_and(|old| old.source != source).then_some(reference));
        }
    }
    let is_chosen = |case: &&Case| is_named(case) || references_of(case).iter().any(|it| changed.contains(it));
    Ok(cases.iter().filter(is_chosen).map(|case| &case.name).collect())
}

/// A case's snapshot, and the file itself if it is small.
fn own_files(case: &Case) -> Result<Files> {
    let snapshot = record::snapshot(case)?.map_err(anyhow::Error::msg)?;
    // insta's form, whose header is YAML.
    let why =
        if case.why.contains([':', ',', '\'', '"', '#', '`']) { format!("{:?}", case.why) } else { case.why.clone() };
    let snapshot = format!("---\nsource: {SNAPSHOTS}.rs\ndescription: {why}\n---\n{}\n", snapshot.trim_end());
    let mut files = Files::from([(format!("{SNAPSHOTS}/{}.snap", case.name.replace('/', "--")), snapshot.into())]);
    if let Source::Small(make) = &case.source {
        files.insert(format!("{CORPUS}/{}", case.file_name()), make());
    }
    Ok(files)
}
