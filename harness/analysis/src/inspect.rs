//! What is in a model.

use std::collections::BTreeMap;

use gguf_exact::{Cause, Gguf, Model, Tensor};
use serde::Serialize;

use crate::statistics::Statistics;
use crate::text::type_name;
use crate::validate::{Kind, Structure};
use crate::weights::Catalog;
use crate::{Error, Problem, Progress, Result, Shown, Text, View, Watch, Weights};

/// All that a model's headers say.
#[derive(Debug, Serialize)]
pub struct Summary<'a> {
    /// What the file is for.
    pub kind: Kind,
    /// `general.architecture`.
    pub architecture: Option<Text<'a>>,
    /// `general.name`.
    pub name: Option<Text<'a>>,
    /// The totals of all tensors.
    #[serde(flatten)]
    pub total: Share,
    /// False if a header or shard is lost, so that there may be more tensors.
    pub all_tensors_counted: bool,
    /// The types that the tensors really have, the one with most parameters first.
    pub types: Vec<TypeShare>,
    /// The shards, or the one file.
    pub files: Vec<File<'a>>,
    /// Whether every header is whole, and every tensor is there and of a known type.
    pub readable: bool,
    /// What is wrong or odd in the headers.
    pub problems: Vec<Problem>,
    /// The keys, in file order.
    pub metadata: Vec<Key<'a>>,
    /// The tensors in file order, if asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tensors: Option<Vec<Entry<'a>>>,
}

/// The totals of some tensors.
#[derive(Debug, Default, Serialize)]
pub struct Share {
    /// How many tensors.
    pub n_tensors: usize,
    /// Their values.
    pub parameters: u64,
    /// Their data, unless a type is unknown.
    pub n_bytes: Option<u64>,
    /// Bits stored for each value, scales included.
    pub bits_per_weight: Option<f64>,
}

/// The totals of one type.
#[derive(Debug, Serialize)]
pub struct TypeShare {
    /// Its name, or its id if it is unknown.
    #[serde(rename = "type")]
    pub ty: String,
    /// The totals.
    #[serde(flatten)]
    pub share: Share,
}

/// One file of a model.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct File<'a> {
    pub path: Option<Text<'a>>,
    pub n_bytes: u64,
    pub version: u32,
    pub big_endian: bool,
    pub alignment: u64,
    /// Unknown if the header is not whole.
    pub data_offset: Option<u64>,
}

/// One key and its value.
#[derive(Debug, Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Key<'a> {
    pub key: Text<'a>,
    #[serde(flatten)]
    pub value: Shown<'a>,
}

/// One line of the tensor table.
#[derive(Clone, Debug, Serialize)]
pub struct Entry<'a> {
    /// The tensor's name.
    pub name: Text<'a>,
    /// The type's name, or its id if it is unknown.
    #[serde(rename = "type")]
    pub ty: String,
    /// The shape in ggml's order: the row length first.
    pub ne: Vec<u64>,
    /// The file or shard that holds it.
    pub file: Option<Text<'a>>,
    /// Where the data starts in that file; unknown if the header is not whole.
    pub offset: Option<u64>,
    /// Unknown if the type is.
    pub n_bytes: Option<u64>,
    /// The tensor that its values were multiplied by, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scaled_by: Option<Text<'a>>,
}

/// One tensor, and how its values are distributed.
#[derive(Debug, Serialize)]
pub struct TensorSummary<'a> {
    /// Its line of the table.
    #[serde(flatten)]
    pub entry: Entry<'a>,
    /// Missing if it cannot be decoded.
    pub statistics: Option<Statistics>,
    /// The model's faults, or else why this tensor cannot be decoded.
    pub problems: Vec<Problem>,
}

/// How much a [`Summary`] holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Include the tensor table.
    pub tensors: bool,
    /// Do not shorten long arrays and strings.
    pub whole_values: bool,
}

impl<'a> Summary<'a> {
    /// Summarizes a model, given with its faults as [`open_partial`](crate::open_partial) gives them.
    pub fn of(model: &'a Model, faults: &[gguf_exact::Error], options: Options) -> Self {
        let mut by_id = BTreeMap::new();
        for tensor in model.tensors() {
            let new = || TypeShare { ty: type_name(tensor), share: Share::default() };
            by_id.entry(tensor.type_id()).or_insert_with(new).share.add(&tensor);
        }
        let Structure { problems, misplaced, .. } = Structure::of(model, faults);
        let readable =
            faults.is_empty() && !misplaced.contains(&true) && model.tensors().all(|tensor| tensor.ty().is_ok());
        let mut types: Vec<_> = by_id.into_values().collect();
        types.sort_by_key(|ty| std::cmp::Reverse(ty.share.parameters));
        let text = |key| Some(Text::new(model.get(key)?.as_string()?));
        let keys = model.metadata();
        Self {
            kind: Kind::of(model),
            architecture: text("general.architecture"),
            name: text("general.name"),
            total: Share::of(model),
            all_tensors_counted: faults.iter().all(|fault| matches!(fault.cause(), Cause::TruncatedData { .. })),
            types,
            files: model.shards().iter().map(File::of).collect(),
            readable,
            problems,
            metadata: keys
                .map(|(key, value)| Key { key: Text::new(key), value: Shown::new(value, options.whole_values) })
                .collect(),
            tensors: options.tensors.then(|| model.tensors().map(Entry::of).collect()),
        }
    }
}

impl<'a> TensorSummary<'a> {
    /// Measures the tensor of this name, even if other parts of the model are damaged.
    pub fn of(
        model: &'a Model,
        faults: &[gguf_exact::Error],
        name: &[u8],
        view: View,
        progress: Progress,
    ) -> Result<Self> {
        const BINS: usize = 21;
        let mut problems: Vec<_> = faults.iter().map(Problem::from).collect();
        let weights = Catalog::new(model, view).find(name).map_err(|unknown| match problems.first() {
            // The name may be in the part of the table that is lost.
            Some(fault) => Error::BadFile(Box::new(fault.clone())),
            None => unknown,
        })?;
        let statistics = match Watch::during(&[model], || Statistics::of(&weights, BINS, progress)) {
            Err(Error::BadFile(problem)) => {
                problems.extend(faults.is_empty().then_some(*problem));
                None
            }
            result => Some(result?),
        };
        Ok(Self { entry: Entry::of_weights(&weights), statistics, problems })
    }
}

impl Share {
    pub(crate) fn of(model: &Model) -> Self {
        let mut total = Self::default();
        model.tensors().for_each(|tensor| total.add(&tensor));
        total
    }

    /// Sums saturate, because a damaged table may claim any size.
    fn add(&mut self, tensor: &Tensor) {
        let before = if self.n_tensors == 0 { Some(0) } else { self.n_bytes };
        self.n_tensors += 1;
        self.parameters = self.parameters.saturating_add(tensor.n_values());
        self.n_bytes = before.zip(tensor.n_bytes()).map(|(before, more)| before.saturating_add(more));
        self.bits_per_weight =
            self.n_bytes.filter(|&bytes| bytes > 0).map(|bytes| bytes as f64 * 8.0 / self.parameters as f64);
    }
}

impl<'a> File<'a> {
    fn of(file: &'a Gguf) -> Self {
        Self {
            path: file.path().map(Text::path),
            n_bytes: file.bytes().len() as u64,
            version: file.encoding().version,
            big_endian: file.encoding().big_endian,
            alignment: file.alignment(),
            data_offset: Some(file.data_offset()).filter(|&offset| offset > 0),
        }
    }
}

impl<'a> Entry<'a> {
    /// A tensor's line.
    pub fn of(tensor: Tensor<'a>) -> Self {
        let file = File::of(tensor.file());
        Self {
            name: Text::new(tensor.name()),
            ty: type_name(tensor),
            ne: tensor.ne().to_vec(),
            file: file.path,
            offset: file.data_offset.map(|_| tensor.offset()),
            n_bytes: tensor.n_bytes(),
            scaled_by: None,
        }
    }

    pub(crate) fn of_weights(weights: &Weights<'a>) -> Self {
        let scaled_by = weights.scale.map(|scale| Text::new(scale.name()));
        Self { ne: weights.ne.clone(), scaled_by, ..Self::of(weights.tensor) }
    }
}
