//! A reference that is reading a file now, and streams its values through a pipe.

use std::io::{self, BufRead, BufReader, PipeReader, Read};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use ggufcheck_reference::{Built, Reference};

use crate::Dump;
use crate::dump::{Contents, TensorDump};
use crate::record::Identity;
use crate::subject::process::{Process, check_interrupt};

/// A reference that has been started and has not yet given its verdict.
pub struct Starting {
    reference: Reference,
    process: Process,
    header: thread::JoinHandle<io::Result<(Vec<u8>, BufReader<PipeReader>)>>,
}

/// A reference that has accepted the file. The values of each tensor that it supports follow, in order.
pub struct Live {
    pub reference: Reference,
    pub contents: Contents,
    process: Process,
    values: BufReader<PipeReader>,
    piece: Vec<u8>,
}

impl Starting {
    pub fn new(reference: Reference, built: &Built, file: &Path) -> Result<Self> {
        let (reader, writer) = io::pipe()?;
        let process = Process::start(&built.command, &[file, Path::new("-")], Some(writer))?;
        let header = thread::spawn(move || {
            let (mut line, mut reader) = (Vec::new(), BufReader::new(reader));
            reader.read_until(b'\n', &mut line).map(|_| (line, reader))
        });
        Ok(Self { reference, process, header })
    }

    /// Waits for the verdict. The inner error says why the reference can check nothing, after its name.
    pub fn verdict(self, identity: &Identity) -> Result<Result<Live, String>> {
        let Self { reference, mut process, header } = self;
        // gguf-py takes many seconds over a large vocabulary, and Ctrl-C should not wait for that.
        while !header.is_finished() {
            check_interrupt()?;
            thread::sleep(Duration::from_millis(2));
        }
        let (line, values) = header.join().expect("reading does not panic")?;
        Ok(match Dump::parse(&line) {
            Ok(Dump::Accepted(contents)) => match contents.tensors.iter().find(|it| has_other_blocks(identity, it)) {
                Some(tensor) => Err(format!("has another block size for {}", tensor.ty.to_uppercase())),
                None => Ok(Live { reference, contents, process, values, piece: Vec::new() }),
            },
            Ok(Dump::Rejected { reason }) => Err(format!("rejects the file: {:.200}", reason.0.to_string())),
            _ => Err(format!("crashes on the file: {}", process.end().lines().last().unwrap_or_default())),
        })
    }
}

/// Then nothing that the reference says of the layout can be trusted, as with gguf-py and Q8_1.
fn has_other_blocks(identity: &Identity, tensor: &TensorDump) -> bool {
    let ours = tensor.known_type();
    ours.and_then(|ty| identity.get(ty))
        .is_some_and(|theirs| Some(theirs.block_bytes) != ours.map(|ty| ty.block_bytes()))
}

impl Live {
    /// Whether values will come for the tensor at this index.
    pub fn decodes(&self, index: usize) -> bool {
        self.contents.tensors[index].unsupported.is_none()
    }

    /// The next bytes of values.
    pub fn read(&mut self, len: usize) -> Result<&[u8]> {
        self.piece.resize(len, 0);
        let read = self.values.read_exact(&mut self.piece);
        read.with_context(|| format!("{} stopped before its last value: {}", self.reference, self.process.end()))?;
        Ok(&self.piece)
    }
}
