//! Our reader still says of each corpus file what `cargo xtask record` wrote down.

use std::process::ExitCode;

use gguf_exact::{Gguf, TensorType};
use ggufcheck_conformance::find_model;
use ggufcheck_conformance::record::{has_snapshot, snapshot};
use ggufcheck_corpus::{Case, Source};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

fn main() -> ExitCode {
    let trial = |case: Case| Trial::ignorable_test(format!("snapshot/{}", case.name), move || check(&case));
    let trials = ggufcheck_corpus::cases().into_iter().filter(has_snapshot).map(trial);
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn check(case: &Case) -> Result<Completion, Failed> {
    let text = match snapshot(case)? {
        Ok(text) => text,
        Err(reason) => return Ok(Completion::ignored_with(reason)),
    };
    if let (Source::Public(model), "models/stories260K") = (&case.source, &*case.name) {
        check_published_facts(&Gguf::open(find_model(model)??)?);
    }
    insta::with_settings!({ description => &case.why, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(case.name.replace('/', "--"), text);
    });
    Ok(Completion::Completed)
}

fn check_published_facts(file: &Gguf) {
    assert_eq!((file.tensors().len(), file.data_offset()), (48, 14176));
    assert!(file.tensors().all(|tensor| tensor.ty().unwrap() == TensorType::F32));
    let query = file.tensor("blk.0.attn_q.weight").unwrap();
    assert_eq!((query.ne(), query.offset(), query.n_bytes()), (&[64, 64][..], 276_576, Some(16384)));
}
