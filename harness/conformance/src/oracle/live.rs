//! References that read a file now, and stream their values through pipes.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use gguf_exact::{Escaped, Gguf, WarningKind};
use ggufcheck_reference::{Built, Reference};
use itertools::Itertools;

use super::{Expected, Oracle, Reading, Right, StandIn};
use crate::compare::{Dtype, Mismatch, Origin, Scope, compare_headers, compare_values};
use crate::dump::{Contents, Dump, Precision, TensorDump};
use crate::record::Identity;
use crate::subject::check_interrupt;
use crate::subject::program::process::Process;

pub struct LiveOracle {
    expected: Expected,
    /// Of those in `expected` that have not stopped.
    streams: RefCell<Vec<Stream>>,
    troubles: RefCell<Vec<(Reference, Trouble)>>,
}

/// Why a reference's word cannot be had, which keeps a run from passing.
pub enum Trouble {
    Crashed(String),
    Disagrees(String),
}

struct Stream {
    reference: Reference,
    process: Process,
    values: BufReader<PipeReader>,
    position: u64,
    /// Where each tensor's values start, if they come.
    starts: Vec<Option<u64>>,
}

impl LiveOracle {
    /// Starts the references on a file, and waits for their verdicts.
    pub fn start(references: &[(Reference, Built, Identity)], case: &str, path: &Path, file: &Gguf) -> Result<Self> {
        let start = |(_, built, _): &(_, Built, _)| {
            let (reader, writer) = io::pipe()?;
            let process = Process::start(&built.command, &[path, Path::new("-")], None, Some(writer))?;
            let header = thread::spawn(move || {
                let (mut line, mut reader) = (Vec::new(), BufReader::new(reader));
                reader.read_until(b'\n', &mut line).map(|_| (line, reader))
            });
            anyhow::Ok((process, header))
        };
        let started = references.iter().map(start).collect::<Result<Vec<_>>>()?;
        let mut oracle =
            Self { expected: Expected::default(), streams: RefCell::default(), troubles: RefCell::default() };
        for ((mut process, header), &(reference, ..)) in started.into_iter().zip(references) {
            // gguf-py takes many seconds over a large vocabulary, and Ctrl-C should not wait for that.
            while !header.is_finished() {
                check_interrupt()?;
                thread::sleep(Duration::from_millis(2));
            }
            let (line, values) = header.join().expect("reading does not panic")?;
            match Dump::parse(&line) {
                Ok(Dump::Accepted(contents)) => oracle.add(
                    Stream { reference, process, values, position: 0, starts: starts(&contents) },
                    contents,
                    file,
                ),
                Ok(Dump::Rejected { reason }) => {
                    oracle.excuse(reference, &format!("rejects the file: {}", Escaped::new(&reason.0).cut(200)));
                }
                Err(_) => oracle.troubles.get_mut().push((reference, crash(&mut process))),
            }
        }
        let names = oracle.expected.tensors().iter().map(|tensor| format!("{case}/{}", Escaped::new(&tensor.name.0)));
        oracle.expected.trials = names.collect();
        Ok(oracle)
    }

    fn excuse(&mut self, reference: Reference, reason: &str) {
        self.expected.excused.push((reference, format!("checked nothing, because it {reason}")));
    }

    /// Takes a reference that accepts the file, unless it has a known quirk there or reads another table.
    fn add(&mut self, stream: Stream, contents: Contents, file: &Gguf) {
        let reference = stream.reference;
        let types = file.tensors().filter_map(|tensor| tensor.ty().ok());
        if let Some(quirk) = types.unique().find_map(|ty| Identity::quirk(reference, ty)) {
            return self.excuse(reference, &quirk.reason);
        }
        if reference == Reference::Ggml && file.warnings().iter().any(|warning| warning.kind == WarningKind::NulInText)
        {
            return self.excuse(reference, "cuts text at a NUL byte");
        }
        // Blocks come from our table and values from the references' streams, so all must be in step.
        let ours = Contents { tensors: Contents::tensors_of(file), ..Contents::default() };
        let earlier = self.expected.readings.first().map(|reading| (reading.reference.to_string(), &reading.contents));
        let difference = [("our reader".to_owned(), &ours)].into_iter().chain(earlier).find_map(|(name, other)| {
            let difference = compare_headers(other, &contents, Scope::SameFile).differences.into_iter().next()?;
            Some(format!("{reference} disagrees with {name}: {difference}"))
        });
        match difference {
            Some(how) => self.troubles.get_mut().push((reference, Trouble::Disagrees(how))),
            None => {
                self.expected.readings.push(Reading::new(reference, Scope::SameFile, contents));
                self.streams.get_mut().push(stream);
            }
        }
    }

    /// What went wrong with the references.
    pub fn into_troubles(self) -> Vec<(Reference, Trouble)> {
        self.troubles.into_inner()
    }
}

fn starts(contents: &Contents) -> Vec<Option<u64>> {
    let mut position = 0u64;
    let start = |tensor: &TensorDump| {
        let start = tensor.unsupported.is_none().then_some(position)?;
        position = position.saturating_add(Dtype::dumped_bytes(tensor));
        Some(start)
    };
    contents.tensors.iter().map(start).collect()
}

fn crash(process: &mut Process) -> Trouble {
    Trouble::Crashed(process.end().lines().last().unwrap_or("it printed nothing").into())
}

impl Stream {
    fn read(&mut self, bytes: Range<u64>) -> io::Result<Vec<u8>> {
        io::copy(&mut self.values.by_ref().take(bytes.start - self.position), &mut io::sink())?;
        let mut piece = vec![0; (bytes.end - bytes.start) as usize];
        self.position = bytes.end;
        self.values.read_exact(&mut piece).map(|()| piece)
    }
}

impl Oracle for LiveOracle {
    fn expected(&self) -> &Expected {
        &self.expected
    }

    fn answer(&self, index: usize, bytes: Range<u64>, _: StandIn) -> Result<Right> {
        let mut answers = Vec::new();
        self.streams.borrow_mut().retain_mut(|stream| {
            let Some(start) = stream.starts[index] else { return true };
            let read = stream.read(start + bytes.start..start + bytes.end);
            let read = read.map(|piece| answers.push((stream.reference, piece)));
            read.map_err(|_| self.troubles.borrow_mut().push((stream.reference, crash(&mut stream.process)))).is_ok()
        });
        let references = answers.iter().map(|&(reference, _)| reference).collect();
        let mut answers = answers.into_iter();
        let Some((first, right)) = answers.next() else { return Ok(Right::Unknown) };
        for (other, theirs) in answers {
            let ty = self.expected.tensors()[index].known_type();
            let origin =
                Origin { ty, first: bytes.start / Dtype::of(ty).bytes as u64, blocks: &[], offset: 0, columns: 0 };
            let mut mismatch = Mismatch::default();
            compare_values(&right, &theirs, Precision::Native, origin, &mut mismatch);
            if let Some(difference) = mismatch.first {
                return Ok(Right::Disputed(format!("{other} disagrees with {first} at {difference}")));
            }
        }
        Ok(Right::Bytes(right.into(), references))
    }
}
