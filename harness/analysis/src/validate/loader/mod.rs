//! A converter's mistakes: what llama.cpp's loader refuses in a file that ggml reads.
//!
//! The rules hold across architectures. A mistake is an error only where the pinned loader is sure to refuse it.
//! An unknown name is a warning, since a later release may know it.

mod keys;
mod layers;
mod tokenizer;
mod widths;

use std::collections::HashMap;
use std::fmt::Display;

use gguf_exact::{Model, Tensor, TensorType, Value};
use itertools::Itertools;

use super::Kind;
use super::kind::has_llama_cpp_names;
use crate::llama_cpp::{self, Words};
use crate::open::path_of;
use crate::{Problem, Severity, Shown, Text};

/// The most layers that llama.cpp takes.
const MOST_LAYERS: u64 = 512;

/// Once for each kind of mistake.
pub fn check(model: &Model, kind: Kind) -> Vec<Problem> {
    let mut loader = Loader::new(model);
    let has_tokenizer = loader.keys.keys().any(|key| key.starts_with(b"tokenizer."));
    match kind {
        Kind::Vocabulary => tokenizer::check(&mut loader),
        Kind::Model => {
            keys::check(&mut loader);
            tokenizer::check(&mut loader);
            widths::check(&mut loader);
            layers::check(&mut loader);
            check_types(&mut loader);
        }
        Kind::Other if has_tokenizer && loader.words.is_none() && has_llama_cpp_names(model) => {
            let found =
                model.get("general.architecture").map_or("missing".into(), |name| Shown::new(name, false).with_type());
            let what = format!("it is {found}, so the pinned llama.cpp does not know the architecture");
            loader.in_key(false, "unknown-architecture", "general.architecture", what);
        }
        _ => {}
    }
    // With no tokenizer it was not meant for llama.cpp: diffusion programs keep their text encoders so. Nor was an
    // excerpt, with no embedding and few of the layers.
    let layers = loader.tensors.keys().filter_map(|name| Some(in_layer(name)?.0)).unique().count() as u64;
    let is_excerpt =
        kind == Kind::Model && loader.tensor("token_embd.weight").is_none() && 2 * layers <= loader.trunk();
    let severity = |problem: &Problem| if has_tokenizer && !is_excerpt { problem.severity } else { Severity::Warning };
    loader.problems.into_iter().map(|problem| Problem { severity: severity(&problem), ..problem }).collect()
}

/// ggml multiplies by no integers and no F64. I32 is left alone, since tables of experts have it.
fn check_types(loader: &mut Loader) {
    for tensor in loader.model.tensors().filter(|tensor| tensor.name().ends_with(b".weight")) {
        if let Some(ty) = tensor.ty().ok().filter(|&ty| !ty.decodes_to_f32() && ty != TensorType::I32) {
            loader.in_tensor(
                false,
                "tensor-type",
                tensor.name(),
                format!("it is {ty}, which ggml does not compute with"),
            );
        }
    }
}

/// The layer of a name such as `blk.3.ffn_up.weight`, and the rest of that name.
pub fn in_layer(name: &[u8]) -> Option<(u64, &[u8])> {
    let rest = name.strip_prefix(b"blk.")?;
    let dot = rest.iter().position(|&byte| byte == b'.')?;
    Some((str::from_utf8(&rest[..dot]).ok()?.parse().ok()?, &rest[dot + 1..]))
}

/// A model as the loader sees it, and what is found in it.
struct Loader<'a> {
    model: &'a Model,
    architecture: String,
    words: Option<Words>,
    keys: HashMap<&'a [u8], Value<'a>>,
    tensors: HashMap<&'a [u8], Tensor<'a>>,
    problems: Vec<Problem>,
}

impl<'a> Loader<'a> {
    fn new(model: &'a Model) -> Self {
        let architecture = model.get("general.architecture").and_then(|name| name.as_string()).unwrap_or_default();
        Self {
            model,
            architecture: Text::new(architecture).to_string(),
            words: llama_cpp::find("architecture", architecture),
            keys: model.metadata().map(|(key, value)| (&**key, value)).collect(),
            tensors: model.tensors().map(|tensor| (&**tensor.name(), tensor)).collect(),
            problems: Vec::new(),
        }
    }

    /// Whether the facts say this of the architecture.
    fn is(&self, word: &str) -> bool {
        self.words.is_some_and(|words| words.has(word))
    }

    /// In a key, `%s` stands for the architecture.
    fn name(&self, key: &str) -> String {
        key.replace("%s", &self.architecture)
    }

    fn get(&self, key: &str) -> Option<Value<'a>> {
        self.keys.get(self.name(key).as_bytes()).copied()
    }

    fn text(&self, key: &str) -> Option<&'a [u8]> {
        self.get(key)?.as_string().map(|text| &**text)
    }

    /// An integer that fits the loader's 32 bits.
    fn number(&self, key: &str) -> Option<u64> {
        u32::try_from(self.get(key)?.as_integer()?).ok().map(u64::from)
    }

    /// A key that has one number for all layers, or one for each.
    fn per_layer(&self, key: &str) -> PerLayer {
        let numbers = |array: gguf_exact::Array| {
            let items = array.iter().take(MOST_LAYERS as usize);
            items.map_while(|item| u32::try_from(item.as_integer()?).ok().map(u64::from)).collect()
        };
        PerLayer(self.number(key), self.get(key).and_then(|value| value.as_array()).map(numbers).unwrap_or_default())
    }

    /// The layers that every model of this shape has. Those that predict further tokens come after, and are unlike them.
    fn trunk(&self) -> u64 {
        let layers = self.number("%s.block_count").unwrap_or(MOST_LAYERS).min(MOST_LAYERS);
        layers.saturating_sub(self.number("%s.nextn_predict_layers").unwrap_or(0))
    }

    fn tensor(&self, name: impl AsRef<[u8]>) -> Option<Tensor<'a>> {
        self.tensors.get(name.as_ref()).copied()
    }

    fn in_key(&mut self, is_certain: bool, kind: &str, key: &str, what: impl Display) {
        let (key, path) = (self.name(key), Some(path_of(self.model)));
        let problem = Problem::new(Severity::Error, kind, path, format_args!("key \"{key}\": {what}"));
        self.note(is_certain, Problem { key: Some(key), ..problem });
    }

    /// A tensor that is there, or should be.
    fn in_tensor(&mut self, is_certain: bool, kind: &str, name: &[u8], what: impl Display) {
        let path = self.tensor(name).map_or(Some(path_of(self.model)), |tensor| tensor.file().path());
        let name = Text::new(name).to_string();
        let problem = Problem::new(Severity::Error, kind, path, format_args!("tensor \"{name}\": {what}"));
        self.note(is_certain, Problem { tensor: Some(name), ..problem });
    }

    /// Keys are few, and each is named. The same mistake in many tensors is counted.
    fn note(&mut self, is_certain: bool, mut problem: Problem) {
        problem.severity = if is_certain { Severity::Error } else { Severity::Warning };
        let is_like =
            |old: &&mut Problem| (&old.kind, old.severity, &old.key) == (&problem.kind, problem.severity, &problem.key);
        match self.problems.iter_mut().find(is_like) {
            Some(old) => {
                let first = if old.count > 1 { old.message.rsplit_once(" (and ").map(|parts| parts.0) } else { None };
                old.message = format!("{} (and {} more)", first.unwrap_or(&old.message), old.count);
                old.count += 1;
            }
            None => self.problems.push(problem),
        }
    }
}

struct PerLayer(Option<u64>, Vec<u64>);

impl PerLayer {
    fn at(&self, layer: u64) -> Option<u64> {
        self.0.or_else(|| self.1.get(layer as usize).copied())
    }
}
