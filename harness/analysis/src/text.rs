//! Names and numbers as people read them.

use std::fmt::{self, Write};
use std::path::Path;

use serde::{Serialize, Serializer};

/// Bytes from a file. It displays as one line with nothing that a terminal would act on.
///
/// It serializes whole, as a string in which only bytes that are not UTF-8 are escaped, as `\xNN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Text<'a> {
    bytes: &'a [u8],
    most_bytes: usize,
}

impl<'a> Text<'a> {
    /// Text that displays up to its 256th byte: a corrupt length can make a name gigabytes long.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self::cut(bytes, 256)
    }

    pub(crate) fn cut(bytes: &'a [u8], most_bytes: usize) -> Self {
        Self { bytes, most_bytes }
    }

    pub(crate) fn path(path: &'a Path) -> Self {
        Self::cut(path.as_os_str().as_encoded_bytes(), usize::MAX)
    }

    /// The bytes as stored.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    /// In double quotes. Those inside are escaped and so are backslashes, so no two texts look alike.
    pub(crate) fn write_quoted(self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        self.write_start(f, |c| c == '\'')?;
        f.write_char('"')
    }

    fn write_start(self, f: &mut fmt::Formatter, as_is: impl Fn(char) -> bool) -> fmt::Result {
        let rest = self.bytes.get(self.most_bytes..).unwrap_or_default();
        let rest_of_character = rest.iter().take(3).take_while(|&byte| byte >> 6 == 0b10).count();
        let (shown, left_out) = self.bytes.split_at(self.bytes.len() - rest.len() + rest_of_character);
        write_bytes(f, shown, as_is)?;
        f.write_str(if left_out.is_empty() { "" } else { "..." })
    }
}

fn write_bytes(f: &mut fmt::Formatter, bytes: &[u8], as_is: impl Fn(char) -> bool) -> fmt::Result {
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            if as_is(c) { f.write_char(c) } else { write!(f, "{}", c.escape_debug()) }?;
        }
        write!(f, "{}", chunk.invalid().escape_ascii())?;
    }
    Ok(())
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write_start(f, |c| matches!(c, '"' | '\'' | '\\'))
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Whole<'a>(&'a [u8]);
        impl fmt::Display for Whole<'_> {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write_bytes(f, self.0, |_| true)
            }
        }
        serializer.collect_str(&Whole(self.bytes))
    }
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
