//! Running subjects over the corpus.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, bail};
use gguf_exact::{Gguf, SimdLevel, TensorType};
use ggufcheck_corpus::{Case, Task};
use ggufcheck_reference::Reference;
use itertools::Itertools;
use rayon::prelude::*;

use crate::files::Workspace;
use crate::judge::Judge;
use crate::oracle::{Oracle, RecordedOracle};
use crate::record::{Records, references_of};
use crate::settle::{Sitting, settle};
use crate::subject::{Abilities, Offer, check_interrupt};
use crate::task::{self, Examiner};
use crate::{Failure, Grade, Known, OurGraph, Ours, Outcome, Policy, Report, Run, Skip, Status, Subject};

/// Subjects, the corpus and recorded dumps to try them on, and what it takes to pass.
pub struct Suite {
    subjects: Vec<Box<dyn Subject>>,
    pub(crate) cases: Vec<Case>,
    pub(crate) records: Records,
    required: Vec<TensorType>,
    policy: Policy,
}

/// A subject that takes a case in one way.
struct Entrant<'a> {
    index: usize,
    examiner: &'static dyn Examiner,
    way: &'static str,
    abilities: &'a Abilities,
}

impl Suite {
    /// Our own implementation, at every SIMD level that this CPU has, and our compute graph.
    pub fn ours() -> Self {
        let levels = SimdLevel::available().into_iter().map(|level| Box::new(Ours(level)) as _);
        Self::of_all(levels.chain([Box::new(OurGraph) as _]).collect()).require(TensorType::ALL.iter().copied())
    }

    /// Somebody's implementation.
    pub fn of(subject: impl Subject + 'static) -> Self {
        Self::of_all(vec![Box::new(subject)])
    }

    /// Several parts of one implementation. Where two take a trial, the worse outcome counts.
    pub fn of_all(subjects: Vec<Box<dyn Subject>>) -> Self {
        let (cases, records) = (ggufcheck_corpus::cases(), Records::built_in());
        Self { subjects, cases, records, required: Vec::new(), policy: Policy::default() }
    }

    /// Adds another part of the same implementation, such as its quantizer.
    pub fn and(mut self, subject: impl Subject + 'static) -> Self {
        self.subjects.push(Box::new(subject));
        self
    }

    /// Fails unless these types are supported.
    pub fn require(mut self, types: impl IntoIterator<Item = TensorType>) -> Self {
        self.required.extend(types);
        self
    }

    /// Passes what is no worse than this grade.
    pub fn allow(mut self, grade: Grade) -> Self {
        self.policy.allow = grade;
        self
    }

    /// Declares that the subject reads only headers.
    pub fn header_only(mut self) -> Self {
        self.policy.header_only = true;
        self
    }

    /// Expects the failures and unsupported cases of this list, and no others.
    pub fn with_known(mut self, known: Known) -> Self {
        self.policy.known = Some(known);
        self
    }

    /// Sets all that it takes to pass.
    pub fn with_policy(self, policy: Policy) -> Self {
        Self { policy, ..self }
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
        let lower = filter.to_lowercase();
        let report = self.run_where(&|trial| trial.to_lowercase().contains(&lower), &progress)?;
        if !report.outcomes.is_empty() {
            return Ok(report);
        }
        match self.cases.iter().find(|case| case.name.to_lowercase().contains(&lower)) {
            Some(case) => bail!("{filter:?} picks only tasks or types that were not declared, as in {}", case.name),
            None => bail!("no trial has {filter:?} in its name"),
        }
    }

    /// The names of the trials that the subjects take, among the cases that `is_wanted` picks.
    pub fn trials(&self, is_wanted: impl Fn(&Case) -> bool + Sync) -> Result<Vec<(&Case, Vec<String>)>> {
        let abilities = self.abilities()?;
        let of_case = |case| {
            let entrants = self.entrants(case, &abilities);
            let file = entrants.iter().any(|it| it.examiner.tries_file()).then(|| case.name.clone());
            let tensors = if entrants.is_empty() {
                Vec::new()
            } else {
                RecordedOracle::of(case, &self.records)?.expected().trials.clone()
            };
            Ok((case, file.into_iter().chain(tensors).collect()))
        };
        self.cases.par_iter().filter(|case| is_wanted(case)).map(of_case).collect()
    }

    /// Runs the trials that `is_wanted` picks by name.
    pub fn run_where(
        &self,
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Report> {
        self.run_among(&self.trials(|_| true)?, is_wanted, progress)
    }

    pub(crate) fn run_among(
        &self,
        trials: &[(&Case, Vec<String>)],
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<Report> {
        let identity = |reference| {
            let identity = self.records.current_identity(reference)?;
            identity.check_types(reference).map(|()| (reference, identity))
        };
        let chosen = trials
            .iter()
            .filter(|(_, names)| names.iter().any(|name| is_wanted(name)))
            .map(|&(case, _)| case)
            .collect_vec();
        let used = Reference::ALL.into_iter().chain(chosen.iter().flat_map(|case| references_of(case)));
        let references = used.unique().map(identity).collect::<Result<_>>()?;
        let (abilities, done) = (self.abilities()?, AtomicUsize::new(0));
        let mut sittings = self.sit(&chosen, &abilities, &|| progress(done.fetch_add(1, Relaxed) + 1, chosen.len()))?;

        // Whether a type is supported shows in all its cases, chosen or not. A required type's first case will do.
        let unanswered = sittings.iter().map(|it| &it.outcome).filter(|it| matches!(it.status, Status::Unsupported(_)));
        let unanswered: HashSet<_> =
            unanswered.filter_map(|it| Some((it.task.max(Task::Dequantize), it.ty?))).collect();
        let names: HashSet<_> = chosen.iter().map(|case| &case.name).collect();
        let taken = trials.iter().filter(|(_, names)| !names.is_empty()).map(|&(case, _)| case);
        let required =
            taken.filter(|case| case.ty.is_some_and(|ty| self.required.contains(&ty))).unique_by(|case| case.ty);
        let doubtful = self.cases.iter().filter(|case| case.ty.is_some_and(|ty| unanswered.contains(&(case.task, ty))));
        let witnesses =
            doubtful.chain(required).filter(|case| !names.contains(&case.name)).unique_by(|case| &case.name);
        sittings.extend(self.sit(&witnesses.collect_vec(), &abilities, &|| {})?);

        let is_missed = |it: &Outcome| matches!(it.status, Status::Fail(Failure::Required(_)));
        let of_chosen =
            settle(sittings, &self.required).into_iter().filter(|it| names.contains(&it.case) || is_missed(it));
        // A file that was not read explains its tensors, so its trial stays whenever one of theirs does.
        let (outcomes, left_out): (Vec<_>, Vec<_>) = of_chosen.partition(|it| {
            is_wanted(&it.trial) || is_missed(it) || (it.is_file() && !matches!(it.status, Status::Pass))
        });
        let run = Run {
            subject: self.name(),
            references,
            outcomes,
            is_filtered: trials.len() < self.cases.len()
                || !trials.iter().flat_map(|(_, names)| names).all(|name| is_wanted(name)),
            left_out: left_out.into_iter().map(|outcome| outcome.trial).collect(),
            why: self.cases.iter().map(|case| (case.name.clone(), case.why.clone())).collect(),
            unknown: abilities.iter().flat_map(|abilities| self.untestable(abilities)).collect(),
        };
        Ok(Report::new(run, self.policy.clone()))
    }

    /// What a subject declares that no case asks for.
    fn untestable(&self, abilities: &Abilities) -> Vec<String> {
        let asked: HashSet<_> =
            self.cases.iter().map(|case| (task::of(case.task).offer(abilities, case).0, case.ty)).collect();
        let lacking = abilities.declared().filter(|&(word, ty)| !asked.contains(&(word, Some(ty))));
        // A type that needs importance is tried under `imatrix` alone.
        let lacking = lacking.filter(|&(word, ty)| !(word == "quantize" && ty.needs_importance()));
        abilities.unknown.iter().cloned().chain(lacking.map(|(word, ty)| format!("{word}={ty}"))).collect()
    }

    fn abilities(&self) -> Result<Vec<Abilities>> {
        self.subjects.iter().map(|subject| subject.abilities()).collect()
    }

    fn entrants<'a>(&self, case: &Case, abilities: &'a [Abilities]) -> Vec<Entrant<'a>> {
        // A file's trial comes before its tensors', so reading goes first.
        let ways = task::ways(case.task).iter().rev().cartesian_product(abilities.iter().enumerate());
        let entrant = |(&examiner, (index, abilities)): (&&'static dyn Examiner, (usize, &'a Abilities))| {
            let (way, offer) = examiner.offer(abilities, case);
            // A fork's type is a duty only for those who take it on.
            let is_spared = |ty: TensorType| ty.fork().is_some() && !offer.declares(ty) && !self.required.contains(&ty);
            (offer != Offer::Nothing && !case.ty.is_some_and(is_spared)).then_some(Entrant {
                index,
                examiner,
                way,
                abilities,
            })
        };
        ways.filter_map(entrant).collect()
    }

    fn sit(&self, cases: &[&Case], abilities: &[Abilities], progress: &(dyn Fn() + Sync)) -> Result<Vec<Sitting>> {
        let workspace = Workspace::new()?;
        let each = cases
            .par_iter()
            .with_max_len(1)
            .map(|case| self.sit_case(case, abilities, &workspace).inspect(|_| progress()));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn sit_case(&self, case: &Case, abilities: &[Abilities], workspace: &Workspace) -> Result<Vec<Sitting>> {
        check_interrupt()?;
        let (oracle, placed) = (RecordedOracle::of(case, &self.records)?, workspace.place(case, &self.cases)?);
        let path = placed.clone().unwrap_or_default();
        if placed.is_ok() {
            self.records.check_fresh(&case.name, &references_of(case), &path)?;
        }
        let (file, entrants, mut sittings) = (Gguf::open(&path).ok(), self.entrants(case, abilities), Vec::new());
        for &Entrant { index, examiner, way, abilities } in &entrants {
            let (mut judge, subject) =
                (Judge::new(case, &path, file.as_ref(), &oracle, &|_| {}), &*self.subjects[index]);
            let skipped = |reason: &String| Status::Skipped(Skip::Unavailable(reason.clone()));
            match &placed {
                Ok(_) => examiner.examine(&mut judge, subject, abilities)?,
                Err(reason) if examiner.tries_file() => judge.conclude_file(Task::Read, skipped(reason), ""),
                Err(reason) => {
                    (0..oracle.expected().trials.len()).for_each(|at| _ = judge.conclude(at, skipped(reason), ""))
                }
            }
            for mut outcome in judge.finish() {
                if outcome.status.is_bad() && entrants.iter().any(|other| other.index != index) {
                    outcome.output = format!("{}\n{}", subject.name(), outcome.output).trim().into();
                }
                sittings.push(Sitting { subject: index, way, outcome });
            }
        }
        Ok(sittings)
    }

    /// "gguf-exact at AVX2, SSE2", not the whole name each time.
    fn name(&self) -> String {
        let names = self.subjects.iter().map(|subject| subject.name()).unique().collect_vec();
        let shared = &names[0][..names[0].rfind(' ').map_or(0, |space| space + 1)];
        [&names[0][..]]
            .into_iter()
            .chain(names[1..].iter().map(|name| name.strip_prefix(shared).unwrap_or(name)))
            .join(", ")
    }
}
