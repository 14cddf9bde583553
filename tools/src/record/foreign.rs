//! The names and sizes of the pinned forks' types, for the reader.

use std::collections::BTreeMap;

use anyhow::Result;
use ggufcheck_conformance::record::Records;
use ggufcheck_reference::{PinnedWorker, Reference, TypeInfo};

const PATH: &str = "harness/gguf/src/container/foreign/types.rs";
const START: &str = "\
//! Written by `cargo xtask record`. The sizes are values in a block, bytes in a block, and bytes in a row's header.

use super::{ForeignType, of};

pub(super) static ALL: &[ForeignType] = &[
";

pub fn table(records: &Records) -> Result<(String, Vec<u8>)> {
    // Up to its last id, ggml's meaning stands, be it that of a type that it has removed.
    let last = records.identity(Reference::Ggml)?.types.iter().map(|info| info.id).max();
    let mut lines = BTreeMap::new();
    for fork in PinnedWorker::forks() {
        // A fork has dumps once a format names it.
        let types = records.identity(Reference::Worker(fork)).map(|identity| identity.types).unwrap_or_default();
        for TypeInfo { id, name, block_len, block_bytes, row_header_bytes } in types {
            let line =
                format!("    of(\"{fork}\", {name:?}, {id}, [{block_len}, {block_bytes}, {row_header_bytes}]),\n");
            if Some(id) > last {
                lines.entry(id).or_insert(line);
            }
        }
    }
    Ok((PATH.into(), format!("{START}{}];\n", String::from_iter(lines.into_values())).into()))
}
