//! The public models in the corpus. Only their digests are committed.

use crate::{Case, Source, Task};

/// A model that somebody else publishes.
#[derive(Debug)]
pub struct PublicModel {
    /// Its file name.
    pub file: &'static str,
    /// Where it is downloaded from.
    pub url: &'static str,
    /// The only bytes that will do.
    pub sha256: &'static str,
    why: &'static str,
}

static MODELS: &[PublicModel] = &[PublicModel {
    file: "stories260K.gguf",
    url: "https://huggingface.co/ggml-org/models-moved/resolve/499bc8821c6b12b4e53c5bffcb21ec206f212d81/tinyllamas/stories260K.gguf",
    sha256: "270cba1bd5109f42d03350f60406024560464db173c0e387d91f0426d3bd256d",
    why: "A whole real model: Andrej Karpathy's stories260K (MIT licence), as ggml-org publishes it.",
}];

pub fn cases() -> impl Iterator<Item = Case> {
    MODELS.iter().map(|model| {
        let name = format!("models/{}", model.file.trim_end_matches(".gguf"));
        Case { task: Task::Dequantize, ..Case::new(name, model.why, Source::Public(model)) }
    })
}
