//! One diagnosis of a file.

mod history;

use std::fmt;
use std::path::Path;

use gguf_exact::Escaped;
use serde::Serialize;

pub(crate) use self::history::Part;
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
    /// The key at fault, escaped.
    pub key: Option<String>,
    /// The tensor at fault, escaped.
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
        Self {
            severity,
            kind: kind.into(),
            message,
            file,
            offset: None,
            key: None,
            tensor: None,
            block: None,
            count: 1,
        }
    }
}

impl From<&gguf_exact::Error> for Problem {
    fn from(fault: &gguf_exact::Error) -> Self {
        if let Some((kind, what)) = fault.path().and_then(|path| history::identify(path, fault)) {
            return Self::new(Severity::Error, kind, fault.path(), what);
        }
        Self {
            // The fault's own message starts with the path.
            message: Escaped::new(&fault.to_string()).to_string(),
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
