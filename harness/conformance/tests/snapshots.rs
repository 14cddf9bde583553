//! What our reader says of each corpus file, in a form that people can read. The `corpus` trials prove it right.

use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;

use gguf_exact::{Gguf, TensorType, Value};
use ggufcheck_conformance::find_model;
use ggufcheck_corpus::{Case, Source};
use ggufcheck_reference::sha256;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

fn main() -> ExitCode {
    let trial = |case: Case| Trial::ignorable_test(format!("snapshot/{}", case.name), move || check(&case));
    libtest_mimic::run(
        &Arguments::from_args(),
        ggufcheck_corpus::cases().into_iter().filter(is_shown).map(trial).collect(),
    )
    .exit_code()
}

/// The other files that are made at run time show nothing new of the reader.
fn is_shown(case: &Case) -> bool {
    case.is_small() || case.ty.is_none()
}

fn check(case: &Case) -> Result<Completion, Failed> {
    let folder = tempfile::tempdir()?;
    let path = match case.source {
        Source::Public(model) => match find_model(model)? {
            Ok(path) => path,
            Err(reason) => return Ok(Completion::ignored_with(reason)),
        },
        _ => case.write_below(folder.path())?,
    };
    if case.name == "models/stories260K" {
        check_published_facts(&Gguf::open(&path)?);
    }
    insta::with_settings!({ description => &case.why, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(case.name.replace('/', "--"), describe(&path, case.is_small()).unwrap());
    });
    Ok(Completion::Completed)
}

fn check_published_facts(file: &Gguf) {
    assert_eq!((file.tensors().len(), file.data_offset()), (48, 14176));
    assert!(file.tensors().all(|tensor| tensor.ty().unwrap() == TensorType::F32));
    let query = file.tensor("blk.0.attn_q.weight").unwrap();
    assert_eq!((query.ne(), query.offset(), query.n_bytes()), (&[64, 64][..], 276_576, Some(16384)));
}

fn describe(path: &Path, in_full: bool) -> Result<String, std::fmt::Error> {
    let file = match Gguf::open(path) {
        Ok(file) => file,
        Err(error) => return Ok(error.to_string().replace(&format!("{}: ", path.display()), "refused: ")),
    };
    let (version, alignment, data_offset) = (file.encoding().version, file.alignment(), file.data_offset());
    let mut text = format!("version {version}, alignment {alignment}, data at byte {data_offset}\n");
    file.warnings().iter().try_for_each(|warning| writeln!(text, "warning: {warning}"))?;
    for (key, value) in file.metadata() {
        writeln!(text, "key {key:?} = {}", show(value, in_full))?;
    }
    for tensor in file.tensors() {
        let ty = tensor.ty().map_or(format!("id {}", tensor.type_id()), |ty| ty.to_string());
        write!(text, "tensor {:?}: {ty} {:?} at byte {}", tensor.name(), tensor.ne(), tensor.offset())?;
        tensor.n_bytes().iter().try_for_each(|n_bytes| write!(text, ", {n_bytes} bytes"))?;
        tensor.nb().iter().try_for_each(|nb| write!(text, ", nb {nb:?}"))?;
        text.push('\n');
    }
    Ok(text)
}

/// The arrays of a big file or of somebody else's model show only as digests.
fn show(value: Value, in_full: bool) -> String {
    match value.as_array() {
        Some(array) if in_full => format!("{} x {}: {array:?}", array.len(), array.item_type()),
        Some(array) => format!("{} x {}, sha256 {}", array.len(), array.item_type(), sha256(format!("{array:?}"))),
        None => format!("{value:?}"),
    }
}
