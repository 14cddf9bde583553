//! Programs as subjects: an adapter is run for each file, and a worker answers many requests.

mod adapter;
mod hello;
pub(crate) mod process;
mod reference;
mod session;
mod worker;

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

pub use adapter::Adapter;
use anyhow::{Context, Result, anyhow, ensure};
pub use hello::Hello;
pub use reference::WorkerReference;
pub use session::answer_in;
use tempfile::TempDir;
pub use worker::Worker;

use super::{Data, Lapse, Opened};
use crate::dump::{Contents, Dump};

/// Parsing takes several times this much memory.
const LARGEST_JSON: u64 = 64 << 20;
/// After this many time-outs in a row with no answer between, the subject is taken to hang on all such requests.
const HOPELESS: usize = 4;

/// A command, and how long it may take over one answer.
struct Program {
    name: String,
    command: Vec<OsString>,
    timeout: Duration,
}

impl Program {
    /// Splits a command line into words as a POSIX shell would. No shell runs it.
    fn parse(line: &str, timeout: Duration) -> Result<Self> {
        // On Windows a backslash parts folders, and escapes nothing.
        let escaped = if cfg!(windows) { line.replace('\\', r"\\") } else { line.into() };
        let words = if Path::new(line).is_file() { Some(vec![line.into()]) } else { shlex::split(&escaped) };
        let words = words.with_context(|| format!("the command {line:?} has an unclosed quote"))?;
        ensure!(!words.is_empty(), "the command is empty");
        Ok(Self { name: line.into(), command: words.into_iter().map(OsString::from).collect(), timeout })
    }
}

fn scratch() -> Result<Arc<TempDir>> {
    Ok(TempDir::with_prefix("ggufcheck-").context("cannot make a temporary folder")?.into())
}

/// What a program wrote into a folder about a file.
fn opened(folder: Arc<TempDir>) -> Result<Opened, Lapse> {
    let json = Data::open(&folder, "dump.json")?.ok_or(Lapse::Crashed("it wrote no dump.json".into()))?;
    if json.size() > LARGEST_JSON {
        return Err(Lapse::Crashed(format!("dump.json is larger than {} MiB", LARGEST_JSON >> 20)));
    }
    let json = json.all()?;
    let invalid = |error| Lapse::Crashed(format!("dump.json is not valid: {:#}", locate(&json).unwrap_or(error)));
    Ok(Opened::in_folder(Dump::parse(&json).map_err(invalid)?, folder))
}

/// The fault in an accepting dump with its place, which serde loses while it looks for the verdict.
fn locate(json: &[u8]) -> Option<anyhow::Error> {
    let json = serde_json::from_slice::<serde_json::Value>(json).ok().filter(|json| json["verdict"] == "ok")?;
    serde_path_to_error::deserialize::<_, Contents>(json).err().map(|error| anyhow!("{error}"))
}
