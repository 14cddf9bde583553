//! Proof that the harness can fail, and that the corpus catches what it is there to catch.

mod can_fail;
mod container_faults;
mod forks;
mod grades;
mod planted;
mod port;
mod quantizers;
mod reader;
mod spoiling;

use std::path::Path;

use gguf_exact::SimdLevel;
use ggufcheck_conformance::report::Report;
use ggufcheck_conformance::{Dump, Ours, Subject, Suite};

/// Our implementation, with a fault put into what it says of each file.
struct Faulty<F>(F);

impl<F: Fn(&Path, &mut Dump) + Send + Sync> Subject for Faulty<F> {
    fn name(&self) -> String {
        "faulty".into()
    }

    fn dump(&self, file: &Path) -> anyhow::Result<Dump> {
        let mut dump = Ours(SimdLevel::best()).dump(file)?;
        self.0(file, &mut dump);
        Ok(dump)
    }
}

/// Runs the cases whose names start with one of `prefixes`.
fn run(suite: Suite, prefixes: &[&str]) -> anyhow::Result<Report> {
    suite.with_cases(|case| prefixes.iter().any(|prefix| case.name.starts_with(prefix))).run("", |_, _| {})
}
