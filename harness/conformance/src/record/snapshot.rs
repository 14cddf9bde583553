//! What our reader says of a corpus file, in a form that people can read. The trials prove it right.

use std::fmt::Write;
use std::path::Path;

use anyhow::Result;
use gguf_exact::{Gguf, Value};
use ggufcheck_corpus::Case;
use ggufcheck_reference::sha256;

use crate::files::Workspace;

/// The other files that are made at run time show nothing new of the reader.
pub fn has_snapshot(case: &Case) -> bool {
    case.is_small() || case.ty.is_none()
}

/// A case's snapshot, or else why its file cannot be had.
pub fn snapshot(case: &Case) -> Result<Result<String, String>> {
    let workspace = Workspace::new()?;
    Ok(match workspace.place(case, &[])? {
        Ok(path) => Ok(describe(&path, case.is_small())?),
        Err(reason) => Err(reason),
    })
}

fn describe(path: &Path, in_full: bool) -> Result<String, std::fmt::Error> {
    let file = match Gguf::open(path) {
        Ok(file) => file,
        Err(error) => return Ok(error.to_string().replace(&format!("{}: ", path.display()), "refused: ")),
    };
    let (version, alignment, data_offset) = (file.encoding().version, file.alignment(), file.data_offset());
    let mut text = format!("version {version}, alignment {alignment}, data at byte {data_offset}\n");
    file.warnings().iter().try_for_each(|warning| writeln!(text, "warning: {warning}"))?;
    for (key, value) in file.metadata() {
        writeln!(text, "key {key:?} = {}", show(value, in_full))?;
    }
    for tensor in file.tensors() {
        let ty = tensor.ty().map_or(format!("id {}", tensor.type_id()), |ty| ty.to_string());
        write!(text, "tensor {:?}: {ty} {:?} at byte {}", tensor.name(), tensor.ne(), tensor.offset())?;
        tensor.n_bytes().iter().try_for_each(|n_bytes| write!(text, ", {n_bytes} bytes"))?;
        tensor.nb().iter().try_for_each(|nb| write!(text, ", nb {nb:?}"))?;
        text.push('\n');
    }
    Ok(text)
}

/// The arrays of a big file or of somebody else's model show only as digests.
fn show(value: Value, in_full: bool) -> String {
    match value.as_array() {
        Some(array) if in_full => format!("{} x {}: {array:?}", array.len(), array.item_type()),
        Some(array) => format!("{} x {}, sha256 {}", array.len(), array.item_type(), sha256(format!("{array:?}"))),
        None => format!("{value:?}"),
    }
}
