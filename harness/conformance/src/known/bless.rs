//! Writing a list from a run.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Entry, FORMAT, Known, Line, Lines, case_of};
use crate::compare::Aspect;
use crate::files::write_whole;
use crate::{Run, Skip, Status};

impl Known {
    /// Rewrites the file to say what a run found. Comments stay, and so do the lines of trials that were not run.
    pub fn bless(self, run: &Run) -> Result<Self> {
        ensure!(run.compared_something(), "nothing was compared, so {} is left as it is", self.path.display());
        let old: BTreeMap<_, _> =
            Lines::of(&self, run).0.into_iter().map(|(name, (_, line))| (name, line.clone())).collect();
        let mut new = Self { lines: BTreeMap::new(), ..self.clone() };
        // The lines that a filter leaves would not say all that the newer format expects.
        if !run.is_filtered || old.is_empty() {
            new.format = FORMAT;
        }
        if !run.is_filtered {
            (new.tasks, new.unreported) = (run.tasks(), BTreeSet::new());
        }
        let coverage = run.outcomes.iter().map(|outcome| &outcome.coverage);
        if !run.is_filtered || self.tasks.is_empty() {
            new.unreported.extend(coverage.clone().flat_map(|it| &it.not_reported));
        }
        coverage.flat_map(|it| &it.reported).for_each(|aspect| _ = new.unreported.remove(aspect));

        for (name, entry) in entries(&old, run, &new.unreported) {
            new.lines.insert(name.clone(), Line { entry, ..old.get(&name).cloned().unwrap_or_default() });
        }
        // A comment above a line that has gone may be about the next ones too.
        let gone = old.iter().filter(|(name, _)| !new.lines.contains_key(*name));
        new.ending = gone.map(|(_, line)| &*line.above).chain([&*self.ending]).collect();
        let text = new.text();
        write_whole(&self.path, &text)?;
        let [before, after] = [&self, &new].map(|list| list.statements().collect::<BTreeSet<_>>());
        let gone = before.difference(&after).map(|line| format!("- {line}"));
        let changes = gone.chain(after.difference(&before).map(|line| format!("+ {line}")));
        let changes = changes.sorted_by_key(|line| line.split(' ').nth(1).map(str::to_owned));
        Ok(Self { changes: Some(changes.collect()), ..Self::parse(&self.path, &text)? })
    }

    fn directives(&self) -> impl Iterator<Item = String> {
        let format = (self.format > 1).then(|| format!("format {}", self.format));
        let tasks = (!self.tasks.is_empty()).then(|| format!("tasks {}", self.tasks.iter().format(" ")));
        let unreported =
            (!self.unreported.is_empty()).then(|| format!("unreported {}", self.unreported.iter().format(" ")));
        [format, tasks, unreported].into_iter().flatten()
    }

    fn statements(&self) -> impl Iterator<Item = String> {
        self.directives().chain(self.lines.iter().map(|(name, line)| format!("{name} {}", line.entry)))
    }

    fn text(&self) -> String {
        let line = |(name, Line { entry, above, beside, .. }): (&String, &Line)| {
            format!("{above}{}\n", format!("{name:<47} {:<19} {beside}", entry.to_string()).trim_end())
        };
        let directives = self.directives().map(|directive| directive + "\n");
        let text =
            format!("{}\n{}{}", self.heading, directives.chain(self.lines.iter().map(line)).join(""), self.ending);
        text.trim_start().into()
    }
}

fn entries(old: &BTreeMap<String, Line>, run: &Run, unreported: &BTreeSet<Aspect>) -> BTreeMap<String, Entry> {
    let unavailable = run.outcomes.iter().filter(|it| matches!(it.status, Status::Skipped(Skip::Unavailable(_))));
    let not_run: HashSet<_> = unavailable.map(|outcome| outcome.case.clone()).collect();
    let kept = old.iter().filter(|(name, _)| run.is_filtered || not_run.contains(&case_of(name)));
    let mut entries: BTreeMap<_, _> = kept.map(|(name, line)| (name.clone(), line.entry.clone())).collect();
    for ((case, is_file), outcomes) in &run.outcomes.iter().chunk_by(|outcome| (&outcome.case, outcome.is_file())) {
        let found =
            outcomes.filter_map(|outcome| Some((&outcome.trial, Entry::of(outcome, unreported)?))).collect_vec();
        let (tensors, all) = (format!("{case}/"), format!("{case}/*"));
        // A filter may have left out tensors, which must go on meaning what they did.
        if !is_file && !found.is_empty() && !run.left_out.iter().any(|trial| trial.starts_with(&tensors)) {
            entries.retain(|name, _| !name.starts_with(&tensors));
            let counts = found.iter().map(|(_, entry)| entry).sorted().dedup_with_count();
            let commonest =
                counts.max_by_key(|&(count, entry)| (count, *entry == Entry::default())).map(|(_, entry)| entry);
            entries.extend(
                commonest.filter(|&entry| *entry != Entry::default()).map(|entry| (all.clone(), entry.clone())),
            );
        }
        let default = entries.get(&all).filter(|_| !is_file).cloned().unwrap_or_default();
        for (trial, entry) in found {
            _ = if entry == default { entries.remove(trial) } else { entries.insert(trial.clone(), entry) };
        }
    }
    entries
}
