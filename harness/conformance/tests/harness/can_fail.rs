//! The least that can be wrong, in a subject's dump or in a recorded one, fails the run.

use std::borrow::Cow;
use std::io::{Read, Write};
use std::path::Path;

use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use ggufcheck_conformance::Report;
use ggufcheck_conformance::dump::TensorDump;
use ggufcheck_conformance::record::Records;
use ggufcheck_conformance::{Dump, Suite};
use ggufcheck_reference::recorded;

use crate::{Faulty, run};

/// Changes the values of one tensor of one case.
fn with_values(case: &str, tensor: &'static str, change: fn(&mut Vec<u8>)) -> Report {
    let fault = move |_: &Path, dump: &mut Dump| {
        let Dump::Accepted(contents) = dump else { panic!("the file is sound") };
        let TensorDump { values, .. } = contents.tensors.iter_mut().find(|it| it.name.0 == tensor).unwrap();
        let mut bytes = values.take().unwrap().to_vec();
        change(&mut bytes);
        *values = Some(bytes.into());
    };
    run(Suite::of(Faulty(fault)), &[case]).unwrap()
}

/// The one trial that fails: its kind, and what is said of it.
fn only_failure(report: &Report) -> (&'static str, String) {
    let bad: Vec<_> = report.outcomes.iter().filter(|outcome| outcome.status.is_bad()).collect();
    assert!(bad.len() == 1 && !report.passed(), "{bad:?}");
    (bad[0].status.kind(), bad[0].describe())
}

/// The error from running Q4_0 against recorded dumps whose files `change` may alter or remove.
fn with_records(change: fn(&str, Vec<u8>) -> Option<Vec<u8>>) -> String {
    let records = Records::new(move |path| change(path, recorded(path)?.into()).map(Cow::Owned));
    format!("{:#}", run(Suite::ours().with_records(records), &["values/q4_0"]).unwrap_err())
}

fn replaced(json: Vec<u8>, from: &str, to: &str) -> Option<Vec<u8>> {
    Some(String::from_utf8(json).unwrap().replacen(from, to, 1).into())
}

#[test]
fn nothing_changed_passes() {
    assert!(with_values("values/q4_k", "ordinary", |_| {}).passed());
}

#[test]
fn one_flipped_bit_fails_and_is_located() {
    let report = with_values("values/q4_k", "ordinary", |values| values[4 * 300] ^= 1);
    let (kind, text) = only_failure(&report);
    let recorded = Records::built_in().record(ggufcheck_reference::Reference::Ggml, "values/q4_k").unwrap().dump;
    let offset = recorded.contents().unwrap().tensors[1].offset.unwrap() + 144;
    assert_eq!(kind, "rounding");
    assert!(text.starts_with("values/q4_k/ordinary: 1 of 2048 values differ (1 rounding, up to 1 ULP)"), "{text}");
    assert!(text.contains(&format!("element 300: block 1 at byte {offset} of the file, lane 44")), "{text}");
}

#[test]
fn one_flipped_bit_fails_where_only_a_digest_is_recorded() {
    let report = with_values("big/i32", "one-row", |values| *values.last_mut().unwrap() ^= 1);
    assert_eq!(only_failure(&report).0, "wrong-value");
}

#[test]
fn a_zero_of_the_wrong_sign_fails() {
    let (kind, text) = only_failure(&with_values("values/q4_0", "d.zero", |values| values[3] ^= 0x80));
    assert_eq!(kind, "sign-of-zero");
    assert!(text.contains("expected -0.0 (0x80000000)") && text.contains("actual   0.0 (0x00000000)"), "{text}");
}

#[test]
fn any_nan_matches_any_nan_but_nothing_else() {
    assert!(with_values("values/q4_0", "d.nan", |values| values.fill(0xFF)).passed());
    assert_eq!(only_failure(&with_values("values/q4_0", "d.nan", |values| values[3] = 0)).0, "nan");
}

#[test]
fn a_short_dump_fails() {
    let report = with_values("values/q4_0", "ordinary", |values| values.truncate(values.len() - 4));
    assert_eq!(only_failure(&report).0, "wrong-size");
}

#[test]
fn a_short_or_edited_recorded_dump_fails() {
    fn rewritten(path: &str, file: Vec<u8>, change: fn(&mut Vec<u8>)) -> Option<Vec<u8>> {
        if !path.starts_with("values/") {
            return Some(file);
        }
        let (mut values, mut encoder) = (Vec::new(), GzEncoder::new(Vec::new(), Compression::fast()));
        GzDecoder::new(&file[..]).read_to_end(&mut values).unwrap();
        change(&mut values);
        encoder.write_all(&values).unwrap();
        encoder.finish().ok()
    }
    assert!(with_records(|path, file| rewritten(path, file, |values| _ = values.pop())).contains("is damaged"));
    assert!(with_records(|path, file| rewritten(path, file, |values| values[0] ^= 1)).contains("is damaged"));
}

#[test]
fn a_missing_recorded_dump_fails() {
    let error = with_records(|path, file| (path != "gguf-py/values/q4_0.json").then_some(file));
    assert!(error.contains("reference/dumps/gguf-py/values/q4_0.json is missing"), "{error}");
    assert!(with_records(|path, file| (!path.starts_with("values/")).then_some(file)).contains("is missing"));
}

#[test]
fn a_dump_of_another_file_or_pin_is_stale() {
    let error = with_records(|path, file| match path {
        "ggml/values/q4_0.json" => replaced(file, r#""file_sha256":""#, r#""file_sha256":"0"#),
        _ => Some(file),
    });
    assert!(error.contains("the dump of values/q4_0 by ggml is stale"), "{error}");
    let error = with_records(|path, file| match path {
        "ggml/reference.json" => replaced(file, r#""source":""#, r#""source":"an older "#),
        _ => Some(file),
    });
    assert!(error.contains("the dumps of ggml are stale"), "{error}");
}

#[test]
fn references_that_disagree_with_no_reason_fail() {
    let error = with_records(|path, file| match path {
        "gguf-py/values/q4_0.json" => replaced(file, r#""sha256":""#, r#""sha256":"0"#),
        _ => Some(file),
    });
    assert!(error.contains("unexplained disagreement"), "{error}");
}

#[test]
fn a_reference_with_other_types_is_noticed() {
    let reference = ggufcheck_reference::Reference::Ggml;
    let mut identity = Records::built_in().identity(reference).unwrap();
    identity.check_types(reference).unwrap();
    identity.types[2].block_bytes += 2;
    assert!(identity.check_types(reference).unwrap_err().to_string().contains("formats/q4_0.rs"));
    (identity.types[2].id, identity.types[2].name) = (999, "NEW".into());
    assert!(identity.types_we_lack(reference)[0].contains("cargo xtask new-format NEW"));
}

#[test]
fn a_filter_that_selects_nothing_fails() {
    assert!(Suite::ours().with_cases(|case| case.name == "accept/plain").run("q4_0", |_, _| {}).is_err());
}
