//! `verify` against the live references. These tests need Python and a compiler; tools/check.sh runs them.

mod spoil;

use std::path::Path;

use gguf_exact::{Model, SimdLevel, TensorType, dequantize_to_vec};
use ggufcheck_conformance::dump::Contents;
use ggufcheck_conformance::record::identify;
use ggufcheck_conformance::verify::Verifier;
use ggufcheck_conformance::{Dequantizer, Dump, Ours, Reference, Report, Status, Subject, Verdict};

fn verify_with(verifier: Verifier, case: &str, subject: Option<&dyn Subject>) -> Report {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../corpus/files/{case}.gguf"));
    verifier.verify(&Model::open(path).unwrap(), subject, |done| assert!(done <= 1.0)).unwrap()
}

fn verify(case: &str, subject: Option<&dyn Subject>, room: u64) -> Report {
    verify_with(Verifier::new().unwrap().with_room(room), case, subject)
}

fn values(report: &Report) -> u64 {
    report.outcomes.iter().map(|outcome| outcome.values).sum()
}

/// Our reader, with something done to what it reads.
struct Altered(fn(&mut Contents) -> Option<Dump>);

impl Subject for Altered {
    fn name(&self) -> String {
        "altered".into()
    }

    fn dump(&self, file: &Path) -> anyhow::Result<Dump> {
        let Dump::Accepted(mut contents) = Ours(SimdLevel::best()).dump(file)? else { panic!("the file is sound") };
        Ok(self.0(&mut contents).unwrap_or(Dump::Accepted(contents)))
    }
}

#[test]
#[ignore = "needs Python and a compiler"]
fn every_value_of_every_shard_is_compared_with_both() {
    let report = verify("accept/split-00002-of-00003", None, u64::MAX);
    assert!(report.passed() && report.outcomes.iter().all(|outcome| outcome.references.len() == 2));
    assert_eq!((report.outcomes.len(), values(&report)), (3 + 3, 3 * 6));
}

#[test]
#[ignore = "needs Python and a compiler"]
fn slices_keep_the_metadata_and_cover_the_same_values_but_are_incomplete() {
    let needs_architecture = Altered(|contents| {
        let has_it = contents.metadata.iter().flatten().any(|entry| entry.key.0 == "general.architecture");
        (!has_it).then(|| Dump::rejected("no architecture"))
    });
    for (case, room) in [("values/q4_k", 100_000), ("values/i64", 2000), ("accept/everything", 40)] {
        let sliced = verify(case, Some(&needs_architecture), room);
        assert!(sliced.verdict() == Verdict::Incomplete && sliced.notes().concat().contains("in slices"), "{case}");
        assert_eq!(values(&sliced), values(&verify(case, None, u64::MAX)), "{case}");
    }
}

#[test]
#[ignore = "needs Python and a compiler"]
fn a_wrong_table_fails_whole_or_in_slices() {
    let reversed = Altered(|contents| contents.tensors.iter_mut().map(|it| it.ne.reverse()).last().and(None));
    let banana = Altered(|contents| contents.tensors.iter_mut().map(|it| it.ty = "BANANA".into()).last().and(None));
    for (subject, room) in [(&reversed, u64::MAX), (&reversed, 100_000), (&banana, u64::MAX), (&banana, 100_000)] {
        let report = verify("values/q4_k", Some(subject), room);
        assert_eq!((report.verdict(), report.outcomes[0].status.kind()), (Verdict::Fail, "header"));
    }
}

#[test]
#[ignore = "needs Python and a compiler"]
fn refusing_a_slice_is_not_held_against_the_subject_or_the_file() {
    let needs_all = Altered(|contents| (contents.tensors.len() < 3).then(|| Dump::rejected("a tensor is missing")));
    assert!(verify("accept/everything", Some(&needs_all), u64::MAX).passed());
    let report = verify("accept/everything", Some(&needs_all), 40);
    assert!(report.verdict() == Verdict::Incomplete && report.notes().concat().contains("one that ggufcheck made"));
}

#[test]
#[ignore = "needs Python and a compiler"]
fn one_wrong_value_fails_at_its_place() {
    let file = gguf_exact::Gguf::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus/files/values/q8_0.gguf"));
    let block = file.unwrap().tensor("ordinary").unwrap().data().unwrap()[50 * 34..][..34].to_vec();
    let wrong = Dequantizer::new("wrong", move |ty, blocks| {
        let mut values: Vec<f32> = dequantize_to_vec(ty, blocks).ok()?;
        blocks.chunks(34).position(|it| it == block).into_iter().for_each(|index| values[32 * index + 7] += 1.0);
        Some(values)
    });
    let report = verify("values/q8_0", Some(&wrong), u64::MAX);
    let failures = report.outcomes.iter().filter_map(|it| Some((&*it.trial, it.status.mismatch()?.first.as_ref()?)));
    let places: Vec<_> = failures.map(|(trial, first)| (trial, first.block, first.lane)).collect();
    assert_eq!((report.verdict(), places), (Verdict::Fail, vec![("q8_0.gguf/ordinary", 50, 7)]));
}

#[test]
#[ignore = "needs Python and a compiler"]
fn what_a_reference_cannot_check_is_said_and_is_no_pass() {
    for (case, note) in [
        ("values/q8_1", "gguf-py checked nothing"),
        ("values/q1_0", "gguf-py has no dequantizer"),
        ("disputed/big-endian-numbers", "ggml checked nothing, because it rejects"),
        ("disputed/name-with-nul", "cuts text"),
    ] {
        let report = verify(case, None, u64::MAX);
        assert!(report.passed() && report.notes().concat().contains(note), "{case}: {}", report.text());
    }
    for case in ["disputed/version-1", "disputed/type-removed", "disputed/big-endian-undefined-blocks"] {
        assert_eq!(verify(case, None, u64::MAX).verdict(), Verdict::Incomplete, "{case}");
    }
    let only_f32 = Dequantizer::new("partial", |ty, blocks| {
        (ty == TensorType::F32).then(|| dequantize_to_vec(ty, blocks).unwrap())
    });
    let report = verify("disputed/little-endian-numbers", Some(&only_f32), u64::MAX);
    assert!(
        report.verdict() == Verdict::Incomplete
            && report.outcomes.iter().any(|it| matches!(it.status, Status::Unsupported(_)))
    );
}

#[test]
#[cfg(unix)]
#[ignore = "needs Python and a compiler"]
fn a_reference_that_disagrees_fails_the_run_and_one_that_crashes_leaves_it_incomplete() {
    let through = |filter: &str| {
        let build = |reference: Reference| {
            let mut built = reference.build().unwrap();
            let identity = identify(reference, &built).unwrap();
            if reference == Reference::GgufPy {
                built.command.splice(..0, ["sh", "-c", &format!("\"$@\" | {filter}"), "sh"].map(Into::into));
            }
            (reference, built, identity)
        };
        verify_with(Verifier::of([Reference::Ggml, Reference::GgufPy].map(build).into()), "accept/plain", None)
    };
    assert!(through("cat").passed());
    for disagreement in [r"sed '1s/\[5, 3\]/[3, 5]/'", "sed 1s/16909060/7/", "{ head -n 1; head -c 60 /dev/zero; }"] {
        let report = through(disagreement);
        assert!(
            report.verdict() == Verdict::Fail && report.headline().contains("references disagree"),
            "{}",
            report.text()
        );
    }
    for crash in ["head -c 10", "head -n 1"] {
        let report = through(crash);
        assert!(
            report.verdict() == Verdict::Incomplete && report.notes().concat().contains("gguf-py crashes"),
            "{crash}"
        );
    }
}

#[test]
#[ignore = "needs Python and a compiler"]
fn any_single_spoiling_keeps_the_run_from_passing() {
    let mut random = ggufcheck_corpus::Random::named("verify");
    for (kind, case) in (0..spoil::KINDS).flat_map(|kind| [(kind, "accept/everything"), (kind, "values/q4_0")]) {
        let report = verify(case, Some(&spoil::Spoilt { case, kind, seed: random.bits() as usize }), u64::MAX);
        assert_eq!(report.verdict(), Verdict::Fail, "{case}: {kind}");
    }
}
