//! What is odd about a file that still has one clear meaning.

use std::fmt;

/// One kind of oddity, with the first place where it occurs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What is odd.
    pub kind: WarningKind,
    /// The byte of the file where it first occurs, or where that key or table entry starts.
    pub offset: u64,
    /// The key or tensor there, escaped for display.
    pub item: Option<String>,
    /// How many keys, tensors or places have it.
    pub count: u64,
}

/// A kind of oddity. `Display` gives its stable name, such as `big-endian`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "`meaning` documents each")]
pub enum WarningKind {
    #[strum(serialize = "version-1")]
    Version1,
    BigEndian,
    SmallAlignment,
    OddBool,
    #[strum(serialize = "invalid-utf8")]
    InvalidUtf8,
    NulInText,
    NestedArray,
    LongTensorName,
    ManyDimensions,
    UnknownType,
    ScatteredData,
    NonzeroPadding,
    MissingPadding,
    UnpaddedHeader,
    UnalignedData,
    HugeValue,
    OtherGeometry,
    SplitKey,
    StaleSplitKey,
    ForkType,
}

/// What llama.cpp does with a model that has some oddity. It maps the data itself, so it is not always ggml's verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LlamaCpp {
    /// It does not mind.
    Loads,
    /// It aborts if it maps a run of tensors that starts with such a one, and loads them with mmap turned off.
    MayAbort,
    /// It does not load the model, or reads wrong numbers from it.
    Refuses,
}

impl WarningKind {
    /// What it means, whether ggml refuses it, and whether gguf-py does.
    const fn facts(self) -> (&'static str, bool, bool) {
        match self {
            Self::Version1 => ("the file is GGUF version 1", true, true),
            Self::BigEndian => ("the file is big-endian", true, false),
            Self::SmallAlignment => ("the alignment is less than the 8 that the spec demands", false, false),
            Self::OddBool => ("a bool is neither 0 nor 1, and is read as true", false, false),
            Self::InvalidUtf8 => ("text is not valid UTF-8", false, true),
            Self::NulInText => ("text holds a NUL byte, where ggml cuts it short", false, false),
            Self::NestedArray => ("an array holds arrays", true, false),
            Self::LongTensorName => ("a tensor's name has 64 bytes or more", true, false),
            Self::ManyDimensions => ("a tensor has more than 4 dimensions", true, false),
            Self::UnknownType => ("a tensor's type is unknown, so it cannot be decoded", true, true),
            Self::ScatteredData => ("tensor data has gaps, or is not in the order of the table", true, false),
            Self::NonzeroPadding => ("padding is not zero", false, false),
            Self::MissingPadding => ("the padding after the last tensor is missing", true, false),
            Self::UnpaddedHeader => ("the tensors are all empty, and the header's padding is missing", true, false),
            Self::UnalignedData => ("a tensor's data does not start on a multiple of 32 bytes", false, false),
            Self::HugeValue => ("a string or an array is longer than 2^30", true, false),
            Self::OtherGeometry => ("a tensor's blocks are not ggml's, so it cannot be decoded", true, false),
            Self::SplitKey => {
                ("a key that a shard needs is missing, or is not a u16 (an i32 for the tensors)", false, false)
            }
            Self::StaleSplitKey => ("a later shard's count is not the first shard's", false, false),
            Self::ForkType => ("a tensor's type is not ggml's but a fork's", true, true),
        }
    }

    /// What is odd, in words.
    pub const fn meaning(self) -> &'static str {
        self.facts().0
    }

    /// Whether ggml, on a little-endian CPU, refuses to load such a file.
    pub const fn ggml_refuses(self) -> bool {
        self.facts().1
    }

    /// Whether gguf-py fails to read such a file.
    pub const fn gguf_py_refuses(self) -> bool {
        self.facts().2
    }

    /// What llama.cpp does with such a model.
    pub const fn llama_cpp(self) -> LlamaCpp {
        match self {
            Self::MissingPadding => LlamaCpp::Loads,
            Self::UnalignedData => LlamaCpp::MayAbort,
            Self::SplitKey => LlamaCpp::Refuses,
            _ if self.ggml_refuses() => LlamaCpp::Refuses,
            _ => LlamaCpp::Loads,
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, offset, item, count } = self;
        write!(f, "{kind}: {} (byte {offset}", kind.meaning())?;
        item.iter().try_for_each(|item| write!(f, ", {item}"))?;
        if *count > 1 {
            write!(f, ", and {} more", count - 1)?;
        }
        f.write_str(match (kind.ggml_refuses(), kind.gguf_py_refuses()) {
            (true, true) => "); ggml and gguf-py refuse this",
            (true, false) => "); ggml refuses this",
            (false, true) => "); gguf-py refuses this",
            (false, false) => "); neither ggml nor gguf-py refuses this",
        })?;
        f.write_str(match (kind.ggml_refuses(), kind.llama_cpp()) {
            (true, LlamaCpp::Loads) => ", but llama.cpp loads it",
            (false, LlamaCpp::Refuses) => ", but llama.cpp does",
            (_, LlamaCpp::MayAbort) => ", but llama.cpp may abort unless mmap is off",
            _ => "",
        })
    }
}
