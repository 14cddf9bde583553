//! A tensor as the model means it, which is not always as it is stored.

use std::collections::{HashMap, HashSet};

use gguf_exact::{Model, Tensor, Value};

use crate::open::no_such_tensor;
use crate::source::Source;
use crate::{Result, llama_cpp};

/// ComfyUI's converter reshapes tensors so that they can be quantized, and notes the old shape under this.
const ORIGINAL_SHAPE: &[u8] = b"comfy.gguf.orig_shape.";

/// Which values and shapes a job takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    /// Those of [`Weights::of`].
    #[default]
    Weights,
    /// Each tensor on its own, as ggml decodes it.
    Stored,
}

/// A tensor with the separate scale that llama.cpp multiplies it by, and in its shape from before conversion.
///
/// ```no_run
/// let model = gguf_exact::Model::open("nvfp4.gguf")?;
/// let tensor = model.tensor("blk.0.ffn_up.weight").unwrap();
/// let values = ggufcheck_analysis::Weights::of(&model, tensor).to_vec()?;
/// # Ok::<(), ggufcheck_analysis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Weights<'a> {
    /// What is stored.
    pub tensor: Tensor<'a>,
    /// Its `.scale` sibling, with one factor for each matrix: an expert has its own.
    pub scale: Option<Tensor<'a>>,
    /// The shape in ggml's order: the row length first.
    pub ne: Vec<u64>,
}

impl<'a> Weights<'a> {
    /// The weights that a tensor of this model holds.
    pub fn of(model: &'a Model, tensor: Tensor<'a>) -> Self {
        Self::find(tensor, |name| model.tensor(name), model.get([ORIGINAL_SHAPE, tensor.name()].concat()))
    }

    pub(crate) fn stored(tensor: Tensor<'a>) -> Self {
        Self { tensor, scale: None, ne: tensor.ne().to_vec() }
    }

    fn find(tensor: Tensor<'a>, named: impl Fn(&[u8]) -> Option<Tensor<'a>>, shape: Option<Value>) -> Self {
        let is_float = |tensor: &Tensor| tensor.ty().is_ok_and(|ty| ty.decodes_to_f32());
        let fits = |scale: &Tensor| {
            scale.n_values() == tensor.ne().iter().skip(2).product::<u64>()
                && is_float(scale)
                && is_float(&tensor)
                && llama_cpp::tensor(tensor.name()).is_some_and(|words| words.has("scaled"))
        };
        let scale = tensor.name().strip_suffix(b".weight").and_then(|stem| named(&[stem, b".scale"].concat()));
        let ne = shape.and_then(|shape| original_ne(shape, tensor.n_values()));
        Self { tensor, scale: scale.filter(fits), ne: ne.unwrap_or_else(|| tensor.ne().to_vec()) }
    }

    /// The factor of each matrix; empty if there is no separate scale.
    pub fn scales(&self) -> Result<Vec<f32>> {
        Ok(self.scale.map(|scale| scale.to_vec()).transpose()?.unwrap_or_default())
    }

    pub(crate) fn source(&self) -> Result<Source<'a>> {
        Ok(Source { scales: self.scales()?, ..Source::stored(self.tensor)? })
    }

    /// All the values, each the `f32` product of the stored value and its scale. A large tensor uses all cores.
    pub fn to_vec(&self) -> Result<Vec<f32>> {
        let mut values = self.tensor.to_vec()?;
        self.source()?.scale(0, &mut values);
        Ok(values)
    }
}

/// A shape in PyTorch's order as `ne`, if it has this many values.
fn original_ne(shape: Value, n_values: u64) -> Option<Vec<u64>> {
    let shape = shape.as_array().filter(|shape| shape.len() <= gguf_exact::MAX_DIMS)?;
    let mut ne: Vec<u64> = shape.iter().map(|length| length.as_integer()?.try_into().ok()).collect::<Option<_>>()?;
    ne.reverse();
    (n_values > 0 && ne.iter().try_fold(1, |product: u64, &length| product.checked_mul(length))? == n_values)
        .then_some(ne)
}

/// All of a model's tensors, each found by name in constant time however many shards and keys there are.
pub(crate) struct Catalog<'a> {
    model: &'a Model,
    tensors: HashMap<&'a [u8], Tensor<'a>>,
    shapes: HashMap<&'a [u8], Value<'a>>,
    /// The scales that are a part of other tensors' weights.
    applied: HashSet<&'a [u8]>,
    view: View,
}

impl<'a> Catalog<'a> {
    pub fn new(model: &'a Model, view: View) -> Self {
        let tensors = model.tensors().map(|tensor| (&**tensor.name(), tensor)).collect();
        let shapes = model.metadata().filter_map(|(key, value)| Some((key.strip_prefix(ORIGINAL_SHAPE)?, value)));
        let mut catalog = Self { model, tensors, shapes: shapes.collect(), applied: HashSet::new(), view };
        let scales = model.tensors().filter_map(|tensor| catalog.weights(tensor).scale);
        catalog.applied = scales.map(|scale| &**scale.name()).collect();
        catalog
    }

    pub fn weights(&self, tensor: Tensor<'a>) -> Weights<'a> {
        let shape = self.shapes.get(&**tensor.name()).copied();
        match self.view {
            View::Weights => Weights::find(tensor, |name| self.tensors.get(name).copied(), shape),
            View::Stored => Weights::stored(tensor),
        }
    }

    /// In file order, without the scales that are applied.
    pub fn iter(&self) -> impl Iterator<Item = Weights<'a>> {
        let listed = self.model.tensors().filter(|tensor| !self.applied.contains(&**tensor.name()));
        listed.map(|tensor| self.weights(tensor))
    }

    /// The one of [`Self::iter`] that has this name.
    pub fn get(&self, name: &[u8]) -> Option<Weights<'a>> {
        self.tensors.get(name).filter(|_| !self.applied.contains(name)).map(|&tensor| self.weights(tensor))
    }

    /// Any tensor that a user names, or an error that suggests near names.
    pub fn find(&self, name: &[u8]) -> Result<Weights<'a>> {
        self.tensors.get(name).map(|&tensor| self.weights(tensor)).ok_or_else(|| no_such_tensor(self.model, name))
    }
}
