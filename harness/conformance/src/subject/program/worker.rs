//! The worker protocol.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use gguf_exact::{Escaped, TensorType};
use itertools::Itertools;

use super::hello::Hello;
use super::session::Session;
use super::{HOPELESS, Program, opened, scratch};
use crate::dump::{Contents, Dump};
use crate::subject::{Abilities, Data, Lapse, Opened, Reply, Rows, Subject, Values, Wanted};
use crate::{Precision, Status};

/// A command that stays running and answers requests. One is started for each thread that has a request.
pub struct Worker {
    program: Program,
    hello: OnceLock<Hello>,
    idle: Mutex<Vec<Session>>,
    /// Time-outs in a row, by the first fields of the request.
    timeouts: Mutex<HashMap<String, usize>>,
}

/// Starting can take much longer than a request, as when torch is imported.
const LEAST_TIME_TO_START: Duration = Duration::from_secs(5);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}

impl Worker {
    /// A worker from a program and its arguments. `timeout` is for each request.
    pub fn new(name: impl ToString, command: Vec<OsString>, timeout: Duration) -> Self {
        Self::of(Program { name: name.to_string(), command, timeout })
    }

    /// Splits a command line into words as a POSIX shell would. No shell runs it.
    pub fn parse(line: &str, timeout: Duration) -> Result<Self> {
        Program::parse(line, timeout).map(Self::of)
    }

    fn of(program: Program) -> Self {
        Self { program, hello: OnceLock::new(), idle: Mutex::default(), timeouts: Mutex::default() }
    }

    fn start(&self) -> Result<Session> {
        let mut session = Session::start(&self.program)?;
        let Reply { answer, log } = session.ask("hello", self.program.timeout.max(LEAST_TIME_TO_START))?;
        let failed = || format!("the worker {:?} fails at `hello`", self.name());
        match answer {
            Ok(answer) => _ = self.hello.set(Hello::parse(&answer).with_context(failed)?),
            Err(lapse) => {
                let said = format!("{}\n{log}", Status::from(lapse));
                bail!("{}: {}", failed(), Escaped::new(said.trim()).lines())
            }
        }
        Ok(session)
    }

    fn hello(&self) -> Result<&Hello> {
        if self.hello.get().is_none() {
            let session = self.start()?;
            lock(&self.idle).push(session);
        }
        Ok(self.hello.get().expect("a worker that starts has said hello"))
    }

    /// `kind` is the first fields of the request, and `rest` the others.
    fn ask(&self, kind: &str, rest: &[&str]) -> Result<Reply<String>> {
        if lock(&self.timeouts).get(kind).is_some_and(|&count| count >= HOPELESS) {
            return Ok(Lapse::GivenUp.into());
        }
        let idle = lock(&self.idle).pop();
        let mut session = idle.filter(Session::is_ready).map_or_else(|| self.start(), Ok)?;
        let reply = session.ask(&[kind].iter().chain(rest).join("\t"), self.program.timeout)?;
        lock(&self.idle).push(session);
        let timed_out = matches!(reply.answer, Err(Lapse::TimedOut(_)));
        let mut timeouts = lock(&self.timeouts);
        let count = timeouts.entry(kind.into()).or_default();
        *count = if timed_out { *count + 1 } else { 0 };
        Ok(reply)
    }

    /// A request of the form `TASK TYPE COLUMNS INPUT... OUT`, for a type that was declared under `word`.
    fn compute(
        &self,
        [task, word]: [&str; 2],
        ty: TensorType,
        columns: usize,
        inputs: &[Option<&[u8]>],
    ) -> Result<Reply<Data>> {
        let Some(name) = self.hello()?.spelling(word, ty) else {
            return Ok(Lapse::Unsupported(format!("not declared under `{word}`")).into());
        };
        // A folder of its own, so that an earlier answer cannot pass for this one.
        let (folder, mut fields) = (scratch()?, vec![columns.to_string()]);
        for (index, input) in inputs.iter().enumerate() {
            let path = folder.path().join(format!("in{index}"));
            input.map(|bytes| fs::write(&path, bytes)).transpose().context("cannot write a worker's input")?;
            fields.push(if input.is_some() { field(&path)? } else { "-" }.into());
        }
        fields.push(field(&folder.path().join("out"))?.into());
        let reply = self.ask(&format!("{task}\t{name}"), &fields.iter().map(String::as_str).collect_vec())?;
        Ok(reply
            .and_then(|_| Data::open(&folder, "out")?.ok_or(Lapse::Crashed("it said @ok, but wrote no OUT".into()))))
    }
}

fn field(path: &Path) -> Result<&str> {
    let text = path.to_str().unwrap_or("\t");
    ensure!(
        !text.contains(['\t', '\n', '\r']),
        "{} cannot be sent to a worker: it is not one line of UTF-8 with no tab",
        Escaped::path(path)
    );
    Ok(text)
}

impl Subject for Worker {
    fn name(&self) -> String {
        self.program.name.clone()
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(self.hello()?.abilities.clone())
    }

    fn read(&self, file: &Path, wanted: Wanted) -> Result<Reply<Opened>> {
        let folder = scratch()?;
        let which = match wanted {
            Wanted::All => "all".into(),
            Wanted::Header => "none".into(),
            Wanted::Values(places) => places.iter().join(","),
        };
        Ok(self.ask("read", &[field(file)?, field(folder.path())?, &which])?.and_then(|_| match wanted {
            // The header is already known, and may take many megabytes.
            Wanted::Values(_) => Ok(Opened::in_folder(Dump::Accepted(Contents::default()), folder)),
            _ => opened(folder),
        }))
    }

    fn dequantize(&self, Rows { ty, columns, bytes }: Rows) -> Result<Reply<Values>> {
        let precision = if ty.decodes_to_f32() { self.hello()?.precision } else { Precision::F32 };
        Ok(self
            .compute(["dequantize"; 2], ty, columns, &[Some(bytes)])?
            .and_then(|data| Ok(Values { data, precision })))
    }

    fn quantize(
        &self,
        ty: TensorType,
        columns: usize,
        values: &[f32],
        importance: Option<&[f32]>,
    ) -> Result<Reply<Data>> {
        let word = if importance.is_some() { "imatrix" } else { "quantize" };
        self.compute(
            ["quantize", word],
            ty,
            columns,
            &[Some(values), importance].map(|it| it.map(bytemuck::cast_slice)),
        )
    }

    fn matmul(&self, Rows { ty, columns, bytes }: Rows, inputs: &[f32]) -> Result<Reply<Values>> {
        let reply = self.compute(["matmul"; 2], ty, columns, &[Some(bytes), Some(bytemuck::cast_slice(inputs))])?;
        Ok(reply.and_then(|data| Ok(Values { data, precision: Precision::F32 })))
    }
}
