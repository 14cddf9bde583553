//! What a subject makes of a file. As JSON, this is the `dump.json` of the adapter protocol.

mod lenient;
mod metadata;
mod text;

pub use bytes::Bytes;
use gguf_exact::{Gguf, Model, TensorType, bf16, f16};
pub use metadata::Entry;
use serde::{Deserialize, Serialize};
pub use text::Text;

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
}

/// What a subject read. Whatever is `None` counts as not reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contents<T = TensorDump> {
    /// The GGUF version.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "lenient::optional_number")]
    pub version: Option<u64>,
    /// What tensor offsets are multiples of.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "lenient::optional_number")]
    pub alignment: Option<u64>,
    /// Where the tensor data starts.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "lenient::optional_number")]
    pub data_offset: Option<u64>,
    /// The keys, in any order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Vec<Entry>>,
    /// The tensors, in any order.
    pub tensors: Vec<T>,
    /// For a shard, the names of the tensors of the whole set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_tensors: Option<Vec<Text>>,
}

/// One tensor of a dump.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TensorDump {
    /// Its name.
    pub name: Text,
    /// Its type's name, in any letter case, or its id in decimal.
    #[serde(rename = "type", deserialize_with = "lenient::name_or_id")]
    pub ty: String,
    /// Its dimensions, row length first. Trailing ones do not count.
    #[serde(deserialize_with = "lenient::numbers")]
    pub ne: Vec<u64>,
    /// ggml's strides.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "lenient::optional_numbers")]
    pub nb: Option<Vec<u64>>,
    /// Where its data starts, from the start of the file.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "lenient::optional_number")]
    pub offset: Option<u64>,
    /// The size of its data.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "lenient::optional_number")]
    pub n_bytes: Option<u64>,
    /// What the subject decoded into, before widening that to f32.
    #[serde(default, skip_serializing_if = "Precision::is_native")]
    pub precision: Precision,
    /// Why there are no values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsupported: Option<String>,
    /// Something that a reader of the report should know about the values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Little-endian f32, or for the integer types and F64 their own type. `None` means unsupported.
    #[serde(skip)]
    pub values: Option<Bytes>,
}

/// What a subject decodes into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Precision {
    /// What ggml does: f32, but the integer types and F64 stay as they are.
    #[default]
    Native,
    /// f32, for the integer types and F64 too.
    F32,
    /// f16, widened to f32.
    F16,
    /// bf16, widened to f32.
    Bf16,
}

impl Precision {
    /// Whether floats are not rounded.
    pub fn is_exact(&self) -> bool {
        *self <= Self::F32
    }

    fn is_native(&self) -> bool {
        *self == Self::Native
    }

    /// Rounds once, to nearest even.
    pub fn round(self, value: f32) -> f32 {
        match self {
            Self::Native | Self::F32 => value,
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

    /// What was read, if the file was accepted.
    pub fn contents(&self) -> Option<&Contents> {
        if let Self::Accepted(contents) = self { Some(contents) } else { None }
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

impl Default for Contents {
    fn default() -> Self {
        Self { version: None, alignment: None, data_offset: None, metadata: None, tensors: vec![], model_tensors: None }
    }
}

impl<T> Contents<T> {
    pub(crate) fn map_tensors<U>(self, map: impl FnMut(T) -> U) -> Contents<U> {
        let Self { version, alignment, data_offset, metadata, tensors, model_tensors } = self;
        let tensors = tensors.into_iter().map(map).collect();
        Contents { version, alignment, data_offset, metadata, tensors, model_tensors }
    }
}

impl Contents {
    /// All that our reader says of a file, without the values.
    pub fn of(file: &Gguf) -> Self {
        let model = file.get("split.count").and(file.path()).and_then(|path| Model::open(path).ok());
        Self {
            version: Some(file.encoding().version.into()),
            alignment: Some(file.alignment()),
            data_offset: Some(file.data_offset()),
            metadata: Some(file.metadata().map(|(key, value)| Entry::new(key, value)).collect()),
            tensors: Self::tensors_of(file),
            model_tensors: model.map(|model| model.tensors().map(|tensor| tensor.name().into()).collect()),
        }
    }

    pub(crate) fn tensors_of(file: &Gguf) -> Vec<TensorDump> {
        let tensors = file.tensors().map(|tensor| TensorDump {
            name: tensor.name().into(),
            ty: tensor.ty().map_or_else(|_| tensor.type_id().to_string(), |ty| ty.name().into()),
            ne: tensor.ne().into(),
            nb: tensor.nb().ok(),
            offset: Some(tensor.offset()),
            n_bytes: tensor.n_bytes(),
            ..TensorDump::default()
        });
        tensors.collect()
    }
}

impl TensorDump {
    /// Its type, if we have one of that name or id.
    pub fn known_type(&self) -> Option<TensorType> {
        named_type(&self.ty)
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

/// The type of this name, in any letter case, or of this id in decimal.
pub fn named_type(name: &str) -> Option<TensorType> {
    name.parse().map_or_else(|_| TensorType::from_name(name), TensorType::from_id)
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
