//! Running the references over the corpus.

use std::collections::btree_map::Entry::Vacant;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use flate2::Compression;
use flate2::write::GzEncoder;
use ggufcheck_corpus::Case;
use ggufcheck_reference::{cache, sha256};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::dump::{Dump, Entry};
use crate::files::{Workspace, write_whole};
use crate::record::{
    Digested, Record, Recorded, Recording, Records, fingerprint, identify, identity_path, record_path, references_of,
    values_path,
};
use crate::subject::{Lapse, Opened, Reply};
use crate::task::{self, Examiner};

/// Builds the references and runs them over `cases`, which are among `all`.
/// Values that are not to be committed go to the cache.
pub fn record(cases: &[&Case], all: &[Case], progress: impl Fn() + Sync) -> Result<Recording> {
    let (mut recording, mut subjects) = (Recording::new(), BTreeMap::new());
    for reference in cases.iter().flat_map(|case| references_of(case)).unique() {
        let identity = identify(reference, &reference.build()?)?;
        identity.check_types(reference)?;
        recording.insert(identity_path(reference), pretty(&identity)?);
    }
    for case in cases {
        for reference in references_of(case) {
            if let Vacant(entry) = subjects.entry((reference, case.task)) {
                entry.insert(task::of(case.task).reference(reference)?);
            }
        }
    }
    let workspace = Workspace::new()?;
    let record_case = |case: &Case| {
        let (file, mut files) = (workspace.place(case, all)?.map_err(anyhow::Error::msg)?, Recording::new());
        for reference in references_of(case) {
            let examiner = task::of(case.task);
            let reply = examiner.answers(case, &file, &*subjects[&(reference, case.task)])?;
            let dump = digest(reply, examiner, case, &mut files)?;
            files.insert(
                record_path(reference, &case.name),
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

impl Records {
    /// The files that hold these cases' dumps, to be kept when only other cases are recorded.
    pub fn files_of(&self, cases: &[&Case]) -> Result<Recording> {
        let mut paths = BTreeSet::new();
        for case in cases {
            for reference in references_of(case) {
                paths.extend([identity_path(reference), record_path(reference, &case.name)]);
                let dump = self.record(reference, &case.name)?.dump;
                let tensors = dump.contents().filter(|_| case.is_small()).into_iter().flat_map(|it| &it.tensors);
                paths.extend(tensors.filter_map(|tensor| tensor.sha256.as_deref()).map(values_path));
            }
        }
        paths.into_iter().map(|path| Ok((path.clone(), self.file(&path)?.into_owned()))).collect()
    }
}

/// Moves the values out of a dump, leaving their digests.
fn digest(reply: Reply<Opened>, examiner: &dyn Examiner, case: &Case, files: &mut Recording) -> Result<Recorded> {
    let opened = match reply.answer {
        Ok(opened) => opened,
        Err(Lapse::TimedOut(_)) => return Ok(Recorded::TimedOut),
        Err(Lapse::Crashed(reason)) => return Ok(Recorded::Crashed { reason }),
        Err(lapse) => anyhow::bail!("{}\n{}", crate::Status::from(lapse), reply.log),
    };
    let contents = match &opened.dump {
        Dump::Accepted(contents) => contents,
        Dump::Rejected { reason } => {
            // The lines after the first may name this machine's folders.
            return Ok(Recorded::Rejected { reason: reason.0.lines().next().unwrap_or_default().as_bstr().into() });
        }
    };
    let mut recorded = contents.clone().map_tensors(|tensor| Digested { tensor, sha256: None });
    if !case.is_small() {
        recorded.metadata = recorded.metadata.map(|entries| entries.into_iter().map(Entry::digested).collect());
    }
    for (index, Digested { tensor, sha256: digest }) in recorded.tensors.iter_mut().enumerate() {
        tensor.ty.make_ascii_uppercase();
        let Ok(values) = opened.values(contents, index).and_then(|values| values.data.all()) else { continue };
        let values = examiner.canonical(tensor, &values);
        let path = values_path(digest.insert(sha256(&values)));
        if !case.is_small() {
            keep_in_cache(&cache::root()?.join(path), &values)?;
        } else if let Vacant(entry) = files.entry(path) {
            entry.insert(deflate(&values, Compression::best())?);
        }
    }
    Ok(Recorded::Accepted(recorded))
}

fn keep_in_cache(path: &Path, values: &[u8]) -> Result<()> {
    if path.exists() { Ok(()) } else { write_whole(path, deflate(values, Compression::fast())?) }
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
