//! That a test target which ends in `cargo_test` fails when it should. It runs itself as such a target.

mod spoil;

use std::process::{Command, ExitCode};

use ggufcheck_conformance::{Dequantizer, Suite};
use libtest_mimic::{Arguments, Failed, Trial};

/// Holds `idle`, `q8_0`, or a kind of spoiling and its seed.
const SUBJECT: &str = "GGUFCHECK_TEST_SUBJECT";

fn target(subject: &str) -> ExitCode {
    let only = |name: &'static str| {
        Dequantizer::new("mine", move |ty, blocks| {
            gguf_exact::dequantize_to_vec(ty, blocks).ok().filter(|_| ty.name() == name)
        })
    };
    let suite = match subject.split_once(' ') {
        Some((kind, seed)) => {
            Suite::of(spoil::Spoilt { case: "values/q4_0", kind: kind.parse().unwrap(), seed: seed.parse().unwrap() })
        }
        None => Suite::of(only(if subject == "idle" { "misspelt" } else { "Q8_0" })),
    };
    suite.with_cases(|case| ["values/q4_0", "single/q4_0", "single/q8_0"].contains(&&*case.name)).cargo_test()
}

fn expect(subject: &str, arguments: &[&str], passes: bool) -> Result<(), Failed> {
    let output = Command::new(std::env::current_exe()?).env(SUBJECT, subject).args(arguments).output()?;
    let said = String::from_utf8_lossy(&output.stdout);
    if output.status.success() == passes { Ok(()) } else { Err(format!("{subject} {arguments:?}\n{said}").into()) }
}

fn main() -> ExitCode {
    if let Ok(subject) = std::env::var(SUBJECT) {
        return target(&subject);
    }
    let tests = vec![
        Trial::test("any_single_spoiling_fails", || {
            let mut random = ggufcheck_corpus::Random::named("libtest");
            expect(&format!("{} 0", spoil::KINDS), &[], true)?;
            let mut spoilings = (0..2 * spoil::KINDS).map(|kind| format!("{} {}", kind / 2, random.bits() >> 32));
            spoilings.try_for_each(|subject| expect(&subject, &["values/q4_0"], false))
        }),
        Trial::test("no_filter_lets_an_idle_function_pass", || {
            expect("q8_0", &[], true)?;
            expect("q8_0", &["--exact", "single/q4_0/ordinary"], true)?;
            expect("idle", &["a_test_of_another_target"], true)?;
            let filters = [&[][..], &["q8_0"], &["--skip", "suite"], &["--exact", "single/q8_0/ordinary"]];
            filters.iter().try_for_each(|filter| expect("idle", filter, false))
        }),
    ];
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}
