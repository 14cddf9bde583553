//! Running subjects over the corpus.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use gguf_exact::SimdLevel;
use ggufcheck_corpus::{Case, Source};
use ggufcheck_reference::Reference;
use itertools::Itertools;
use rayon::prelude::*;
use tempfile::TempDir;

use crate::expect::Expected;
use crate::judge::{Judge, skipped, trial_names};
use crate::known::Known;
use crate::record::Records;
use crate::report::Report;
use crate::subject::{dump_or_crash, process::check_interrupt};
use crate::{OurGraph, Ours, Outcome, Status, Subject, models};

/// If this many files time out before any is read, the subject is taken to hang on all.
const HOPELESS: usize = 4;

/// Subjects, and the corpus and recorded dumps to try them on.
pub struct Suite {
    pub(crate) subjects: Vec<Box<dyn Subject>>,
    graphs: Box<dyn Subject>,
    pub(crate) cases: Vec<Case>,
    pub(crate) records: Records,
    pub(crate) known: Option<Known>,
}

/// A temporary folder for the corpus files.
pub(crate) struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Result<Self> {
        Ok(Self(TempDir::with_prefix("ggufcheck-").context("cannot make a temporary folder")?))
    }

    /// Puts a case's file where a subject can read it, with the other shards beside it; or says why not.
    pub fn place(&self, case: &Case, all: &[Case]) -> Result<Result<PathBuf, String>> {
        if let Source::Public(model) = case.source {
            return models::find_model(model);
        }
        // Each case has a folder of its own, so that no file is rewritten while it is being read.
        let folder = self.0.path().join(case.name.replace('/', "-"));
        let write =
            |case: &Case| case.write_below(&folder).with_context(|| format!("cannot write to {}", folder.display()));
        all.iter().filter(|other| case.shards.contains(&&*other.name)).try_for_each(|shard| write(shard).map(drop))?;
        write(case).map(Ok)
    }
}

impl Suite {
    /// Our own implementation, at every SIMD level that this CPU has, and our compute graph.
    pub fn ours() -> Self {
        Self::new(SimdLevel::available().into_iter().map(|level| Box::new(Ours(level)) as _).collect())
    }

    /// Somebody's implementation. It only reads files, so it gets no graph cases.
    pub fn of(subject: impl Subject + 'static) -> Self {
        Self::new(vec![Box::new(subject)]).with_cases(|case| !case.is_graph())
    }

    fn new(subjects: Vec<Box<dyn Subject>>) -> Self {
        let (cases, records) = (ggufcheck_corpus::cases(), Records::built_in());
        Self { subjects, graphs: Box::new(OurGraph), cases, records, known: None }
    }

    /// Gives the graph cases of [`Suite::ours`] to another subject than [`OurGraph`].
    pub fn with_graphs(self, subject: impl Subject + 'static) -> Self {
        Self { graphs: Box::new(subject), ..self }
    }

    /// Expects the failures and unsupported cases of this list, and no others.
    pub fn with_known(self, known: Known) -> Self {
        Self { known: Some(known), ..self }
    }

    /// Compares with other dumps than the built-in ones.
    pub fn with_records(self, records: Records) -> Self {
        Self { records, ..self }
    }

    /// Keeps only some of the cases.
    pub fn with_cases(mut self, keep: impl Fn(&Case) -> bool) -> Self {
        self.cases.retain(keep);
        self
    }

    /// Runs the trials whose names hold `filter`, in any letter case. `progress` gets cases done and in all.
    pub fn run(&self, filter: &str, progress: impl Fn(usize, usize) + Sync) -> Result<Report> {
        let identities = Reference::ALL.map(|reference| Ok((reference, self.records.current_identity(reference)?)));
        let identities = identities.into_iter().collect::<Result<_>>()?;
        let lower = filter.to_lowercase();
        let wanted = |trial: &str| trial.to_lowercase().contains(&lower);
        let mut chosen = self
            .cases
            .par_iter()
            .map(|case| Ok((case, Expected::of(case, &self.records)?)))
            .collect::<Result<Vec<_>>>()?;
        chosen.retain(|(case, expected)| trial_names(case, expected).iter().any(|trial| wanted(trial)));
        ensure!(!chosen.is_empty(), "no trial has {filter:?} in its name");

        let workspace = Workspace::new()?;
        let (done, timeouts, responsive) = (AtomicUsize::new(0), AtomicUsize::new(0), AtomicBool::new(false));
        let run = |(case, expected): &(&Case, Expected)| {
            if timeouts.load(Relaxed) >= HOPELESS && !responsive.load(Relaxed) {
                return Ok(skipped(case, expected, "every file so far has timed out"));
            }
            let outcomes = self.run_case(case, expected, &workspace)?;
            match outcomes[0].status {
                Status::Timeout => drop(timeouts.fetch_add(1, Relaxed)),
                Status::Skipped(_) => {}
                _ => responsive.store(true, Relaxed),
            }
            progress(done.fetch_add(1, Relaxed) + 1, chosen.len());
            Ok(outcomes)
        };
        let outcomes = chosen.par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()?;
        // A file that was not read explains its tensors, so its trial stays whenever one of theirs does.
        let outcomes = outcomes
            .into_iter()
            .flatten()
            .filter(|outcome| wanted(&outcome.trial) || (outcome.is_file() && !matches!(outcome.status, Status::Pass)));
        let mut report = Report::new(self.name(), identities, outcomes.collect());
        report.why = chosen.iter().map(|(case, _)| (case.name.clone(), case.why.clone())).collect();
        report.filter = filter.into();
        self.known.iter().for_each(|known| report.expect(known));
        Ok(report)
    }

    /// Of several subjects' outcomes for a trial, the first bad one counts.
    pub(crate) fn run_case(&self, case: &Case, expected: &Expected, workspace: &Workspace) -> Result<Vec<Outcome>> {
        check_interrupt()?;
        let file = match workspace.place(case, &self.cases)? {
            Ok(file) => file,
            Err(reason) => return Ok(skipped(case, expected, &reason)),
        };
        self.records.check_fresh(case, &file)?;
        let judge = Judge::new(case, expected, &self.records, &file);
        let mut merged: Vec<Outcome> = Vec::new();
        let subjects = if case.is_graph() { std::slice::from_ref(&self.graphs) } else { &self.subjects[..] };
        for subject in subjects {
            for (index, mut outcome) in judge.judge(&dump_or_crash(&**subject, &file)?)?.into_iter().enumerate() {
                if subjects.len() > 1 && outcome.status.is_bad() {
                    outcome.output = subject.name();
                }
                match merged.get_mut(index) {
                    None => merged.push(outcome),
                    Some(earlier) if outcome.status.is_bad() && !earlier.status.is_bad() => *earlier = outcome,
                    Some(_) => {}
                }
            }
        }
        Ok(merged)
    }

    fn name(&self) -> String {
        let names = self.subjects.iter().map(|subject| subject.name()).collect_vec();
        // "gguf-exact at AVX2, SSE2", not the whole name each time.
        let shared = names[0].rfind(' ').map_or(0, |space| space + 1);
        [&names[0][..]].into_iter().chain(names[1..].iter().map(|name| &name[shared..])).join(", ")
    }
}
