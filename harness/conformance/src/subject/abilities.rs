//! What a subject says that it does.

use gguf_exact::TensorType;

/// The tasks that a subject takes. By default, none.
#[derive(Clone, Debug, Default)]
pub struct Abilities {
    /// How it reads files, if it does.
    pub read: Option<Reads>,
    /// What it turns from bare blocks into values.
    pub dequantize: Offer,
    /// What it turns values into.
    pub quantize: Offer,
    /// The same, given the importance of each column.
    pub imatrix: Offer,
    /// What weights it multiplies by.
    pub matmul: Offer,
    /// Whether it computes graphs.
    pub graph: bool,
    /// What it declared that we do not know, and so cannot test.
    pub unknown: Vec<String>,
}

/// How a subject reads a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reads {
    /// All at once.
    Whole,
    /// All at once, or its header alone, or chosen tensors.
    Chosen,
}

/// The types that a subject takes a task for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Offer {
    /// It does not take the task.
    #[default]
    Nothing,
    /// It is asked for each of ggml's types, and its answers show which it supports.
    Any,
    /// It is asked only for these, and all of them are due.
    Declared(Vec<TensorType>),
}

impl Abilities {
    /// Each type that is declared, with the word that it is declared under.
    pub(crate) fn declared(&self) -> impl Iterator<Item = (&'static str, TensorType)> {
        let offers = [
            ("dequantize", &self.dequantize),
            ("quantize", &self.quantize),
            ("imatrix", &self.imatrix),
            ("matmul", &self.matmul),
        ];
        offers.into_iter().flat_map(|(word, offer)| {
            TensorType::ALL.iter().filter(|&&ty| offer.declares(ty)).map(move |&ty| (word, ty))
        })
    }
}

impl Offer {
    /// Whether the type is named, and so due.
    pub fn declares(&self, ty: TensorType) -> bool {
        matches!(self, Self::Declared(types) if types.contains(&ty))
    }
}
