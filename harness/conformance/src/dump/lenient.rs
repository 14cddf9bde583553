//! The other spellings that libraries find natural: numbers as decimal strings, and types as ids.

use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a whole number that is not negative, or one in a string")]
enum Spelling {
    Number(u64),
    Text(String),
}

impl Spelling {
    fn number<E: Error>(self) -> Result<u64, E> {
        match self {
            Self::Number(number) => Ok(number),
            Self::Text(text) => text.parse().map_err(|_| E::custom(format!("{text:.40?} is not a whole number"))),
        }
    }
}

pub fn optional_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Option::deserialize(deserializer)?.map(Spelling::number).transpose()
}

pub fn numbers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u64>, D::Error> {
    Vec::deserialize(deserializer)?.into_iter().map(Spelling::number).collect()
}

pub fn optional_numbers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u64>>, D::Error> {
    Option::<Vec<_>>::deserialize(deserializer)?.map(|all| all.into_iter().map(Spelling::number).collect()).transpose()
}

pub fn name_or_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match serde_json::Value::deserialize(deserializer)? {
        serde_json::Value::String(name) => Ok(name),
        serde_json::Value::Number(id) => Ok(id.to_string()),
        _ => Err(D::Error::custom("expected a type's name or id")),
    }
}
