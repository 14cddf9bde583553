//! The sizes of a worker's types, which it may state in its hello.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use xshell::Shell;

use super::PinnedWorker;
use crate::Built;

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

impl PinnedWorker {
    /// The types in the word `sizes=NAME:ID:VALUES:BYTES:ROW_HEADER_BYTES,...` of its hello, if it has that.
    pub fn types(self, built: &Built) -> Result<Vec<TypeInfo>> {
        let shell = Shell::new()?;
        let output = shell.cmd(&built.command[0]).args(&built.command[1..]).stdin("hello\n").ignore_status().read()?;
        let hello = output.lines().find(|line| line.starts_with("@ok"));
        let hello = hello.with_context(|| format!("reference/workers/{self} does not answer `hello` with @ok"))?;
        let sizes = hello.split_whitespace().filter_map(|word| word.strip_prefix("sizes="));
        let parse = |size| {
            TypeInfo::parse(size)
                .with_context(|| format!("{self} says {size:?}, not NAME:ID:VALUES:BYTES:ROW_HEADER_BYTES"))
        };
        sizes.flat_map(|list| list.split(',')).map(parse).collect()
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

impl std::fmt::Display for TypeInfo {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} (id {}), with {} values in {} bytes", self.name, self.id, self.block_len, self.block_bytes)?;
        match self.row_header_bytes {
            0 => Ok(()),
            bytes => write!(f, " and {bytes} more for each row"),
        }
    }
}
