//! The corpus and its right answers as plain files, for tests that want no harness.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use gguf_exact::{Gguf, TensorType};
use ggufcheck_corpus::{Case, RawWriter, Source, Task, Tier};
use ggufcheck_reference::Reference;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::compare::{Dtype, Scope};
use crate::files::{Workspace, write_whole};
use crate::judge::Judge;
use crate::oracle::{Oracle, RecordedOracle};
use crate::record::{Records, references_of};
use crate::task::{self, Vector};

/// In the small set, a file beyond this size is compressed, and one with more tensors than this is left out.
const SMALL: (usize, usize) = (8 << 10, 32);

/// What was written.
#[derive(Debug, Serialize)]
pub struct Written {
    /// Cases.
    pub files: usize,
    /// Requests with their right answers.
    pub tensors: usize,
    /// The cases that were left out, and why.
    pub left_out: Vec<String>,
}

struct Folder<'a> {
    path: &'a Path,
    small: bool,
    records: Records,
}

/// Writes the cases whose names hold `filter` below `path`, which must be new or empty, and `manifest.json` last.
pub fn write(path: &Path, filter: &str, small: bool) -> Result<Written> {
    let all = ggufcheck_corpus::cases();
    let lower = filter.to_lowercase();
    // A fork's type is nobody's duty, so the filter must name it.
    let is_spared = |ty: TensorType| ty.fork().is_some() && !lower.contains(&ty.name().to_lowercase());
    let wanted = |case: &&Case| case.name.to_lowercase().contains(&lower) && !case.ty.is_some_and(is_spared);
    let (public, cases): (Vec<_>, Vec<_>) =
        all.iter().filter(wanted).partition(|case| matches!(case.source, Source::Public(_)));
    ensure!(!cases.is_empty(), "no case has {filter:?} in its name");
    fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))?;
    ensure!(path.read_dir()?.next().is_none(), "{} is not empty", path.display());
    let (folder, workspace) = (Folder { path, small, records: Records::built_in() }, Workspace::new()?);
    let write_case = |case: &&Case| folder.case(case, &workspace.place(case, &all)?.map_err(anyhow::Error::msg)?);
    let written = cases.par_iter().map(write_case).collect::<Result<Vec<_>>>();
    let written = written.with_context(|| format!("cannot write to {}", path.display()))?;
    let (entries, lines): (Vec<_>, Vec<_>) = written.into_iter().flatten().unzip();
    let identity =
        |reference: Reference| Ok((reference.to_string(), json!(folder.records.current_identity(reference)?)));
    let references = cases
        .iter()
        .flat_map(|case| references_of(case))
        .unique()
        .map(identity)
        .collect::<Result<serde_json::Map<_, _>>>()?;
    let left_out = public.iter().map(|case| format!("{}: it is not ours to hand out", case.name)).collect_vec();
    // Programs that follow `cases` expect a GGUF file with values in each.
    let (files, requests): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry["file"].is_string());
    let manifest =
        json!({ "format": 1, "references": references, "left_out": left_out, "cases": files, "more": requests });
    let lines = lines.concat();
    folder.add("index.tsv", lines.iter().map(|line| format!("{line}\n")).join(""))?;
    folder.add("README.md", include_str!("README.md"))?;
    folder.add("LICENSES.md", include_str!("LICENSES.md"))?;
    let manifest = if small { serde_json::to_vec(&manifest) } else { serde_json::to_vec_pretty(&manifest) };
    write_whole(&path.join("manifest.json"), manifest?)?;
    Ok(Written {
        files: entries.len(),
        tensors: lines.iter().filter(|line| !line.starts_with("read")).count(),
        left_out,
    })
}

impl Folder<'_> {
    fn add(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<String> {
        let path = self.path.join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, contents).map(|()| name.into())?)
    }

    /// A case's entry in the manifest and its lines in the index, if it has anything to hand out.
    fn case(&self, case: &Case, path: &Path) -> Result<Option<(Json, Vec<String>)>> {
        self.records.check_fresh(&case.name, &references_of(case), path)?;
        let (oracle, file) = (RecordedOracle::of(case, &self.records)?, Gguf::open(path).ok());
        let vectors =
            task::of(case.task).vectors(&mut Judge::new(case, path, file.as_ref(), &oracle, &|_| {}), self.small)?;
        let is_file = task::ways(case.task).iter().any(|way| way.tries_file());
        let is_whole = case.task == Task::Read || !self.small;
        if (vectors.is_empty() && case.task != Task::Read)
            || (self.small && case.task == Task::Read && vectors.len() > SMALL.1)
        {
            return Ok(None);
        }
        let mut entry = json!({ "name": case.name, "task": case.task, "tier": case.tier, "why": case.why });
        let (name, mut lines) = (case.file_name(), Vec::new());
        if is_file {
            let (key, name) = match (&case.source, &file) {
                (Source::Sparse(_), Some(file)) => {
                    ("extents", self.add(&format!("{}.extents", case.name), extents(file))?)
                }
                _ if !is_whole => ("file", self.add(&name, rebuilt(&vectors)?)?),
                _ => match fs::read(path)? {
                    bytes if self.small && bytes.len() > SMALL.0 => {
                        ("gzip", self.add(&format!("{name}.gz"), gzip(&bytes)?)?)
                    }
                    bytes => ("file", self.add(&name, bytes)?),
                },
            };
            lines.push(format!("read\t{}\t0\t{name}\t-\t-", case.tier));
            entry[key] = name.into();
        }
        let Some(reading) = oracle.expected().readings.first().filter(|_| case.tier != Tier::MustReject) else {
            return Ok(Some((entry, lines)));
        };
        // A folder for each case would take more room than its files.
        let (mut tensors, joint) = (Vec::new(), if self.small { '.' } else { '/' });
        for (index, Vector { name, tensor, parts }) in vectors.into_iter().enumerate() {
            let mut json =
                json!({ "name": tensor.name, "type": tensor.ty, "ne": tensor.ne, "n_bytes": tensor.n_bytes });
            if is_file && is_whole && reading.scope == Scope::SameFile {
                json["offset"] = json!(tensor.offset);
            }
            let Dtype { bytes, float } = Dtype::of(tensor.known_type());
            let mut paths = Vec::new();
            for (part, contents) in parts {
                // The index keeps apart names that differ only in case.
                let path = contents
                    .map(|contents| self.add(&format!("{}{joint}{index}-{name}.{part}", case.name), contents))
                    .transpose()?;
                path.iter().for_each(|path| json[part] = json!(path));
                paths.push(path.unwrap_or("-".into()));
                json["dtype"] = json!(format!("<{}{bytes}", if float { 'f' } else { 'i' }));
            }
            if let [first, rest @ .., answer] = &paths[..] {
                let (task, second) =
                    (if case.task == Task::Read { "tensor".into() } else { case.task.to_string() }, rest.first());
                let columns = tensor.ne.first().unwrap_or(&1);
                lines.push(format!(
                    "{task}\t{}\t{columns}\t{first}\t{}\t{answer}",
                    tensor.ty,
                    second.map_or("-", String::as_str)
                ));
            }
            tensors.push(json);
        }
        (entry["metadata"], entry["tensors"]) = (json!(reading.contents.metadata), json!(tensors));
        Ok(Some((entry, lines)))
    }
}

/// A file of just these tensors, the last with no padding behind it if its size allows.
fn rebuilt(vectors: &[Vector]) -> Result<Vec<u8>> {
    let mut writer = RawWriter::default();
    writer.key("general.architecture", "ggufcheck".into());
    for Vector { tensor, parts, .. } in vectors {
        let (ty, blocks) = tensor.known_type().zip(parts[0].1.as_ref()).context("a vector has blocks")?;
        writer.tensor(&tensor.name.0, ty, &tensor.ne, blocks)?;
    }
    Ok(writer.to_bytes())
}

/// A file that is nearly all zeros, as lines of an offset and the bytes there in hex. The last ends the file.
fn extents(file: &Gguf) -> String {
    let start = &file.bytes()[..SMALL.0];
    let header = &start[..start.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let tensors = file.tensors().map(|tensor| (tensor.offset(), tensor.data().unwrap_or_default()));
    let all = [(0, header)].into_iter().chain(tensors).chain([(file.bytes().len() as u64 - 1, &[0][..])]);
    all.map(|(offset, bytes)| format!("{offset} {}\n", hex::encode(bytes))).collect()
}

fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}
