//! Asking a pinned worker. Each request gets a process of its own: they are few and large, and a failure is final.

use std::fs;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use xshell::Shell;

use super::PinnedWorker;
use crate::Built;

/// A worker that is built, and has answered `hello`.
pub struct Greeted {
    worker: PinnedWorker,
    built: Built,
    hello: String,
}

/// A tensor type as a reference reports it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "they are those of `TensorType`")]
pub struct TypeInfo {
    pub id: u32,
    pub name: String,
    pub block_len: usize,
    pub block_bytes: usize,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub row_header_bytes: usize,
}

fn is_zero(bytes: &usize) -> bool {
    *bytes == 0
}

impl Greeted {
    pub(super) fn new(worker: PinnedWorker, built: Built) -> Result<Self> {
        let greeted = Self { worker, built, hello: String::new() };
        Ok(Self { hello: greeted.ask("hello")?, ..greeted })
    }

    /// The types whose geometry it states, by a word `sizes=NAME:ID:VALUES:BYTES:ROW_HEADER_BYTES,...` in its hello.
    pub fn types(&self) -> Result<Vec<TypeInfo>> {
        let parse = |size| {
            TypeInfo::parse(size)
                .with_context(|| format!("{} says {size:?}, not NAME:ID:VALUES:BYTES:ROW_HEADER_BYTES", self.worker))
        };
        self.listed("sizes").map(parse).collect()
    }

    /// The f32 values of whole rows, as little-endian bytes.
    pub fn dequantize(&self, ty: &str, columns: usize, rows: &[u8]) -> Result<Vec<u8>> {
        let values = self.convert("dequantize", ty, columns, rows, "")?;
        values.with_context(|| format!("{} does not declare that it dequantizes {ty}", self.worker))
    }

    /// Rows of blocks from rows of little-endian f32, if it quantizes the type.
    pub fn quantize(&self, ty: &str, columns: usize, values: &[u8]) -> Result<Option<Vec<u8>>> {
        self.convert("quantize", ty, columns, values, "-\t")
    }

    fn convert(&self, task: &str, ty: &str, columns: usize, input: &[u8], more: &str) -> Result<Option<Vec<u8>>> {
        let Some(ty) = self.listed(task).find(|name| name.eq_ignore_ascii_case(ty)) else { return Ok(None) };
        let folder = tempfile::tempdir()?;
        let (from, to) = (folder.path().join("in"), folder.path().join("out"));
        fs::write(&from, input)?;
        self.ask(&format!("{task}\t{ty}\t{columns}\t{}\t{more}{}", from.display(), to.display()))?;
        fs::read(to).map(Some).with_context(|| format!("{} wrote no answer", self.worker))
    }

    fn listed(&self, key: &str) -> impl Iterator<Item = &str> {
        let words = self.hello.split_whitespace().filter_map(|word| word.split_once('='));
        words.filter(move |word| word.0 == key).flat_map(|(_, list)| list.split(','))
    }

    /// What follows the `@ok` of its last answer. A worker may count on a hello first.
    fn ask(&self, request: &str) -> Result<String> {
        let (shell, worker) = (Shell::new()?, self.worker);
        let requests = if request == "hello" { "hello\n".into() } else { format!("hello\n{request}\n") };
        let command = shell.cmd(&self.built.command[0]).args(&self.built.command[1..]).quiet().ignore_status();
        let output = command.stdin(&requests).read()?;
        let mut answers = output.lines().filter(|line| line.starts_with("@ok") || line.starts_with("@error"));
        let task = request.split('\t').next().unwrap_or_default();
        match answers.nth(requests.lines().count() - 1).map(|answer| answer.split_once(' ').unwrap_or((answer, ""))) {
            Some(("@ok", rest)) => Ok(rest.into()),
            Some((_, message)) => bail!("reference/workers/{worker} fails to {task}: {message}"),
            None => bail!("reference/workers/{worker} ended without an answer to `{task}`"),
        }
    }
}

impl TypeInfo {
    fn parse(size: &str) -> Option<Self> {
        let (name, numbers) = size.split_once(':')?;
        let numbers: Vec<usize> = numbers.split(':').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let [id, block_len @ (1..), block_bytes, row_header_bytes] = numbers[..] else { return None };
        Some(Self {
            id: id.try_into().ok()?,
            name: name.to_ascii_uppercase(),
            block_len,
            block_bytes,
            row_header_bytes,
        })
    }
}
