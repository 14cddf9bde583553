//! The tokens, and the keys that go with them.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};
use gguf_exact::{Array, ValueType};

use super::Loader;
use super::keys::{check_choice, check_type};
use crate::{Shown, Text, llama_cpp};

const MODEL: &str = "tokenizer.ggml.model";
const PRE: &str = "tokenizer.ggml.pre";
const MERGES: &str = "tokenizer.ggml.merges";
const SCORES: &str = "tokenizer.ggml.scores";
pub const TOKENS: &str = "tokenizer.ggml.tokens";

pub fn check(loader: &mut Loader) {
    if loader.get(MODEL).is_none() {
        return loader.in_key(true, "missing-key", MODEL, "it is missing, and llama.cpp needs a tokenizer");
    }
    check_choice(loader, MODEL, "tokenizer");
    let tokenizer = loader.text(MODEL).map(|name| llama_cpp::find("tokenizer", name));
    if tokenizer.is_some_and(|words| words.is_none_or(|words| words.has("empty"))) {
        return;
    }
    let keys = llama_cpp::all("key").filter(|(key, _)| key.starts_with("tokenizer."));
    keys.for_each(|(key, words)| check_type(loader, key, words));
    if tokenizer.flatten().is_some_and(|words| words.has("merges")) {
        // Gemma 4 has a pre-tokenizer of its own, and Kimi K2 no merges.
        if loader.text(MODEL) != Some(b"gemma4") && loader.text(PRE) != Some(b"") {
            check_choice(loader, PRE, "pre-tokenizer");
        }
        array(loader, MERGES, &[ValueType::String], loader.text(PRE) != Some(b"kimi-k2"));
    }
    let Some(tokens) = array(loader, TOKENS, &[ValueType::String], true) else { return };
    check_repeats(loader, tokens);

    let scores = array(loader, SCORES, &[ValueType::F32, ValueType::I32], false);
    if scores.is_some_and(|scores| scores.item_type() == ValueType::I32) {
        loader.in_key(false, "key-type", SCORES, "its items are i32, which older releases of llama.cpp do not read");
    }
    let types = "tokenizer.ggml.token_type";
    for (key, items) in [(SCORES, scores), (types, array(loader, types, &[ValueType::I32], false))] {
        if let Some(len) = items.map(|items| items.len()).filter(|&len| len != tokens.len()) {
            loader.in_key(
                len < tokens.len(),
                "array-length",
                key,
                format!("it has {len} items for {} tokens", tokens.len()),
            );
        }
    }
    for (key, _) in llama_cpp::all("key").filter(|(_, words)| words.has("token")) {
        // Converters write -1 for none.
        if let Some(id) = loader.number(key).filter(|&id| id >= tokens.len() as u64 && id != u64::from(u32::MAX)) {
            let what = format!("it is {id}, but there are {} tokens; llama.cpp takes its default", tokens.len());
            loader.in_key(false, "token-id", key, what);
        }
    }
}

/// An array whose items are of one of these types.
fn array<'a>(loader: &mut Loader<'a>, key: &str, types: &[ValueType], is_required: bool) -> Option<Array<'a>> {
    let value = loader.get(key);
    let array = value.and_then(|value| value.as_array()).filter(|array| types.contains(&array.item_type()));
    match value {
        None if is_required => loader.in_key(true, "missing-key", key, "it is missing, and this tokenizer needs it"),
        Some(value) if array.is_none() => {
            let what =
                format!("it is {}, but llama.cpp reads an array of {}", Shown::new(value, false).type_name(), types[0]);
            // Older releases take any array of numbers, and misread it.
            let is_numbers = |array: Array| types[0] != ValueType::String && array.item_type() != ValueType::String;
            loader.in_key(!value.as_array().is_some_and(is_numbers), "key-type", key, what);
        }
        _ => {}
    }
    array
}

fn check_repeats(loader: &mut Loader, tokens: Array) {
    let mut seen = HashMap::with_capacity(tokens.len().min(1 << 20));
    for (id, token) in tokens.iter().filter_map(|token| token.as_string()).enumerate() {
        // llama.cpp reads a token up to its first NUL, and gives an empty one a name of its own.
        let token = token.split(|&byte| byte == 0).next().unwrap_or_default();
        match seen.entry(token) {
            Entry::Occupied(first) if !token.is_empty() => {
                let what = format!(
                    "tokens {} and {id} are both \"{}\", on which llama.cpp aborts",
                    first.get(),
                    Text::new(token)
                );
                return loader.in_key(true, "repeated-token", TOKENS, what);
            }
            entry => drop(entry.or_insert(id)),
        }
    }
}
