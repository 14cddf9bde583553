//! One diagnosis of a file.

mod foreign;

use std::fmt;
use std::path::Path;

use gguf_exact::Cause;
use serde::Serialize;

use crate::Text;

/// Something wrong or odd, once for each cause. It displays as its message.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    /// Whether it makes the model unsound.
    pub severity: Severity,
    /// A stable name, such as `truncated-data`.
    pub kind: String,
    /// The whole diagnosis in one line, with its place. Text from the file is escaped.
    pub message: String,
    /// The file or shard.
    pub file: Option<String>,
    /// The byte of that file where it shows.
    pub offset: Option<u64>,
    /// The tensor whose data is at fault, escaped.
    pub tensor: Option<String>,
    /// The block of that tensor. In a plain type each value is a block.
    pub block: Option<u64>,
    /// How many places have it. The other fields give one of them.
    pub count: u64,
}

/// How bad a [`Problem`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    /// The model is damaged, or ggml will not load it.
    Error,
    /// It is odd, but may be meant.
    Warning,
}

impl Problem {
    pub(crate) fn new(severity: Severity, kind: &str, path: Option<&Path>, what: impl fmt::Display) -> Self {
        let file = path.map(|path| Text::path(path).to_string());
        let message = file.as_ref().map_or_else(|| what.to_string(), |file| format!("{file}: {what}"));
        Self { severity, kind: kind.into(), message, file, offset: None, tensor: None, block: None, count: 1 }
    }
}

impl From<&gguf_exact::Error> for Problem {
    fn from(fault: &gguf_exact::Error) -> Self {
        if let (Cause::NotGguf(_) | Cause::TruncatedHeader { .. }, Some(path)) = (fault.cause(), fault.path())
            && let Some((kind, what)) = foreign::identify(path)
        {
            return Self::new(Severity::Error, kind, Some(path), format_args!("not a GGUF file: {what}"));
        }
        Self {
            // The fault's own message starts with the path.
            message: Text::cut(fault.to_string().as_bytes(), usize::MAX).to_string(),
            offset: fault.offset(),
            ..Self::new(Severity::Error, fault.cause().name(), fault.path(), "")
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}
