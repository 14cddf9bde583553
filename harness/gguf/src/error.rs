//! What can go wrong, and where.

use std::fmt;
use std::path::{Path, PathBuf};

use bstr::{BStr, BString};

use crate::container::forks;
use crate::escaped::quoted;
use crate::{Escaped, Geometry, MAX_DIMS, MAX_NESTING, TensorType, ValueType, Warning};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A [`Cause`] and its place. Text from the file is escaped in the message.
#[derive(Debug)]
pub struct Error(Box<Located>);

#[derive(Debug)]
struct Located {
    cause: Cause,
    path: Option<PathBuf>,
    offset: Option<u64>,
    item: Option<String>,
    fork: Option<String>,
}

/// Why a file, a tensor or a call was refused.
#[derive(Debug, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Cause {
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("not a GGUF file: it starts with {0:?}, not \"GGUF\"")]
    NotGguf(BString),
    #[error("GGUF version {0} is unknown; versions 1 to 3 exist")]
    UnknownVersion(u32),
    #[error("the file ends inside its header: {needed} bytes are needed here and {left} are left")]
    TruncatedHeader { needed: u64, left: u64 },
    #[error("{count} {what} cannot fit in the {left} bytes that are left: the file is truncated or corrupt")]
    CountTooLarge { what: &'static str, count: u64, left: u64 },
    #[error("value type {0} is unknown")]
    UnknownValueType(u32),
    #[error("arrays are nested more than {MAX_NESTING} deep")]
    NestingTooDeep,
    #[error("the key is empty")]
    EmptyKey,
    #[error("the key holds a NUL byte, so readers would disagree on its name")]
    NulInKey,
    #[error("the key appears twice")]
    DuplicateKey,
    #[error("the alignment must be a u32, not {0}")]
    AlignmentType(ValueType),
    #[error("alignment {0} is not a power of two")]
    AlignmentValue(u32),
    #[error("the name appears twice")]
    DuplicateTensor,
    #[error("{0} dimensions are more than the limit of {MAX_DIMS}")]
    TooManyDimensions(u32),
    #[error("its size does not fit in 63 bits")]
    SizeOverflow,
    #[error("a row of {row} values is not a whole number of {ty} blocks of {}", ty.block_len())]
    PartialBlock { ty: TensorType, row: u64 },
    #[error("its data offset {offset} is not a multiple of the alignment, {alignment}")]
    UnalignedOffset { offset: u64, alignment: u64 },
    #[error("its data offset {0} is beyond any file")]
    OffsetOverflow(u64),
    #[error("its data overlaps that of tensor {0}")]
    Overlap(String),
    #[error("the file is truncated: {missing} of its {expected} bytes are missing")]
    TruncatedData { missing: u64, expected: u64 },
    #[error("its data cannot be found, because the header is damaged")]
    DamagedHeader,
    #[error("type id {0} is unknown")]
    UnknownTensorType(u32),
    #[error(
        "its id is that of {ty}, which has {} values in {} bytes, but the file's offsets fit the blocks of {}, with {} in {}",
        ty.block_len(), ty.block_bytes(), found.owner, found.block_len, found.block_bytes
    )]
    OtherGeometry { ty: TensorType, found: &'static Geometry },
    #[error("{0} has no defined big-endian layout")]
    BigEndianUndefined(TensorType),
    #[error("{bytes} bytes and {values} values are not the same whole number of {ty} blocks, which hold {} values in {} bytes", ty.block_len(), ty.block_bytes())]
    LengthMismatch { ty: TensorType, bytes: usize, values: u64 },
    #[error("each row of {0} starts with a header, so the length of its rows must be given")]
    RowLengthNeeded(TensorType),
    #[error("{what} {start}..{end} are not within 0..{len}")]
    OutOfRange { what: &'static str, start: u64, end: u64, len: u64 },
    #[error("there is no quantizer for {0}")]
    NoQuantizer(TensorType),
    #[error("{values} values are not a whole number of rows of {columns}")]
    PartialRow { values: usize, columns: usize },
    #[error("{0} cannot be made without the importance of each column")]
    ImportanceNeeded(TensorType),
    #[error("the importance has {len} values, but a row has {columns}")]
    ImportanceLength { len: usize, columns: usize },
    #[error("the importance of column {column} is {value}, but it must be finite and not negative")]
    BadImportance { column: usize, value: f32 },
    #[error("element {index} (row {row}, column {column}) is {value}, which cannot be quantized")]
    NotFinite { index: usize, row: usize, column: usize, value: f32 },
    #[error(
        "the block at row {row}, column {column} overflows {ty}'s scale: its values or their importance are too large"
    )]
    ScaleOverflow { ty: TensorType, row: usize, column: usize },
    #[error("there is not enough memory for {0} values")]
    OutOfMemory(usize),
    #[error(
        "this is shard {number} of {count}, but its name does not end in \"{suffix}\", so the others cannot be found"
    )]
    RenamedShard { number: u64, count: u64, suffix: String },
    #[error("shard {number} of {count} is missing")]
    MissingShard { number: u64, count: u64 },
    #[error("this shard does not belong to the set: {0}")]
    ForeignShard(String),
    #[error("its type and shape take {expected} bytes, but {given} were given")]
    DataSize { expected: u64, given: u64 },
    #[error("llama.cpp would not load it: {}{}", .0.kind.meaning(), .0.item.iter().map(|item| format!(" ({item})")).collect::<String>())]
    WouldNotLoad(Warning),
}

impl Cause {
    /// A stable name, such as `truncated-data`.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    pub(crate) fn at(self, offset: usize) -> Error {
        let mut error = Error::from(self);
        error.0.offset = Some(offset as u64);
        error
    }
}

impl Error {
    /// What is wrong.
    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The byte of the file at which the fault shows.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    /// Whether the bytes end too soon, so that more of the file may put it right.
    pub fn is_cut_short(&self) -> bool {
        matches!(
            self.cause(),
            Cause::TruncatedHeader { .. } | Cause::CountTooLarge { .. } | Cause::TruncatedData { .. }
        )
    }

    pub(crate) fn in_file(mut self, path: Option<&Path>) -> Self {
        self.0.path = path.map(Path::to_owned);
        self
    }

    pub(crate) fn without_offset(mut self) -> Self {
        self.0.offset = None;
        self
    }

    pub(crate) fn in_key(mut self, key: &BStr) -> Self {
        self.0.item = Some(format!("key {}", quoted(key)));
        self
    }

    pub(crate) fn in_tensor(mut self, name: &BStr) -> Self {
        self.0.item = Some(format!("tensor {}", quoted(name)));
        self
    }

    /// Says so if forks give this type id another meaning, which is then the likely cause.
    pub(crate) fn with_type_id(mut self, id: u32) -> Self {
        self.0.fork = forks::other_use(id).map(|other_use| format!("id {id} {other_use}"));
        self
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(Box::new(Located { cause, path: None, offset: None, item: None, fork: None }))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Cause::Io(error).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Located { cause, path, offset, item, fork } = &*self.0;
        let path = path.as_ref().map(|path| Escaped::path(path).to_string());
        let offset = offset.map(|offset| format!("byte {offset}"));
        for place in [&path, &offset, item].into_iter().flatten() {
            write!(f, "{place}: ")?;
        }
        write!(f, "{cause}")?;
        fork.iter().try_for_each(|fork| write!(f, " ({fork})"))
    }
}

impl std::error::Error for Error {}
