//! `cargo xtask codebooks`: the numbers of ggml's tables, as compact data.

use std::fs;

use anyhow::{Context, Result};
use ggufcheck_reference::ggml;

use crate::generated::{Files, Mode};

const FOLDER: &str = "harness/gguf/src/formats/codebooks";

/// Extracts the tables that are `wanted`, and each that a format's file includes.
pub fn run(mut wanted: Vec<String>, mode: Mode) -> Result<()> {
    let shell = crate::shell()?;
    for path in shell.read_dir(format!("{FOLDER}/.."))?.iter().filter(|path| path.is_file()) {
        let code = fs::read_to_string(path)?;
        wanted.extend(
            code.split("\"codebooks/").skip(1).filter_map(|rest| Some(rest.split_once(".bin\"")?.0.to_owned())),
        );
    }
    let header = fs::read_to_string(ggml::source_folder()?.join("src/ggml-common.h"))?;
    let extract = |name: &String| {
        let bytes =
            table(&header, name).with_context(|| format!("ggml-common.h has no table of integers named {name}"))?;
        Ok((format!("{FOLDER}/{name}.bin"), bytes))
    };
    mode.apply("codebooks", &wanted.iter().map(extract).collect::<Result<Files>>()?, &[])
}

/// Reads `GGML_TABLE_BEGIN(uint64_t, name, 256) 0x08, ... GGML_TABLE_END()` as little-endian bytes.
fn table(header: &str, name: &str) -> Option<Vec<u8>> {
    let (before, after) = header.split_once(&format!("_t, {name}, "))?;
    let bits: usize = before.rsplit_once("int")?.1.parse().ok()?;
    let numbers = after.split_once(')')?.1.split_once("GGML_TABLE_END")?.0;
    let mut bytes = Vec::new();
    for word in numbers.split([',', ' ', '\n', '\r']).filter(|word| !word.is_empty()) {
        let number = word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| i128::from_str_radix(hex, 16)).ok()?;
        bytes.extend(&number.to_le_bytes()[..bits / 8]);
    }
    Some(bytes)
}
