//! What the page needs of one peer's run. It is committed, so that a peer can be rerun alone.

use std::collections::BTreeMap;

use gguf_exact::TensorType;
use ggufcheck_conformance::{Grade, Outcome, Report, Status, Task};
use ggufcheck_corpus::Source;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// By task, then by type.
    grades: BTreeMap<String, BTreeMap<String, String>>,
    /// By tier, how many of the container's files get each grade.
    pub files: BTreeMap<String, String>,
}

/// One type in one task.
#[derive(Serialize)]
pub struct Cell<'a> {
    pub grade: &'a str,
    /// The grade is that of reading the type's files, and not of its values.
    pub in_reading: bool,
}

impl Summary {
    pub const FILE: &str = "grades.json";

    pub fn of(report: &Report) -> Self {
        let words = |types: BTreeMap<String, Grade>| types.into_iter().map(|(ty, it)| (ty, it.to_string())).collect();
        let grades = report.grades().into_iter().map(|(task, types)| (task.to_string(), words(types))).collect();
        // The counts must not depend on whether a model could be downloaded.
        let public = ggufcheck_corpus::cases().into_iter().filter(|case| matches!(case.source, Source::Public(_)));
        let public = public.map(|case| case.name).collect_vec();
        let files = report.outcomes.chunk_by(|one, other| one.case == other.case);
        let files = files.filter(|file| file[0].task == Task::Read && !file[0].is_about_type);
        let tiers = files.filter(|file| !public.contains(&file[0].case)).into_group_map_by(|file| file[0].tier);
        Self { grades, files: tiers.into_iter().map(|(tier, files)| (tier.to_string(), count(&files))).collect() }
    }

    /// A header that is read rightly says nothing of values, but one that is misread spoils them.
    pub fn cell(&self, task: Task, ty: TensorType) -> Option<Cell<'_>> {
        let grade = |task: Task| self.grades.get(&task.to_string())?.get(ty.name()).map(String::as_str);
        let harm = |grade: Option<&str>| ["close", "edge", "wrong"].iter().position(|&it| Some(it) == grade);
        let in_reading = task == Task::Dequantize && harm(grade(Task::Read)) >= harm(grade(task)).or(Some(0));
        Some(Cell { grade: grade(if in_reading { Task::Read } else { task })?, in_reading })
    }
}

fn count(files: &[&[Outcome]]) -> String {
    let word = |file: &&[Outcome]| match (file.iter().filter_map(|it| it.grade).max(), &file[0].status) {
        (Some(grade), _) => grade.to_string(),
        (None, Status::Declined(_)) => "declined".into(),
        (None, _) => "not judged".into(),
    };
    let counts = files.iter().counts_by(word);
    let words = ["exact", "declined", "not judged", "close", "edge", "wrong"].into_iter();
    words.filter_map(|word| Some(format!("{} {word}", counts.get(word)?))).join(", ")
}
