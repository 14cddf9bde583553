//! Any single spoiling of a right subject's answers fails the run.

use std::path::Path;

use gguf_exact::dequantize_to_vec;
use ggufcheck_conformance::{Dequantizer, Dump, Known, Subject, Suite};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Faulty, run};

#[path = "../spoil/mod.rs"]
mod spoil;

const CASES: [&str; 6] =
    ["accept/plain", "accept/everything", "single/q4_k", "values/q4_0", "single/q4_0", "single/i16"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 120, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn of_a_reader(case in prop::sample::select(&CASES[..4]), kind in 0..spoil::KINDS, seed: usize) {
        let subject = || spoil::Spoilt { case, kind, seed };
        // A type's other case shows that it is supported, even if the filter leaves that out.
        let suite = |subject| Suite::of_all(vec![subject]).with_cases(|it| CASES.contains(&&*it.name) || it.name == "exact/q4_k");
        assert!(!suite(Box::new(subject()) as Box<dyn Subject>).run(case, |_, _| {}).unwrap().passed());

        let folder = tempfile::tempdir().unwrap();
        let right = suite(Box::new(Faulty(|_: &Path, _: &mut Dump| {}))).run(case, |_, _| {}).unwrap();
        let known = Known::read_or_new(&folder.path().join("known.txt")).unwrap().bless(&right).unwrap();
        assert!(right.passed() && !suite(Box::new(subject())).with_known(known).run(case, |_, _| {}).unwrap().passed());
    }
}

#[test]
fn a_function_is_credited_with_no_headers_and_must_support_something() {
    let report = run(
        Suite::of(Dequantizer::new("mine", |ty, blocks| dequantize_to_vec(ty, blocks).ok())),
        &["accept/", "values/q8_0"],
    )
    .unwrap();
    assert!(
        report.passed() && report.outcomes.iter().all(|outcome| outcome.case == "values/q8_0" && !outcome.is_file())
    );
    assert!(report.conclusion().ends_with("not covered: reading files"), "{}", report.conclusion());
    assert!(!run(Suite::of(Dequantizer::new("mine", |_, _| None)), &["values/q8_0"]).unwrap().passed());
}

#[test]
fn an_accepting_dump_of_a_disputed_file_is_always_compared() {
    let garbage = Faulty(|_: &Path, dump: &mut Dump| *dump = Dump::Accepted(Default::default()));
    let report = run(Suite::of(garbage), &["disputed/"]).unwrap();
    let status = |case: &str| report.outcomes.iter().find(|outcome| outcome.trial == case).unwrap().status.kind();
    assert_eq!(status("disputed/alignment-24"), "header");
    assert!(report.outcomes.iter().all(|outcome| outcome.status.kind() != "pass"));
}
