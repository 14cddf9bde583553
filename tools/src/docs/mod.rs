//! The pages of `docs/` that follow from the formats and the recorded dumps.

mod disagreements;
mod formats;

use std::fmt::Display;

use anyhow::Result;
use ggufcheck_conformance::record::Records;
use ggufcheck_corpus::Case;
use itertools::Itertools;

use crate::generated::Files;

const NOTICE: &str = "<!-- Written by `cargo xtask record`. -->";

pub fn pages(cases: &[Case], records: &Records) -> Result<Files> {
    let pages = [("formats", formats::page(cases, records)?), ("disagreements", disagreements::page(cases, records)?)];
    Ok(pages.map(|(name, text)| (format!("docs/{name}.md"), format!("{NOTICE}\n{text}").into())).into())
}

/// A Markdown table.
pub fn table(heading: impl IntoIterator<Item = impl Display>, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let heading = heading.into_iter().map(|cell| cell.to_string()).collect_vec();
    let rule = vec!["---".into(); heading.len()];
    [heading, rule].into_iter().chain(rows).map(|cells| format!("| {} |\n", cells.join(" | "))).collect()
}
