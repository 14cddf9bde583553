//! That the graph trials can fail, and what ggml's recorded graphs show.

use std::path::Path;

use anyhow::Result;
use gguf_exact::TensorType;
use ggufcheck_conformance::dump::Contents;
use ggufcheck_conformance::record::Records;
use ggufcheck_conformance::subject::{Abilities, Opened, Reply};
use ggufcheck_conformance::{Dump, OurGraph, Ours, Subject, Suite, Task};
use ggufcheck_corpus::values::slug;
use ggufcheck_corpus::{Case, Tier};
use ggufcheck_reference::Reference;

/// Our graph with a fault, which gets the case's file.
struct Faulty(fn(&Path) -> Result<Dump>);

impl Subject for Faulty {
    fn name(&self) -> String {
        "faulty".into()
    }

    fn abilities(&self) -> Result<Abilities> {
        OurGraph.abilities()
    }

    fn graph(&self, file: &Path) -> Result<Reply<Opened>> {
        Ok(Reply::of(self.0(file)?.into()))
    }
}

fn computed(file: &Path) -> Result<Dump> {
    Ok(OurGraph.graph(file)?.answer.unwrap().dump)
}

fn altered(file: &Path, alter: impl FnOnce(&mut Contents)) -> Result<Dump> {
    let mut dump = computed(file)?;
    if let Dump::Accepted(contents) = &mut dump {
        alter(contents);
    }
    Ok(dump)
}

/// Computes `graph/view-2d` with a row stride of 36 for 40.
fn with_wrong_stride(file: &Path) -> Result<Dump> {
    let bytes = bstr::ByteSlice::replace(&std::fs::read(file)?[..], "view a 3 4 40", "view a 3 4 36");
    let wrong = file.with_extension("wrong");
    std::fs::write(&wrong, bytes)?;
    computed(&wrong)
}

/// The first line of each trial of a case that goes wrong.
fn failures(case: &str, fault: fn(&Path) -> Result<Dump>) -> Vec<String> {
    let suite = Suite::of(Faulty(fault)).with_cases(|other| other.name == case);
    let report = suite.run("", |_, _| {}).unwrap();
    let bad = report.outcomes.iter().filter(|outcome| outcome.status.is_bad());
    bad.map(|outcome| format!("{}: {}", outcome.trial, outcome.status).lines().next().unwrap().into()).collect()
}

fn graph_cases() -> impl Iterator<Item = Case> {
    ggufcheck_corpus::cases().into_iter().filter(|case| case.task == Task::Graph)
}

#[test]
fn a_wrong_stride_fails_the_layout_and_the_values() {
    let expected = [
        r#"graph/view-2d: tensor "v": n_bytes is 120, not 132"#,
        "graph/view-2d/v: 9 of 12 values differ (9 wrong value)",
        "graph/view-2d/y: 9 of 12 values differ (9 wrong value)",
    ];
    assert_eq!(failures("graph/view-2d", with_wrong_stride), expected);
}

#[test]
fn a_wrong_stride_is_caught_even_where_no_value_depends_on_it() {
    let fault = |file: &Path| altered(file, |contents| contents.tensors[0].nb = Some(vec![4, 40, 160, 480]));
    let expected = [r#"graph/view-2d: tensor "v": nb is [4, 40, 160, 480], not [4, 40, 160, 160]"#];
    assert_eq!(failures("graph/view-2d", fault), expected);
}

#[test]
fn a_wrong_order_is_caught() {
    let fault = |file: &Path| {
        altered(file, |contents| contents.metadata.as_mut().unwrap()[0].value.as_array_mut().unwrap().swap(0, 1))
    };
    let [failure] = &failures("graph/order-of-operands", fault)[..] else { panic!("one trial fails") };
    assert!(failure.starts_with(r#"graph/order-of-operands: key "nodes": item 0 is"#), "{failure}");
}

#[test]
fn a_verdict_that_is_not_ggmls_is_caught() {
    let refuse = |_: &Path| Ok(Dump::rejected("no"));
    assert_eq!(failures("graph/get-rows-q4_k", refuse), ["graph/get-rows-q4_k: rejected: no"]);
    let accept = |_: &Path| Ok(Dump::Accepted(Contents::default()));
    let expected = ["graph/abort-view-past-end: accepted, but must be rejected"];
    assert_eq!(failures("graph/abort-view-past-end", accept), expected);
}

#[test]
fn readers_of_files_get_no_graph_trials() {
    let error = Suite::of(Ours(gguf_exact::SimdLevel::best())).run("graph/", |_, _| {}).unwrap_err();
    assert!(error.to_string().starts_with(r#""graph/" picks only tasks or types that were not declared"#), "{error}");
}

/// A trial asks only for a refusal, so this shows that each is for the fault that the case is named for.
#[test]
fn each_abort_is_an_error_that_names_the_fault() -> Result<()> {
    let (folder, mut errors) = (tempfile::tempdir()?, String::new());
    for case in graph_cases().filter(|case| case.tier == Tier::MustReject) {
        let Dump::Rejected { reason } = computed(&case.write_below(folder.path())?)? else { panic!("{}", case.name) };
        errors += &format!("{}\n  {}\n", case.name, reason.0);
    }
    // Not among the snapshots that recording rewrites.
    insta::with_settings!({ snapshot_path => "errors" }, { insta::assert_snapshot!(errors) });
    Ok(())
}

#[test]
fn ggmls_graph_gives_the_same_bits_as_its_row_functions() -> Result<()> {
    let (records, mut compared) = (Records::built_in(), 0);
    for &ty in TensorType::ALL.iter().filter(|ty| ty.fork().is_none()) {
        let dump = records.record(Reference::Ggml, &format!("graph/get-rows-{}", slug(ty)))?.dump;
        let Some(Contents { tensors, .. }) = dump.contents() else { continue };
        let digest = |name: &str| tensors.iter().find(|tensor| tensor.name.0 == name).unwrap().sha256.as_ref().unwrap();
        assert_eq!(digest("all"), digest("table"), "{ty}");
        compared += 1;
    }
    assert!(compared > TensorType::ALL.len() / 2, "ggml has get_rows for only {compared} types");
    Ok(())
}
