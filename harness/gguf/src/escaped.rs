//! Text from a file, made safe to show.

use std::fmt::{self, Write};
use std::path::Path;

/// Bytes that display as one line, with nothing in it that a terminal would act on or that XML forbids.
///
/// Characters are escaped as Rust escapes them, and bytes that are not UTF-8 as `\xNN`.
///
/// ```
/// use gguf_exact::Escaped;
///
/// assert_eq!(Escaped::new(b"a\n\x1b[2J\xff").to_string(), r"a\n\u{1b}[2J\xff");
/// assert_eq!(Escaped::new("say \"hi\" twice").cut(8).quoted().to_string(), r#""say \"hi\"...""#);
/// assert_eq!(Escaped::new("a\n\u{ffff}").lines().to_string(), "a\n\\u{ffff}");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Escaped<'a> {
    bytes: &'a [u8],
    most_bytes: usize,
    quoted: bool,
    lines: bool,
}

impl<'a> Escaped<'a> {
    /// All of some text or bytes.
    pub fn new(text: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { bytes: text.as_ref(), most_bytes: usize::MAX, quoted: false, lines: false }
    }

    /// All of a path.
    pub fn path(path: &'a Path) -> Self {
        Self::new(path.as_os_str().as_encoded_bytes())
    }

    /// Ends with `...` after this many bytes: a corrupt length can make a name gigabytes long.
    pub fn cut(self, most_bytes: usize) -> Self {
        Self { most_bytes, ..self }
    }

    /// In double quotes. Those inside are escaped and so are backslashes, so no two texts look alike.
    pub fn quoted(self) -> Self {
        Self { quoted: true, ..self }
    }

    /// Keeps line feeds, for a program's output. Never for a name, which could then forge a line.
    pub fn lines(self) -> Self {
        Self { lines: true, ..self }
    }

    /// The bytes as they were given.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rest = self.bytes.get(self.most_bytes..).unwrap_or_default();
        let rest_of_character = rest.iter().take(3).take_while(|&byte| byte >> 6 == 0b10).count();
        let (shown, left_out) = self.bytes.split_at(self.bytes.len() - rest.len() + rest_of_character);
        let quote = if self.quoted { "\"" } else { "" };
        f.write_str(quote)?;
        for chunk in shown.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\'' => f.write_char(c),
                    '"' | '\\' if !self.quoted => f.write_char(c),
                    '\n' if self.lines => f.write_char(c),
                    _ => write!(f, "{}", c.escape_debug()),
                }?;
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        write!(f, "{}{quote}", if left_out.is_empty() { "" } else { "..." })
    }
}

/// A name from a file, escaped, and cut short because a corrupt length can make it gigabytes long.
pub(crate) fn quoted(name: &bstr::BStr) -> String {
    Escaped::new(name).cut(128).quoted().to_string()
}
