//! Any bytes, as a `dump.json`, as a worker's `hello` and then its answers, and as a list of known failures.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use ggufcheck_conformance::dump::{Bytes, Precision};
use ggufcheck_conformance::subject::{Abilities, Data, Hello, Reply, Rows, Values, answer_in};
use ggufcheck_conformance::{Case, Dump, Known, Report, Result, Subject, Suite, Task, TensorType};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (line, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').unwrap_or(bytes.len()));
    if let Ok(dump) = Dump::parse(bytes) {
        show(&run(Reader(dump), |case| case.name == "accept/everything"));
    } else if let Some(Ok(answer)) = answer_in(line) {
        match Hello::parse(&answer) {
            Ok(hello) => try_worker(Worker { hello, answer: rest.into() }),
            Err(error) => is_harmless(&error.to_string()),
        }
    } else {
        try_list(bytes);
    }
});

fn run(subject: impl Subject + 'static, keep: impl Fn(&Case) -> bool) -> Report {
    Suite::of(subject).with_cases(keep).run("", |_, _| {}).unwrap()
}

fn show(report: &Report) {
    is_harmless(&report.text());
    report.write_html(&FOLDER.path().join("report.html")).unwrap();
    report.write_junit(&FOLDER.path().join("report.xml")).unwrap();
}

fn is_harmless(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

/// On the first small case that it declares.
fn try_worker(worker: Worker) {
    let Abilities { dequantize, quantize, matmul, .. } = &worker.hello.abilities;
    let is_declared = |case: &Case| match case.task {
        Task::Dequantize => case.name.starts_with("single/") && case.ty.is_some_and(|ty| dequantize.declares(ty)),
        Task::Quantize => case.ty.is_some_and(|ty| quantize.declares(ty)),
        Task::Matmul => case.ty.is_some_and(|ty| matmul.declares(ty)),
        Task::Read | Task::Graph => false,
    };
    if let Some(first) = ggufcheck_corpus::cases().into_iter().find(is_declared) {
        let report = run(worker, |case| case.name == first.name);
        assert!(!report.passed(), "{}", report.text());
        show(&report);
    }
}

/// Whatever a list held, once it is blessed the same run keeps to it.
fn try_list(bytes: &[u8]) {
    let path = FOLDER.path().join("known.txt");
    std::fs::write(&path, bytes).unwrap();
    let known = match Known::read(&path) {
        Ok(known) => known,
        Err(error) => return is_harmless(&format!("{error:#}")),
    };
    let worker = Worker { hello: Hello::parse("dequantize=Q4_0").unwrap(), answer: Vec::new() };
    let mut report = run(worker, |case| ["single/q4_0", "single/q8_0"].contains(&&*case.name));
    report.expect(&known);
    is_harmless(&report.surprises().unwrap().concat());
    known.bless(&report).unwrap();
    report.expect(&Known::read(&path).unwrap());
    assert_eq!(report.surprises(), Some(&[][..]));
}

struct Reader(Dump);

impl Subject for Reader {
    fn name(&self) -> String {
        "reader".into()
    }

    fn dump(&self, _: &Path) -> Result<Dump> {
        Ok(self.0.clone())
    }
}

struct Worker {
    hello: Hello,
    answer: Vec<u8>,
}

impl Worker {
    /// Its answer over and over, so that it mostly has the right size.
    fn data(&self, size: usize) -> Data {
        Bytes::from(self.answer.iter().skip(1).copied().cycle().take(size).collect::<Vec<_>>()).into()
    }

    fn floats(&self, count: usize, precision: Precision) -> Result<Reply<Values>> {
        Ok(Reply::of(Values { data: self.data(4 * count), precision }))
    }
}

impl Subject for Worker {
    fn name(&self) -> String {
        "worker".into()
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { read: None, ..self.hello.abilities.clone() })
    }

    fn dequantize(&self, rows: Rows) -> Result<Reply<Values>> {
        self.floats(rows.count() * rows.columns, self.hello.precision)
    }

    fn quantize(&self, ty: TensorType, _: usize, values: &[f32], _: Option<&[f32]>) -> Result<Reply<Data>> {
        Ok(Reply::of(self.data(ty.row_bytes(values.len()))))
    }

    fn matmul(&self, weights: Rows, inputs: &[f32]) -> Result<Reply<Values>> {
        self.floats(weights.count() * inputs.len() / weights.columns, Precision::F32)
    }
}
