//! What a GGUF file is for.

use gguf_exact::{Model, Tensor};
use serde::Serialize;

use crate::llama_cpp;

/// The architectures that ComfyUI-GGUF loads as image and video models.
const DIFFUSION: &str = "flux sd1 sdxl sd3 aura hidream cosmos ltxv hyvid wan lumina2 qwen_image";

/// What a GGUF file is for. It displays as words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Kind {
    #[strum(to_string = "a model for llama.cpp")]
    Model,
    #[strum(to_string = "a vocabulary with no weights, not a model to run")]
    Vocabulary,
    #[strum(to_string = "a LoRA adapter, not a model to run: llama.cpp takes it with --lora")]
    Adapter,
    #[strum(to_string = "a multimodal projector, not a model to run: llama.cpp takes it with --mmproj")]
    Projector,
    #[strum(to_string = "a control vector, not a model to run: llama.cpp takes it with --control-vector")]
    ControlVector,
    #[strum(to_string = "an importance matrix, not a model to run: llama-quantize takes it with --imatrix")]
    Imatrix,
    #[strum(to_string = "a diffusion model for ComfyUI or the like, not for llama.cpp")]
    Diffusion,
    #[strum(to_string = "no model that llama.cpp knows: perhaps another runtime's")]
    Other,
}

impl Kind {
    /// Tells by the keys, and by the names of the tensors.
    pub fn of(model: &Model) -> Self {
        let text = |key| model.get(key).and_then(|value| value.as_string()).map_or(&[][..], |text| text);
        let any_tensor = |is: fn(&[u8]) -> bool| model.tensors().any(|tensor| is(tensor.name()));
        match (text("general.type"), text("general.architecture")) {
            (b"imatrix", _) => Self::Imatrix,
            (b"mmproj" | b"projector", _) | (_, b"clip") => Self::Projector,
            (_, b"controlvector") => Self::ControlVector,
            (b"adapter", _) => Self::Adapter,
            _ if model.get("adapter.type").is_some() => Self::Adapter,
            _ if model.tensors().next().is_none() && model.get("tokenizer.ggml.tokens").is_some() => Self::Vocabulary,
            // Ollama keeps the vision and audio towers in the model's own file.
            _ if any_tensor(|name| name.starts_with(b"v.blk.") || name.starts_with(b"a.blk.")) => Self::Other,
            (_, name) if llama_cpp::find("architecture", name).is_some() && has_llama_cpp_names(model) => Self::Model,
            (_, name) if DIFFUSION.split(' ').any(|known| known.as_bytes() == name) => Self::Diffusion,
            _ if model.metadata().any(|(key, _)| key.starts_with(b"comfy.")) => Self::Diffusion,
            _ => Self::Other,
        }
    }
}

/// Whether llama.cpp knows the names of most tensors.
pub(super) fn has_llama_cpp_names(model: &Model) -> bool {
    let is_known = |tensor: &Tensor| llama_cpp::tensor(tensor.name()).is_some();
    2 * model.tensors().filter(is_known).count() > model.tensors().count()
}
