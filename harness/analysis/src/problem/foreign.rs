//! The files that people get when they wanted a GGUF model.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// A stable name for what the file is, and what to tell its owner.
pub fn identify(path: &Path) -> Option<(&'static str, &'static str)> {
    let mut start = Vec::new();
    File::open(path).ok()?.take(512).read_to_end(&mut start).ok()?;
    let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii().to_ascii_lowercase();
    let has = |word: &[u8]| text.windows(word.len()).any(|window| window == word);
    Some(match start[..] {
        [] => ("empty-file", "it is empty"),
        [b'G', b'G', b'U', b'F', ..] => return None,
        // The magics `ggml`, `ggmf`, `ggjt` and `ggla` are little-endian numbers.
        [b'l' | b'f', b'm', b'g', b'g', ..] | [b't', b'j', b'g', b'g', ..] | [b'a', b'l', b'g', b'g', ..] => {
            ("old-ggml", "it is in an old ggml format from before GGUF, and must be converted")
        }
        // The length of a JSON header, then that header.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => ("safetensors", "it is a safetensors file, and must be converted"),
        [b'P', b'K', 3, 4, ..] => ("zip-archive", "it is a zip archive, as PyTorch checkpoints are"),
        _ if start.iter().all(|&byte| byte == 0) => {
            ("zero-filled", "it starts with zeros, as an unfinished download does")
        }
        _ if text.starts_with(b"version https://git-lfs") => {
            ("git-lfs-pointer", "it is a Git LFS pointer; `git lfs pull` fetches the model")
        }
        _ if text.starts_with(b"<") && (has(b"html") || has(b"<head") || has(b"<body")) => {
            ("html-page", "it is an HTML page, probably an error or login page saved in place of the download")
        }
        _ if text.starts_with(b"<?xml") || text.starts_with(b"{\"") => {
            ("server-reply", "it is XML or JSON, probably a server's error saved in place of the download")
        }
        _ => return None,
    })
}
