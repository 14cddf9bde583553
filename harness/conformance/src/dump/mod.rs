//! What a subject makes of a file. As JSON, this is the `dump.json` of the adapter protocol.

mod metadata;
mod text;

pub use bytes::Bytes;
use gguf_exact::{Gguf, Model, TensorType, bf16, f16};
pub use metadata::Entry;
use serde::{Deserialize, Serialize};
pub use text::Text;

use crate::{Failure, Status};

/// A subject's verdict on a file, and what it read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "kebab-case")]
pub enum Dump {
    /// It read the file.
    #[serde(rename = "ok")]
    Accepted(Contents),
    /// It refused the file.
    Rejected {
        /// In its own words.
        #[serde(default)]
        reason: Text,
    },
    /// It gave no verdict.
    Crashed {
        /// How it ended.
        reason: String,
        /// The last that it printed.
        #[serde(skip)]
        output: String,
    },
    /// It took too long.
    TimedOut {
        /// The last that it printed.
        #[serde(skip)]
        output: String,
    },
}

/// What a subject read. Whatever is `None` counts as not reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// The GGUF version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u64>,
    /// What tensor offsets are multiples of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alignment: Option<u64>,
    /// Where the tensor data starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_offset: Option<u64>,
    /// The keys, in any order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Vec<Entry>>,
    /// The tensors, in file order.
    pub tensors: Vec<TensorDump>,
    /// For a shard, the names of the tensors of the whole set, in order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_tensors: Option<Vec<Text>>,
    /// The last that the subject printed.
    #[serde(skip)]
    pub output: String,
}

/// One tensor of a dump.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TensorDump {
    /// Its name.
    pub name: Text,
    /// Its type's name, in any letter case.
    #[serde(rename = "type")]
    pub ty: String,
    /// Its dimensions, row length first. Trailing ones do not count.
    pub ne: Vec<u64>,
    /// ggml's strides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nb: Option<Vec<u64>>,
    /// Where its data starts, from the start of the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The size of its data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n_bytes: Option<u64>,
    /// What the subject decoded into, before widening that to f32.
    #[serde(default, skip_serializing_if = "Precision::is_exact")]
    pub precision: Precision,
    /// Why there are no values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
    /// Something that a reader of the report should know about the values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// In a recorded dump, the digest that stands for the values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// Little-endian f32, or for the integer types and F64 their own type. `None` means unsupported.
    #[serde(skip)]
    pub values: Option<Bytes>,
}

/// What a subject decodes into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Precision {
    #[default]
    F32,
    F16,
    Bf16,
}

impl Precision {
    /// Whether nothing is rounded.
    pub fn is_exact(&self) -> bool {
        *self == Self::F32
    }

    /// Rounds once, to nearest even.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::F32 => value,
            Self::F16 => f16::from_f32(value).to_f32(),
            Self::Bf16 => bf16::from_f32(value).to_f32(),
        }
    }
}

impl Dump {
    /// A rejection.
    pub fn rejected(reason: impl ToString) -> Self {
        Self::Rejected { reason: reason.to_string().as_str().into() }
    }

    pub(crate) fn crashed(reason: impl Into<String>) -> Self {
        Self::Crashed { reason: reason.into(), output: String::new() }
    }

    /// What was read, if the file was accepted.
    pub fn contents(&self) -> Option<&Contents> {
        if let Self::Accepted(contents) = self { Some(contents) } else { None }
    }

    /// The verdict as a verb.
    pub fn verdict(&self) -> &'static str {
        match self {
            Self::Accepted(_) => "accepts",
            Self::Rejected { .. } => "rejects",
            Self::Crashed { .. } => "crashes",
            Self::TimedOut { .. } => "hangs",
        }
    }

    /// Parses `dump.json`, and brings each metadata value to the one form in which it is compared.
    pub fn parse(json: &[u8]) -> anyhow::Result<Self> {
        // PowerShell and .NET write a byte order mark.
        let mut dump = serde_json::from_slice(json.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(json))?;
        if let Self::Accepted(Contents { metadata: Some(entries), .. }) = &mut dump {
            entries.iter_mut().try_for_each(Entry::canonicalize)?;
        }
        Ok(dump)
    }
}

impl Contents {
    /// All that our reader says of a file, without the values.
    pub fn of(file: &Gguf) -> Self {
        let tensors = file.tensors().map(|tensor| TensorDump {
            name: tensor.name().into(),
            ty: tensor.ty().map_or_else(|_| format!("unknown-{}", tensor.type_id()), |ty| ty.name().into()),
            ne: tensor.ne().into(),
            nb: tensor.nb().ok(),
            offset: Some(tensor.offset()),
            n_bytes: tensor.n_bytes(),
            ..TensorDump::default()
        });
        let model = file.get("split.count").and(file.path()).and_then(|path| Model::open(path).ok());
        Self {
            version: Some(file.encoding().version.into()),
            alignment: Some(file.alignment()),
            data_offset: Some(file.data_offset()),
            metadata: Some(file.metadata().map(|(key, value)| Entry::new(key, value)).collect()),
            tensors: tensors.collect(),
            model_tensors: model.map(|model| model.tensors().map(|tensor| tensor.name().into()).collect()),
            output: String::new(),
        }
    }
}

impl TensorDump {
    /// Its type, if we have one of that name.
    pub fn known_type(&self) -> Option<TensorType> {
        TensorType::from_name(&self.ty)
    }

    /// The values, or else how a trial goes that expects this many bytes of them.
    pub(crate) fn values_of_size(&self, expected: u64) -> Result<&Bytes, Status> {
        let unsupported = || Status::Unsupported(self.unsupported.clone().unwrap_or("no values were given".into()));
        let values = self.values.as_ref().ok_or_else(unsupported)?;
        let actual = values.len() as u64;
        if actual == expected { Ok(values) } else { Err(Status::Fail(Failure::WrongSize { expected, actual })) }
    }

    /// What a reference says of its own values, for the report.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = &String> {
        self.unsupported.iter().chain(&self.note)
    }

    /// Values in all.
    pub fn n_values(&self) -> u64 {
        self.ne.iter().fold(1, |product, &length| product.saturating_mul(length))
    }
}

/// Floats as the bytes of a dump.
pub fn values_of(floats: Vec<f32>) -> Bytes {
    struct Floats(Vec<f32>);
    impl AsRef<[u8]> for Floats {
        fn as_ref(&self) -> &[u8] {
            bytemuck::cast_slice(&self.0)
        }
    }
    Bytes::from_owner(Floats(floats))
}
