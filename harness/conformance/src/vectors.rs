//! The corpus and its expected values as plain files, for tests that want no harness.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ggufcheck_corpus::{Case, Source, Tier};
use ggufcheck_reference::Reference;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::compare::{Layout, Scope};
use crate::expect::Expected;
use crate::judge::{Judge, trial_names};
use crate::record::Records;

/// What was written.
#[derive(Debug, Serialize)]
pub struct Written {
    /// GGUF files.
    pub files: usize,
    /// Tensors with expected values.
    pub tensors: usize,
    /// The cases that were left out, and why.
    pub left_out: Vec<String>,
}

/// Writes every case but the graphs below `folder`, which must be new or empty, and `manifest.json` last.
pub fn write(folder: &Path) -> Result<Written> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    ensure!(folder.read_dir()?.next().is_none(), "{} is not empty", folder.display());
    let (records, mut cases, mut left_out) = (Records::built_in(), ggufcheck_corpus::cases(), Vec::new());
    cases.retain(|case| !case.is_graph());
    cases.retain(|case| {
        let reason = match case.source {
            Source::Small(_) | Source::Big(_) => return true,
            Source::Sparse(_) => "a copy of it would take gigabytes",
            Source::Public(_) => "it is not ours to hand out",
        };
        left_out.push(format!("{}: {reason}", case.name));
        false
    });
    let entries = cases.par_iter().map(|case| write_case(case, &records, folder)).collect::<Result<Vec<_>>>();
    let entries = entries.with_context(|| format!("cannot write to {}", folder.display()))?;
    let references =
        Reference::ALL.map(|reference| Ok((reference.to_string(), json!(records.current_identity(reference)?))));
    let references = references.into_iter().collect::<Result<serde_json::Map<_, _>>>()?;
    let tensors = entries
        .iter()
        .filter_map(|entry| entry["tensors"].as_array())
        .flatten()
        .filter(|tensor| tensor["values"].is_string())
        .count();
    let manifest = json!({ "format": 1, "references": references, "left_out": left_out, "cases": entries });
    crate::known::replace(&folder.join("manifest.json"), serde_json::to_vec_pretty(&manifest)?)?;
    Ok(Written { files: cases.len(), tensors, left_out })
}

fn write_case(case: &Case, records: &Records, folder: &Path) -> Result<Json> {
    let file = case.write_below(folder)?;
    records.check_fresh(case, &file)?;
    let expected = Expected::of(case, records)?;
    let mut entry = json!({ "name": case.name, "file": case.file_name(), "tier": case.tier, "why": case.why });
    let Some(standard) = expected.standards.first().filter(|_| case.tier != Tier::MustReject) else { return Ok(entry) };
    let judge = Judge::new(case, &expected, records, &file);
    let mut tensors = Vec::new();
    for (index, (recorded, trial)) in expected.tensors().iter().zip(&trial_names(case, &expected)[1..]).enumerate() {
        let mut tensor =
            json!({ "name": recorded.name, "type": recorded.ty, "ne": recorded.ne, "n_bytes": recorded.n_bytes });
        if standard.scope == Scope::SameFile {
            tensor["offset"] = json!(recorded.offset);
        }
        if let Some(digest) = expected.digest(index) {
            // The index keeps apart names that differ only in case.
            let stem = format!("{}/{index}-{}", case.name, trial.rsplit('/').next().unwrap_or_default());
            let mut add = |part: &str, bytes: &[u8]| {
                tensor[part] = json!(format!("{stem}.{part}"));
                fs::create_dir_all(folder.join(&case.name))
                    .and_then(|()| fs::write(folder.join(format!("{stem}.{part}")), bytes))
            };
            add(
                "values",
                judge
                    .expected_values(index, digest)?
                    .with_context(|| format!("{trial}: no values have the recorded digest"))?,
            )?;
            if let Some(blocks) = judge.our_tensor(index).and_then(|ours| ours.blocks(0..ours.n_values()).ok()) {
                add("blocks", &blocks)?;
            }
            let Layout { bytes, float } = Layout::of(recorded.known_type());
            tensor["dtype"] = json!(format!("<{}{bytes}", if float { 'f' } else { 'i' }));
        }
        tensors.push(tensor);
    }
    (entry["metadata"], entry["tensors"]) = (json!(standard.contents.metadata), json!(tensors));
    Ok(entry)
}
