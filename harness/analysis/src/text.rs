//! Names and numbers as people read them.

use std::fmt;
use std::path::Path;

use gguf_exact::{Escaped, Tensor};
use serde::{Serialize, Serializer};

/// Bytes from a file. It displays [`Escaped`].
///
/// It serializes whole, as a string in which only bytes that are not UTF-8 are escaped, as `\xNN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a>(Escaped<'a>);

impl<'a> Text<'a> {
    /// Text that displays up to its 256th byte: a corrupt length can make a name gigabytes long.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Escaped::new(bytes).cut(256))
    }

    /// A path, which displays whole.
    pub fn path(path: &'a Path) -> Self {
        Self(Escaped::path(path))
    }

    /// The bytes as stored.
    pub fn bytes(self) -> &'a [u8] {
        self.0.bytes()
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(self.bytes()) {
            return serializer.serialize_str(text);
        }
        let chunks =
            self.bytes().utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), Escaped::new(chunk.invalid())));
        serializer.serialize_str(&chunks.collect::<String>())
    }
}

/// A tensor's type, known or not.
pub(crate) fn type_name(tensor: Tensor) -> String {
    tensor.type_name().map_or_else(|| format!("unknown id {}", tensor.type_id()), String::from)
}

/// A value with five decimals, or with an exponent if it is very small or large.
pub fn decimal(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        1e-3..1e6 => format!("{number:.5}"),
        _ => format!("{number:.4e}"),
    }
}

/// A ratio with three significant digits.
pub fn significant(number: f64) -> String {
    match number.abs() {
        0.0 => "0".into(),
        size @ 1e-4..1e3 => format!("{number:.*}", (2.0 - size.log10().floor()) as usize),
        _ => format!("{number:.2e}"),
    }
}

/// `1 block`, or `2 blocks`.
pub fn plural(count: impl fmt::Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
