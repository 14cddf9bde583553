//! llama.cpp's importance matrices: how much each column of a tensor is used.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;

use gguf_exact::{Cause, Escaped, Gguf, Tensor, TensorType};

use crate::{Error, Result, Text};

/// The importances that `llama-quantize` takes from a file of `llama-imatrix`, bit for bit.
///
/// Each is the mean square of the inputs that a column was multiplied by.
#[derive(Clone, Debug, PartialEq)]
pub struct Imatrix(BTreeMap<Vec<u8>, Vec<f32>>);

impl Imatrix {
    /// Reads a file in either format: GGUF, or the older one that is often named `.dat`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = match Gguf::open(path) {
            Ok(file) => Self::from_gguf(&file),
            Err(error) if matches!(error.cause(), Cause::NotGguf(_)) => File::open(path)
                .map_err(|error| error.to_string())
                .and_then(|file| Self::from_legacy(BufReader::new(file))),
            Err(error) => return Err(Error::Read(error)),
        };
        read.map_err(|why| Error::Request(format!("{}: not a usable imatrix: {why}", Escaped::path(path))))
    }

    /// Reads a file that is already in memory.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let read = if bytes.starts_with(b"GGUF") {
            Self::from_gguf(&Gguf::from_bytes(bytes).map_err(Error::Read)?)
        } else {
            Self::from_legacy(&bytes[..])
        };
        read.map_err(|why| Error::Request(format!("not a usable imatrix: {why}")))
    }

    /// A tensor's importances: one for each column of its first matrix, then of the next expert's, and so on.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[f32]> {
        self.0.get(name.as_ref()).map(Vec::as_slice)
    }

    /// Each tensor's name and importances, in order of name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &[f32])> {
        self.0.iter().map(|(name, values)| (&name[..], &values[..]))
    }

    /// The importances of a tensor, if there are any. It is an error if they are for another shape.
    pub(crate) fn of(&self, tensor: Tensor) -> Result<Option<Importance<'_>>> {
        let Some(values) = self.get(tensor.name()).filter(|_| tensor.n_values() > 0) else { return Ok(None) };
        let (columns, rows) = (tensor.row_len(), tensor.ne().get(1).copied().unwrap_or(1));
        let wanted = tensor.n_values() / rows;
        if values.len() as u64 == wanted {
            return Ok(Some(Importance { values, columns, rows }));
        }
        // llama-quantize too lets this one pass.
        if tensor.name().ends_with(b"token_embd.weight") {
            return Ok(None);
        }
        let (name, found) = (Text::new(tensor.name()), values.len());
        Err(Error::Request(format!(
            "the imatrix is of another model: it has {found} values for \"{name}\", not {wanted}"
        )))
    }

    /// Fails unless the imatrix is one for these tensors.
    pub(crate) fn check<'a>(&self, tensors: impl Iterator<Item = Tensor<'a>>) -> Result<()> {
        let found = tensors.map(|tensor| Ok(usize::from(self.of(tensor)?.is_some()))).sum::<Result<usize>>()?;
        if found > 0 { Ok(()) } else { Err(Error::Request("the imatrix names no tensor of the model".into())) }
    }

    fn from_gguf(file: &Gguf) -> Result<Self, String> {
        let floats = |tensor: Tensor| match tensor.ty() {
            Ok(ty) if ty == TensorType::F32 => tensor.to_vec::<f32>().map_err(|error| error.to_string()),
            _ => Err(format!("tensor \"{}\" is not F32", Text::new(tensor.name()))),
        };
        let mut entries = BTreeMap::new();
        for sums in file.tensors() {
            let Some(name) = sums.name().strip_suffix(b".in_sum2") else { continue };
            let counts = file.tensor([name, b".counts"].concat()).map(floats).transpose()?.unwrap_or_default();
            let mut values = floats(sums)?;
            if values.is_empty() || !values.len().is_multiple_of(counts.len()) {
                return Err(format!("the sums and counts of \"{}\" do not pair up", Text::new(name)));
            }
            let columns = values.len() / counts.len();
            for (values, count) in values.chunks_mut(columns).zip(counts.into_iter().map(f32::round)) {
                // An expert that was never chosen has all its columns count alike.
                values.iter_mut().for_each(|value| *value = if count > 0.0 { *value / count } else { 1.0 });
            }
            entries.insert(name.to_vec(), values);
        }
        if entries.is_empty() { Err("it has no tensor whose name ends in .in_sum2".into()) } else { Self::new(entries) }
    }

    /// A count of entries. Each is a name, a count of calls, and sums over those calls. Lengths come first, as `i32`.
    fn from_legacy(mut file: impl Read) -> Result<Self, String> {
        fn number(file: &mut impl Read) -> io::Result<i32> {
            let mut bytes = [0; 4];
            file.read_exact(&mut bytes).map(|()| i32::from_le_bytes(bytes))
        }
        fn items(file: &mut impl Read, width: u64, most: i32) -> io::Result<Vec<u8>> {
            let (count, mut bytes) = (number(file)?, Vec::new());
            if !(1..=most).contains(&count) {
                return Err(io::Error::other(format!("a length is {count}")));
            }
            let len = count as u64 * width;
            let read = file.take(len).read_to_end(&mut bytes)?;
            if read as u64 == len { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
        }
        fn entry(file: &mut impl Read) -> io::Result<(Vec<u8>, Vec<f32>)> {
            let (name, calls, sums) = (items(file, 1, 4096)?, number(file)?, items(file, 4, i32::MAX)?);
            Ok((name, sums.as_chunks().0.iter().map(|&sum| f32::from_le_bytes(sum) / calls.max(1) as f32).collect()))
        }
        let count = number(&mut file).ok().filter(|&count| count > 0).ok_or("it is not GGUF, and has no entries")?;
        let explain = |index, error| format!("it is not GGUF, nor whole in the older format: entry {index}: {error}");
        Self::new(
            (1..=count)
                .map(|index| entry(&mut file).map_err(|error| explain(index, error)))
                .collect::<Result<_, _>>()?,
        )
    }

    fn new(entries: BTreeMap<Vec<u8>, Vec<f32>>) -> Result<Self, String> {
        for (name, values) in &entries {
            if let Some(index) = values.iter().position(|value| !(0.0..f32::INFINITY).contains(value)) {
                return Err(format!("value {index} of \"{}\" is {}", Text::new(name), values[index]));
            }
        }
        Ok(Self(entries))
    }
}

/// The importances of one tensor.
#[derive(Clone, Copy)]
pub(crate) struct Importance<'a> {
    pub values: &'a [f32],
    pub columns: u64,
    /// In each matrix.
    rows: u64,
}

impl<'a> Importance<'a> {
    /// Cuts a range of the tensor's values at the ends of rows, and gives each part's importances.
    pub fn along(self, mut values: Range<u64>) -> impl Iterator<Item = &'a [f32]> {
        std::iter::from_fn(move || {
            let (row, column) = (values.start / self.columns, values.start % self.columns);
            let len = (self.columns - column).min(values.end - values.start);
            values.start += len;
            (len > 0).then(|| &self.values[(row / self.rows * self.columns + column) as usize..][..len as usize])
        })
    }
}
