//! An implementer's list of known failures and unsupported cases.
//!
//! ```text
//! # A comment.
//! values/q4_k/*        wrong-value   # every tensor of the case
//! values/q4_k/baseline pass          # but this one
//! reject/duplicate-key accepted
//! ```

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use strum::VariantArray;

use crate::compare::Class;
use crate::report::Report;
use crate::{Outcome, Status};

const HEADING: &str = "# Known failures and unsupported cases, for `ggufcheck test --known`. `--bless` rewrites the lines and keeps \
                       the comments.\n# Each line is a trial and how it goes. CASE/* stands for the tensors that have no line of their own.\n";
const PASS: &str = "pass";
const KINDS: [&str; 8] = [PASS, "unsupported", "crash", "timeout", "rejected", "accepted", "header", "wrong-size"];

/// A list of known failures.
#[derive(Debug)]
pub struct Known {
    path: PathBuf,
    lines: BTreeMap<String, Line>,
    /// Comments before the first blank line, or all of them if there are no other lines.
    heading: String,
    /// Comments behind the last line.
    ending: String,
}

#[derive(Clone, Debug, Default)]
struct Line {
    number: usize,
    kind: &'static str,
    above: String,
    beside: String,
}

impl Known {
    /// Reads a list.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).with_context(|| format!("cannot read {} (`--bless` writes it)", path.display()))?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            anyhow!("{}, line {line}: this is not UTF-8; save the file as that", path.display())
        })?;
        Self::parse(path, text)
    }

    /// Reads a list, or starts one.
    pub fn read_or_new(path: &Path) -> Result<Self> {
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::parse(path, HEADING),
            _ => Self::read(path),
        }
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let (mut lines, mut heading, mut comments) = (BTreeMap::<_, Line>::new(), String::new(), String::new());
        for (number, line) in (1..).zip(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").split(['\n', '\r'])) {
            let (entry, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
            let place = || format!("{}, line {number}", path.display());
            match entry.split_whitespace().collect_vec()[..] {
                [] if !comment.is_empty() => comments += &format!("{comment}\n"),
                [] if lines.is_empty() => heading += &std::mem::take(&mut comments),
                [] => {}
                [trial, _] if !is_trial(trial) => bail!("{}: {trial:.80?} is not a trial's name, or CASE/*", place()),
                [trial, kind] => {
                    let kinds = KINDS.into_iter().chain(Class::VARIANTS.iter().map(Into::into));
                    let Some(kind) = kinds.clone().find(|known| known.eq_ignore_ascii_case(kind)) else {
                        bail!("{}: {kind:?} is not one of {}", place(), kinds.format(", "));
                    };
                    let line = Line { number, kind, above: std::mem::take(&mut comments), beside: comment.into() };
                    if let Some(earlier) = lines.insert(trial.to_owned(), line) {
                        bail!("{}: {trial:?} is already on line {}", place(), earlier.number);
                    }
                }
                _ => bail!(
                    "{}: expected a trial and a kind, as in `values/q4_k/* wrong-value`, not {entry:.80?}",
                    place()
                ),
            }
        }
        Ok(Self { path: path.into(), lines, heading, ending: comments })
    }

    /// The line that speaks of a trial, and how it names the trial.
    fn line_for(&self, trial: &str) -> Option<(&String, &Line)> {
        let all_of_case = || {
            self.lines.get_key_value(&format!("{}/*", trial.rsplit_once('/').filter(|(case, _)| case.contains('/'))?.0))
        };
        self.lines.get_key_value(trial).or_else(all_of_case)
    }

    /// How an outcome departs from the list, if it does.
    pub fn surprise(&self, outcome: &Outcome) -> Option<String> {
        let (trial, found) = (&outcome.trial, outcome.status.kind().unwrap_or(PASS));
        match self.line_for(trial).map(|(_, line)| line).filter(|line| line.kind != PASS) {
            _ if matches!(outcome.status, Status::Skipped(_)) => None,
            None if found == PASS => None,
            None if found == "unsupported" => Some(format!("{trial}: newly unsupported")),
            None => Some(format!("{trial}: new failure, {found}")),
            Some(line) if line.kind == found => None,
            Some(line) if found == PASS => {
                Some(format!("{trial}: passes, but line {} says {}", line.number, line.kind))
            }
            Some(line) => Some(format!("{trial}: {found}, but line {} says {}", line.number, line.kind)),
        }
    }

    /// The lines that speak of none of these trials.
    pub(crate) fn stale<'a>(&self, trials: impl Iterator<Item = &'a str>) -> Vec<String> {
        let used: HashSet<_> = trials.filter_map(|trial| self.line_for(trial)).map(|(name, _)| name).collect();
        let unused = self.lines.iter().filter(|(name, _)| !used.contains(name));
        unused.map(|(name, line)| format!("{name}: stale, line {} speaks of no trial that ran", line.number)).collect()
    }

    /// Every way in which a run departs from the list. Only a whole run can show that a line is stale.
    pub(crate) fn check(&self, report: &Report) -> Vec<String> {
        let mut surprises = report.outcomes.iter().filter_map(|outcome| self.surprise(outcome)).collect_vec();
        if report.filter.is_empty() {
            let not_run = skipped_cases(report);
            let live =
                |outcome: &&Outcome| !matches!(outcome.status, Status::Skipped(_)) || not_run.contains(&*outcome.case);
            surprises.extend(self.stale(report.outcomes.iter().filter(live).map(|outcome| &*outcome.trial)));
        }
        surprises
    }

    /// Rewrites the file to say what a run found. Comments stay, and so do the lines of trials that were not run.
    pub fn bless(mut self, report: &Report) -> Result<Self> {
        ensure!(report.compared_something(), "nothing was compared, so {} is left as it is", self.path.display());
        let (mut kinds, not_run) = (BTreeMap::new(), skipped_cases(report));
        for (name, line) in &self.lines {
            let case = name.split('/').take(2).join("/");
            if !report.filter.is_empty() || not_run.contains(&*case) {
                kinds.insert(name.clone(), line.kind);
            }
        }
        let ran = report.outcomes.iter().filter(|outcome| !matches!(outcome.status, Status::Skipped(_)));
        for ((case, is_file), outcomes) in &ran.chunk_by(|outcome| (&outcome.case, outcome.is_file())) {
            let found = outcomes.map(|outcome| (&outcome.trial, outcome.status.kind().unwrap_or(PASS))).collect_vec();
            let all = format!("{case}/*");
            // A filter may have left out tensors, which must go on meaning what they did.
            let whole = !is_file && case.to_lowercase().contains(&report.filter.to_lowercase());
            if whole {
                kinds.retain(|name, _| !name.starts_with(&all[..all.len() - 1]));
                let commonest = found
                    .iter()
                    .map(|(_, kind)| *kind)
                    .counts()
                    .into_iter()
                    .max_by_key(|&(kind, count)| (count, kind == PASS, kind));
                kinds.extend(commonest.filter(|&(kind, _)| kind != PASS).map(|(kind, _)| (all.clone(), kind)));
            }
            let default = kinds.get(&all).filter(|_| !is_file).copied().unwrap_or(PASS);
            for (trial, kind) in found {
                _ = if kind == default { kinds.remove(trial) } else { kinds.insert(trial.clone(), kind) };
            }
        }
        let mut text = format!("{}\n", self.heading);
        for (name, kind) in kinds {
            let Line { above, beside, .. } = self.lines.remove(&name).unwrap_or_default();
            text += &format!("{above}{}\n", format!("{name:<47} {kind:<13} {beside}").trim_end());
        }
        // A comment above a line that has gone may be about the next ones too.
        text.extend(self.lines.values().map(|line| &*line.above).chain([&*self.ending]));
        let text = text.trim_start();
        replace(&self.path, text)?;
        Self::parse(&self.path, text)
    }
}

/// Whether a name has the form of a trial's, so that a run with a filter does not pass over a garbled line.
fn is_trial(name: &str) -> bool {
    let plain = name.strip_suffix("/*").unwrap_or(name);
    plain.contains('/') && plain.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
}

/// The cases that could not be run at all, such as a model that cannot be downloaded.
fn skipped_cases(report: &Report) -> HashSet<&str> {
    let files = report.outcomes.iter().filter(|outcome| outcome.is_file());
    files.filter(|outcome| matches!(outcome.status, Status::Skipped(_))).map(|outcome| &*outcome.case).collect()
}

/// Writes a file whole or not at all, through any link, and makes its folder.
pub(crate) fn replace(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        // Renaming over a device or a pipe would remove it.
        ensure!(path.is_file() || !path.exists(), "it is not a regular file");
        let path = path.canonicalize().unwrap_or(path.into());
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
        file.write_all(contents.as_ref())?;
        Ok(file.commit()?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
