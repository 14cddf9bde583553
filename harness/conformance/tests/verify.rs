//! `verify` against the live references. These tests need Python and a compiler; tools/check.sh runs them.

use std::path::{Path, PathBuf};

use gguf_exact::{Model, SimdLevel, TensorType, dequantize_to_vec};
use ggufcheck_conformance::report::Report;
use ggufcheck_conformance::verify::Verifier;
use ggufcheck_conformance::{Dequantizer, Ours, Status, Subject};

fn verify(case: &str, subject: Option<&dyn Subject>, slice_bytes: u64) -> Report {
    let path: PathBuf = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../corpus/files/{case}.gguf"));
    let verifier = Verifier::new().unwrap().with_slice_bytes(slice_bytes);
    verifier.verify(&Model::open(path).unwrap(), subject, |done| assert!(done <= 1.0)).unwrap()
}

fn values(report: &Report) -> u64 {
    report.outcomes.iter().map(|outcome| outcome.values).sum()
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
fn slices_cover_the_same_values() {
    for (case, slice_bytes) in [("values/q4_k", 50_000), ("values/i64", 1000), ("accept/everything", 20)] {
        let sliced = verify(case, Some(&Ours(SimdLevel::best())), slice_bytes);
        assert!(sliced.passed() && sliced.notes().concat().contains("in slices"), "{case}");
        assert_eq!(values(&sliced), values(&verify(case, None, u64::MAX)), "{case}");
    }
}

#[test]
#[ignore = "needs Python and a compiler"]
fn one_wrong_value_fails_at_its_place_whole_or_in_slices() {
    let file = gguf_exact::Gguf::open(concat!(env!("CARGO_MANIFEST_DIR"), "/../../corpus/files/values/q8_0.gguf"));
    let block = file.unwrap().tensor("ordinary").unwrap().data().unwrap()[50 * 34..][..34].to_vec();
    let wrong = Dequantizer::new("wrong", move |ty, blocks| {
        let mut values: Vec<f32> = dequantize_to_vec(ty, blocks).ok()?;
        blocks.chunks(34).position(|it| it == block).into_iter().for_each(|index| values[32 * index + 7] += 1.0);
        Some(values)
    });
    for slice_bytes in [u64::MAX, 4000] {
        let report = verify("values/q8_0", Some(&wrong), slice_bytes);
        let failures =
            report.outcomes.iter().filter_map(|it| Some((&*it.trial, it.status.mismatch()?.first.as_ref()?)));
        let places: Vec<_> = failures.map(|(trial, first)| (trial, first.block, first.lane)).collect();
        assert!(!report.passed() && !report.is_incomplete());
        assert_eq!(places, [("q8_0.gguf/ordinary", 50, 7)]);
    }
}

#[test]
#[ignore = "needs Python and a compiler"]
fn what_a_reference_cannot_check_is_said_and_is_no_pass() {
    for (case, note) in [
        ("values/q8_1", "gguf-py checked nothing"),
        ("values/q1_0", "gguf-py has no dequantizer"),
        ("disputed/big-endian-blocks", "ggml checked nothing, because it rejects"),
        ("disputed/name-with-nul", "ggml cuts text"),
    ] {
        let report = verify(case, None, u64::MAX);
        assert!(report.passed() && report.notes().concat().contains(note), "{case}: {:?}", report.notes());
    }
    for case in ["disputed/version-1", "disputed/type-removed", "disputed/big-endian-undefined-blocks"] {
        let report = verify(case, None, u64::MAX);
        assert!(!report.passed() && report.is_incomplete(), "{case}");
    }
    let only_f32 = Dequantizer::new("partial", |ty, blocks| {
        (ty == TensorType::F32).then(|| dequantize_to_vec(ty, blocks).unwrap())
    });
    let report = verify("disputed/little-endian-numbers", Some(&only_f32), u64::MAX);
    assert!(report.is_incomplete() && report.outcomes.iter().any(|it| matches!(it.status, Status::Unsupported(_))));
}
