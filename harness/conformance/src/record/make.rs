//! Running the references over the corpus.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Vacant;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use flate2::Compression;
use flate2::write::GzEncoder;
use ggufcheck_corpus::Case;
use ggufcheck_reference::{Built, Reference, cache, ggml, sha256};
use rayon::prelude::*;
use serde::Serialize;
use xshell::Shell;

use super::{FORMAT, Identity, Record, fingerprint, identity_path, record_path, references_of, values_path};
use crate::compare::Layout;
use crate::dump::Entry;
use crate::suite::Workspace;
use crate::{Adapter, Dump, Subject};

/// A reference needs a second or two at most, except when a count sends gguf-py round a loop for ever.
const HANG: Duration = Duration::from_secs(15);

/// The files of `reference/dumps`, by their path in it.
pub type Recording = BTreeMap<String, Vec<u8>>;

/// Asks a built reference what it is.
pub fn identify(built: &Built) -> Result<Identity> {
    let json = Shell::new()?.cmd(&built.command[0]).args(&built.command[1..]).arg("--types").read()?;
    let mut identity = Identity { format: FORMAT, source: built.source.clone(), ..serde_json::from_str(&json)? };
    identity.types.iter_mut().for_each(|info| info.name.make_ascii_uppercase());
    Ok(identity)
}

/// Builds both references and runs them over `cases`. Values that are not to be committed go to the cache.
pub fn record(cases: &[Case], progress: impl Fn() + Sync) -> Result<Recording> {
    let (mut recording, mut adapters) = (Recording::new(), BTreeMap::new());
    for reference in Reference::ALL {
        let built = reference.build()?;
        let identity = identify(&built)?;
        identity.check_types(reference)?;
        recording.insert(identity_path(reference), pretty(&identity)?);
        adapters.insert(reference, Adapter::new(reference, built.command, HANG));
    }
    let graphs = ggml::graph_adapter().context("cannot build ggml's CPU back end")?;
    let graphs = Adapter::new(Reference::Ggml, graphs.command, HANG);
    let workspace = Workspace::new()?;
    let record_case = |case: &Case| {
        let (file, mut files) = (workspace.place(case, cases)?.map_err(anyhow::Error::msg)?, Recording::new());
        for reference in references_of(case) {
            let adapter = if case.is_graph() { &graphs } else { &adapters[reference] };
            let dump = digest(adapter.dump(&file)?, case, &mut files)?;
            files.insert(
                record_path(*reference, &case.name),
                pretty(&Record { file_sha256: fingerprint(&file)?, dump })?,
            );
        }
        progress();
        anyhow::Ok(files)
    };
    let each = cases.par_iter().with_max_len(1).map(|case| record_case(case).with_context(|| case.name.clone()));
    recording.extend(each.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    Ok(recording)
}

/// Moves the values out of a dump, leaving their digests.
fn digest(mut dump: Dump, case: &Case, files: &mut Recording) -> Result<Dump> {
    if let Dump::Rejected { reason } = &mut dump {
        // What the reference printed follows the first line, and may name this machine's folders.
        reason.0 = reason.0.lines().next().unwrap_or_default().into();
    }
    let Dump::Accepted(contents) = &mut dump else { return Ok(dump) };
    if !case.is_small() {
        contents.metadata = contents.metadata.take().map(|entries| entries.into_iter().map(Entry::digested).collect());
    }
    for tensor in &mut contents.tensors {
        tensor.ty.make_ascii_uppercase();
        let Some(values) = tensor.values.take() else { continue };
        let values = Layout::of(tensor.known_type()).canonical(&values);
        let path = values_path(tensor.sha256.insert(sha256(&values)));
        if !case.is_small() {
            keep_in_cache(&cache::root()?.join(path), &values)?;
        } else if let Vacant(entry) = files.entry(path) {
            entry.insert(deflate(&values, Compression::best())?);
        }
    }
    Ok(dump)
}

fn keep_in_cache(path: &Path, values: &[u8]) -> Result<()> {
    if !path.exists() {
        let folder = path.parent().expect("it is in the cache");
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&deflate(values, Compression::fast())?)?;
        file.persist(path)?;
    }
    Ok(())
}

fn deflate(values: &[u8], level: Compression) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(values)?;
    Ok(encoder.finish()?)
}

/// JSON with each key, tensor or type on a line, so that a change reads well in a diff.
fn pretty(value: &impl Serialize) -> Result<Vec<u8>> {
    // Quotes inside strings are escaped, so these patterns cannot match there.
    let json = serde_json::to_string(value)?;
    let lines = ["key", "name", "id"]
        .iter()
        .fold(json, |json, first| json.replace(&format!("{{\"{first}\":"), &format!("\n{{\"{first}\":")));
    Ok((lines + "\n").into())
}
