//! What our reader makes of each container case, beyond the verdict that the suite asks of everybody.

use gguf_exact::{Gguf, WarningKind};
use ggufcheck_conformance::audit;
use ggufcheck_conformance::record::Records;
use ggufcheck_corpus::{Case, Opening, Source};
use ggufcheck_reference::Reference;
use strum::VariantArray;

fn small_files() -> impl Iterator<Item = (Case, Vec<u8>)> {
    ggufcheck_corpus::cases().into_iter().filter_map(|case| {
        let Source::Small(make) = &case.source else { return None };
        case.ty.is_none().then(make).map(|bytes| (case, bytes))
    })
}

#[test]
fn each_file_gets_just_its_warnings_or_its_cause() {
    for (case, bytes) in small_files() {
        let found = Gguf::from_bytes(bytes).map_err(|error| error.cause().name());
        let found = found.map(|file| file.warnings().iter().map(|warning| warning.kind).collect::<Vec<_>>());
        let expected = match case.opening {
            Opening::Opens(warnings) => Ok(warnings.to_vec()),
            Opening::Refuses(cause) => Err(cause),
        };
        assert_eq!(found, expected, "{}", case.name);
    }
}

#[test]
fn a_refusal_names_a_byte_and_takes_little_memory() {
    for (case, bytes) in small_files().filter(|(case, _)| matches!(case.opening, Opening::Refuses(_))) {
        let len = bytes.len() as u64;
        let heap = allocation_counter::measure(|| {
            let offset = Gguf::from_bytes(bytes).unwrap_err().offset();
            assert!(offset.is_some_and(|offset| offset <= len), "{}", case.name);
        });
        assert!(heap.bytes_total < 64 << 10, "{}: {heap:?}", case.name);
    }
}

#[test]
fn each_warning_says_truly_which_reference_refuses_the_file() {
    let (records, cases) = (Records::built_in(), ggufcheck_corpus::cases());
    let mut seen = Vec::<WarningKind>::new();
    for case in cases.iter().filter(|case| case.ty.is_none_or(|ty| ty.fork().is_none())) {
        let Opening::Opens(kinds @ [_, ..]) = case.opening else { continue };
        let refuses = |reference| records.record(reference, &case.name).unwrap().dump.contents().is_none();
        let said = [WarningKind::ggml_refuses, WarningKind::gguf_py_refuses].map(|it| kinds.iter().copied().any(it));
        assert_eq!(Reference::ALL.map(refuses), said, "{}", case.name);
        seen.extend(kinds);
    }
    // These need gigabytes, a fork's blocks or llama.cpp's loader, and the library's own tests have them.
    let unseen = WarningKind::VARIANTS.iter().filter(|kind| !seen.contains(kind)).map(WarningKind::to_string);
    assert!(unseen.eq(["huge-value", "other-geometry", "split-key", "stale-split-key"]));
}

#[test]
fn every_disagreement_has_a_reason_and_every_reason_a_disagreement() {
    assert_eq!(audit(&ggufcheck_corpus::cases(), &Records::built_in()), [""; 0]);
}
