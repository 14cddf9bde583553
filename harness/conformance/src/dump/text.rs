//! Bytes from a file, in JSON without loss.

use std::fmt;

use bstr::{BStr, BString};
use gguf_exact::Escaped;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Text that need not be UTF-8. In JSON it is a string, or else `{"hex": "..."}`. It displays quoted and escaped.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(pub BString);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = r#"expected a string or {"hex": "..."}"#)]
enum Json {
    Plain(String),
    Hex { hex: String },
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(&self.0) {
            Ok(text) => text.serialize(serializer),
            Err(_) => Json::Hex { hex: hex::encode(&self.0) }.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(match Json::deserialize(deserializer)? {
            Json::Plain(text) => text.into(),
            Json::Hex { hex } => hex::decode(hex).map_err(serde::de::Error::custom)?.into(),
        }))
    }
}

impl From<&BStr> for Text {
    fn from(text: &BStr) -> Self {
        Self(text.into())
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Escaped::new(&self.0).cut(200).quoted().fmt(f)
    }
}
