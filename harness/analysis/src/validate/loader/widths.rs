//! Tensors whose shapes contradict the keys, and whose types cannot be computed with.

use gguf_exact::{Tensor, TensorType};

use super::Loader;
use super::tokenizer::TOKENS;
use crate::{Text, llama_cpp};

const EMBEDDING: &str = "%s.embedding_length";
const FEED_FORWARD: &str = "%s.feed_forward_length";
const HEADS: &str = "%s.attention.head_count";
const SHARED_HEADS: &str = "%s.attention.head_count_kv";

/// The length that a key makes a dimension, if the model has that key.
type Width = (&'static str, Option<u64>);

fn length(tensor: Tensor, dim: usize) -> u64 {
    tensor.ne().get(dim).copied().unwrap_or(1)
}

pub fn check(loader: &mut Loader) {
    let embedding = (EMBEDDING, loader.number(EMBEDDING));
    let tokens = (TOKENS, loader.get(TOKENS).and_then(|tokens| Some(tokens.as_array()?.len() as u64)));
    // Without a tokenizer of its own, a model's tokens are not read.
    let tokenizer = loader.text("tokenizer.ggml.model").and_then(|name| llama_cpp::find("tokenizer", name));
    let tokens = (TOKENS, tokens.1.filter(|_| tokenizer.is_some_and(|words| !words.has("empty"))));
    let is_plain = loader.is("plain-embedding");
    if is_plain && loader.tensor("token_embd.weight").is_none() {
        loader.in_tensor(true, "missing-tensor", b"token_embd.weight", "it is missing, and llama.cpp needs it");
    }
    if is_plain {
        expect(loader, true, "token_embd.weight", &[embedding, tokens], &[]);
        expect(loader, false, "output.weight", &[embedding, tokens], &[]);
        expect(loader, false, "output_norm.weight", &[embedding], &[]);
        let context = ("%s.context_length", loader.number("%s.context_length"));
        expect(loader, false, "position_embd.weight", &[embedding, context], &[]);
    } else {
        expect(loader, false, "token_embd.weight", &[(EMBEDDING, None), tokens], &[]);
    }
    check_layers(loader, embedding);
    loader.model.tensors().for_each(|tensor| check_vector(loader, tensor));
}

fn check_layers(loader: &mut Loader, embedding: Width) {
    let [feed_forward, heads, shared] = [FEED_FORWARD, HEADS, SHARED_HEADS].map(|key| loader.per_layer(key));
    let experts = ("%s.expert_count", loader.number("%s.expert_count"));
    // Latent, sliding and recurrent attention have widths of their own.
    let marks = ["_mla", "_swa", "lora_rank", ".ssm.", ".kda.", ".wkv.", "linear"];
    let is_special = |key: &&[u8]| marks.iter().any(|mark| memchr::memmem::find(key, mark.as_bytes()).is_some());
    let is_plain = !loader.keys.keys().filter(|key| key.starts_with(loader.architecture.as_bytes())).any(is_special);
    let head = |key| loader.number(key).or_else(|| embedding.1?.checked_div(heads.at(0)?)).filter(|_| is_plain);
    let (key, value) = (head("%s.attention.key_length"), head("%s.attention.value_length"));
    for layer in 0..loader.trunk() {
        let inner = (FEED_FORWARD, feed_forward.at(layer).filter(|&width| width > 0));
        let (heads, shared) = (heads.at(layer), shared.at(layer).or(heads.at(layer)));
        let times = |heads: Option<u64>, width: Option<u64>| Some(heads? * width?);
        let (q, k, v) = (times(heads, key), times(shared, key), times(shared, value));
        let all = [q, k, v].into_iter().try_fold(0, |sum: u64, width| sum.checked_add(width?));
        let any = (EMBEDDING, None);
        // A gate may be fused in.
        let rules: [(_, &[Width], &[f64]); 12] = [
            ("attn_norm", &[embedding], &[]),
            ("ffn_norm", &[embedding], &[]),
            ("attn_q", &[embedding, (HEADS, q)], &[2.0]),
            ("attn_k", &[embedding, (SHARED_HEADS, k)], &[]),
            ("attn_v", &[embedding, (SHARED_HEADS, v)], &[]),
            ("attn_qkv", &[embedding, (SHARED_HEADS, all)], &[]),
            ("attn_output", &[(HEADS, times(heads, value)), embedding], &[]),
            ("ffn_up", &[embedding, inner], &[2.0, 0.5]),
            ("ffn_gate", &[embedding, inner], &[0.5]),
            ("ffn_down", &[inner, embedding], &[0.5]),
            ("ffn_up_exps", &[any, any, experts], &[]),
            ("ffn_down_exps", &[any, any, experts], &[]),
        ];
        for (role, widths, factors) in rules {
            // Only Qwen's first models count the gate in the key.
            let factors = factors.iter().copied().filter(|&factor| factor > 1.0 || loader.architecture == "qwen");
            expect(loader, false, &format!("blk.{layer}.{role}.weight"), widths, &factors.collect::<Vec<_>>());
        }
    }
}

/// A tensor that is there has these widths and no others. Those beside the embedding's may be off by `factors`.
fn expect(loader: &mut Loader, is_certain: bool, name: &str, widths: &[Width], factors: &[f64]) {
    let Some(tensor) = loader.tensor(name) else { return };
    for (dim, &(key, width)) in widths.iter().enumerate() {
        let (Some(width), found) = (width, length(tensor, dim)) else { continue };
        if found != width && (key == EMBEDDING || !factors.contains(&(found as f64 / width as f64))) {
            let what =
                format!("its shape is {:?}, but \"{}\" makes {width} of its {found}", tensor.ne(), loader.name(key));
            return loader.in_tensor(is_certain, "tensor-shape", name.as_bytes(), what);
        }
    }
    if tensor.ne().iter().skip(widths.len()).any(|&length| length != 1) {
        let what =
            format!("its shape is {:?}, but should have {}", tensor.ne(), crate::plural(widths.len(), "dimension"));
        loader.in_tensor(is_certain, "tensor-shape", name.as_bytes(), what);
    }
}

/// Norms and biases are applied value by value, which ggml's CPU code does only with F32.
fn check_vector(loader: &mut Loader, tensor: Tensor) {
    let name = &**tensor.name();
    let weight = name.strip_suffix(b".bias").and_then(|stem| loader.tensor([stem, b".weight"].concat()));
    if tensor.n_rows() != 1 || !(weight.is_some() || name.ends_with(b"norm.weight")) {
        return;
    }
    if let Some(ty) = tensor.ty().ok().filter(|&ty| ty != TensorType::F32) {
        let what = format!("it is {ty}, but llama.cpp aborts on a CPU unless norms and biases are F32");
        loader.in_tensor(false, "tensor-type", name, what);
    }
    // Some architectures give other biases a meaning of their own.
    let roles = ["norm", "attn_q", "attn_k", "attn_v", "attn_qkv", "attn_output", "ffn_up", "ffn_gate", "ffn_down"];
    let is_plain = roles.iter().any(|role| name.ends_with(format!("{role}.bias").as_bytes()));
    if let Some(weight) = weight.filter(|weight| is_plain && weight.ne().len() <= 2)
        && tensor.n_values() != weight.n_rows()
        && tensor.n_values() != weight.n_values()
    {
        let what = format!("its shape is {:?}, but \"{}\" is {:?}", tensor.ne(), Text::new(weight.name()), weight.ne());
        loader.in_tensor(false, "tensor-shape", name, what);
    }
}
