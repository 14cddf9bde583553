//! The task `graph`: from a graph, each node's `ne`, `nb` and values. The answer has the form of a file's dump.

use anyhow::Result;
use ggufcheck_corpus::{Case, Task};

use super::{Examiner, read};
use crate::judge::Judge;
use crate::subject::{Abilities, Offer, Subject, ask};
use crate::{Cause, Finding, Outcome};

pub struct Graph;

impl Examiner for Graph {
    fn offer(&self, abilities: &Abilities, _: &Case) -> (&'static str, Offer) {
        ("graph", if abilities.graph { Offer::Any } else { Offer::Nothing })
    }

    fn examine(&self, judge: &mut Judge, subject: &dyn Subject, _: &Abilities) -> Result<()> {
        let reply = ask(|| subject.graph(judge.path))?;
        read::judge_whole(judge, Task::Graph, &reply)
    }

    fn findings(&self, failures: &[&Outcome]) -> Vec<Finding> {
        vec![Finding::new(failures, Cause::Unknown, "Graphs differ from ggml's")]
    }

    fn tries_file(&self) -> bool {
        true
    }

    #[cfg(feature = "full")]
    fn reference(&self, reference: crate::Reference) -> Result<Box<dyn Subject>> {
        let built =
            anyhow::Context::context(ggufcheck_reference::ggml::graph_adapter(), "cannot build ggml's CPU back end")?;
        Ok(Box::new(crate::Adapter::new(reference, built.command, super::REFERENCE_TIMEOUT)))
    }
}
