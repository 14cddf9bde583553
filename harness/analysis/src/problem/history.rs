//! What a file went through, if it is not the GGUF model that its owner wanted.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use gguf_exact::{Cause, Escaped};

/// A stable name for what became of the file, and what to tell its owner.
pub fn identify(path: &Path, fault: &gguf_exact::Error) -> Option<(&'static str, String)> {
    let is_cut = fault.is_cut_short() || matches!(fault.cause(), Cause::NotGguf(_));
    if let Some(Part { whole, .. }) = Part::of(path).filter(|_| is_cut) {
        let whole = Escaped::path(&whole);
        return Some(("file-part", format!("this is one part of {whole}; join the parts in order, as `cat` does")));
    }
    match fault.cause() {
        Cause::NotGguf(_) | Cause::TruncatedHeader { .. } => {
            other_format(path).map(|(kind, what)| (kind, format!("not a GGUF file: {what}")))
        }
        // What a key, or a second entry of the table, looks like when it is all zeros.
        Cause::EmptyKey | Cause::DuplicateTensor => {
            let offset = fault.offset().filter(|&offset| zeros_from(path, offset) >= 4096)?;
            Some(("zero-hole", format!("byte {offset}: the header runs into zeros, as an unfinished download does")))
        }
        _ => None,
    }
}

/// A piece of a file that was cut by bytes, to get under a limit on size.
pub struct Part {
    pub whole: PathBuf,
    pub is_first: bool,
}

impl Part {
    /// Names such as `m.gguf.part1of2`, `m.gguf-split-a`, `m.gguf.001` and `m.gguf.aa`.
    pub fn of(path: &Path) -> Option<Self> {
        let (stem, ending) = path.file_name()?.to_str()?.rsplit_once(".gguf")?;
        let ending = ending.strip_prefix(['.', '-', '_'])?;
        let named = ending.strip_prefix("part").or_else(|| ending.strip_prefix("split"));
        let place =
            named.unwrap_or(ending).trim_start_matches(['.', '-', '_']).split("of").next()?.trim_end_matches('-');
        let is_first = match (place.parse::<u32>(), place.as_bytes()) {
            // A browser or wget numbers a second copy .1.
            (Ok(number), _) if named.is_some() || place.len() > 1 => number <= 1,
            (_, b"a" | b"aa") => true,
            (_, [b'b'..=b'h'] | [b'a', b'b'..=b'z']) => false,
            _ => return None,
        };
        Some(Self { whole: path.with_file_name(format!("{stem}.gguf")), is_first })
    }
}

/// No header is this long.
const MOST_ZEROS: u64 = 256 << 20;

/// How many zeros there are from `offset` on, up to [`MOST_ZEROS`].
fn zeros_from(path: &Path, offset: u64) -> u64 {
    let Ok(mut file) = File::open(path) else { return 0 };
    let Ok(_) = file.seek(SeekFrom::Start(offset)) else { return 0 };
    let (mut file, mut zeros) = (BufReader::with_capacity(1 << 16, file.take(MOST_ZEROS)), 0);
    while let Ok(bytes @ [0, ..]) = file.fill_buf() {
        let more = bytes.iter().take_while(|&&byte| byte == 0).count();
        file.consume(more);
        zeros += more as u64;
    }
    zeros
}

fn other_format(path: &Path) -> Option<(&'static str, &'static str)> {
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
        _ if start.iter().take(32).all(|&byte| byte == 0) => {
            if zeros_from(path, 0) < path.metadata().ok()?.len().min(MOST_ZEROS) {
                (
                    "header-not-written",
                    "there are zeros in place of the header, and data after them. llama-quantize writes the header \
                     last, so this is a run that did not finish, or else a download that lacks its first piece",
                )
            } else {
                ("zero-filled", "it starts with zeros, as an unfinished download does")
            }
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
