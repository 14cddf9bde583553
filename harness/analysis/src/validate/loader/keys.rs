//! Keys that are missing, of the wrong type, or at odds with each other.

use gguf_exact::{Value, ValueType};
use itertools::Itertools;

use super::{Loader, MOST_LAYERS, in_layer};
use crate::llama_cpp::{self, Words};
use crate::{Shown, Text};

pub fn check(loader: &mut Loader) {
    for (key, words) in
        llama_cpp::all("key").filter(|(key, _)| !key.starts_with("tokenizer.") && !key.starts_with("split."))
    {
        check_type(loader, key, words);
    }
    if let Some(layers) = loader.number("%s.block_count").filter(|layers| !(1..=MOST_LAYERS).contains(layers)) {
        loader.in_key(layers == 0, "key-value", "%s.block_count", format!("it is {layers}, not 1 to {MOST_LAYERS}"));
    }
    check_choice(loader, "%s.rope.scaling.type", "rope-scaling");
    check_needed(loader);
    check_epsilons(loader);
    check_heads(loader);
    check_experts(loader);
}

pub fn check_type(loader: &mut Loader, key: &str, words: Words) {
    let Some(value) = loader.get(key) else {
        if words.has("required") {
            loader.in_key(true, "missing-key", key, "it is missing, and llama.cpp needs it");
        }
        return;
    };
    let is_certain = words.has("always");
    if !words.has(&value.ty().to_string()) {
        let types = words.iter().filter(|word| word.parse::<ValueType>().is_ok()).format(" or ");
        let what = format!("it is {}, but llama.cpp reads it as {types}", Shown::new(value, false).type_name());
        loader.in_key(is_certain, "key-type", key, what);
    } else if let Value::Array(array) = value
        && words.has("per-layer")
    {
        let ty = array.item_type();
        let is_like_u32 = matches!(ty, ValueType::I32 | ValueType::Bool) && words.has("u32");
        let layers = loader.number("%s.block_count").filter(|&layers| layers != array.len() as u64);
        if !words.has(&ty.to_string()) && !is_like_u32 {
            loader.in_key(
                is_certain,
                "key-type",
                key,
                format!("its items are {ty}, which llama.cpp does not read here"),
            );
        } else if let Some(layers) = layers.filter(|_| is_certain || array.len() as u64 != loader.trunk()) {
            let what = format!("it has {} items for {layers} layers", array.len());
            loader.in_key(is_certain, "array-length", key, what);
        }
    }
}

/// A key that names one of the things that llama.cpp implements.
pub fn check_choice(loader: &mut Loader, key: &str, kind: &str) {
    if let Some(name) = loader.text(key).filter(|name| llama_cpp::find(kind, name).is_none()) {
        loader.in_key(false, "key-value", key, format!("the pinned llama.cpp knows no \"{}\"", Text::new(name)));
    }
}

const EPSILONS: [&str; 3] =
    ["%s.attention.layer_norm_rms_epsilon", "%s.attention.layer_norm_epsilon", "%s.attention.group_norm_epsilon"];

fn check_epsilons(loader: &mut Loader) {
    for key in EPSILONS {
        if let Some(Value::F32(epsilon)) = loader.get(key)
            && (epsilon < 0.0 || epsilon.is_nan())
        {
            loader.in_key(false, "key-value", key, format!("it is {epsilon}, on which ggml's norms abort"));
        }
    }
}

/// Keys that a model needs if it has some tensor.
fn check_needed(loader: &mut Loader) {
    let needs: [(&[&str], &[&str]); 4] = [
        (&["attn_norm.weight", "attn_output_norm.weight"], &EPSILONS),
        (&["attn_q.weight", "attn_qkv.weight"], &["%s.attention.head_count"]),
        (&["ffn_up.weight"], &["%s.feed_forward_length"]),
        (&["ffn_down_exps.weight"], &["%s.expert_count"]),
    ];
    for (roles, keys) in needs {
        let has_role =
            |name: &&[u8]| in_layer(name).is_some_and(|(_, role)| roles.iter().any(|own| own.as_bytes() == role));
        if keys.iter().all(|key| loader.get(key).is_none())
            && let Some(tensor) = loader.model.tensors().map(|tensor| &**tensor.name()).find(has_role)
        {
            let also = keys.get(1).map(|key| format!(", as is \"{}\"", loader.name(key))).unwrap_or_default();
            let what = format!("it is missing{also}, though the model has \"{}\"", Text::new(tensor));
            loader.in_key(false, "missing-key", keys[0], what);
        }
    }
}

fn check_heads(loader: &mut Loader) {
    const HEADS: &str = "%s.attention.head_count";
    const SHARED_HEADS: &str = "%s.attention.head_count_kv";
    const ROTATED: &str = "%s.rope.dimension_count";
    let (heads, shared) = (loader.per_layer(HEADS), loader.per_layer(SHARED_HEADS));
    let mut pairs = (0..loader.trunk()).filter_map(|layer| heads.at(layer).zip(shared.at(layer)));
    if let Some((heads, shared)) = pairs.find(|&(heads, shared)| shared > 0 && !heads.is_multiple_of(shared)) {
        let what = format!("{shared} does not divide the {heads} of \"{}\"", loader.name(HEADS));
        loader.in_key(false, "key-value", SHARED_HEADS, what);
    }
    let Some(heads) = heads.at(0).filter(|&heads| heads > 0) else { return };
    let width =
        loader.number("%s.attention.key_length").or(loader.number("%s.embedding_length").map(|all| all / heads));
    if let Some((rotated, width)) = loader.number(ROTATED).zip(width)
        && (rotated > width || rotated < width && loader.is("whole-rope"))
    {
        let what = format!("it is {rotated}, but \"{}\" makes a head {width} wide", loader.name(HEADS));
        loader.in_key(loader.is("whole-rope"), "key-value", ROTATED, what);
    }
    if let Some((rotated, factors)) = loader.number(ROTATED).zip(loader.tensor("rope_freqs.weight"))
        && loader.is("whole-rope")
        && factors.n_values() != rotated / 2
    {
        let what = format!("it has {} values, not half of \"{}\"", factors.n_values(), loader.name(ROTATED));
        loader.in_tensor(false, "tensor-shape", factors.name(), what);
    }
}

fn check_experts(loader: &mut Loader) {
    const USED: &str = "%s.expert_used_count";
    let (experts, used) = (loader.number("%s.expert_count").unwrap_or(0), loader.per_layer(USED));
    let used = used.1.into_iter().chain(used.0).max().unwrap_or(0);
    if used > experts || used == 0 && experts > 1 {
        let what = format!("{used} experts are used, of the {experts} in \"{}\"", loader.name("%s.expert_count"));
        // One architecture takes a single expert for none.
        loader.in_key(experts > 1, "key-value", USED, what);
    }
}
