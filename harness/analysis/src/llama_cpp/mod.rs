//! What the pinned llama.cpp's loader knows, from `facts.txt`.
//!
//! | Kind | Words |
//! |---|---|
//! | `architecture` | `plain-embedding`: it needs a row of `token_embd` for each token. `plain-layers`: it needs tensors in every layer, and takes none beyond. `whole-rope`: it rotates whole heads |
//! | `key` | The types that it is read as. `always`: by every architecture. `required`. `per-layer`: it may be an array of them. `token`: it is an id |
//! | `tensor` | `scaled`: its `.weight` is multiplied by its `.scale` |
//! | `suffix` | |
//! | `tokenizer` | `merges`: it needs them. `empty`: it has no tokens |
//! | `pre-tokenizer`, `rope-scaling` | |
//!
//! In names, `%s` is the architecture and `%d` a number.

use std::collections::BTreeMap;
use std::sync::LazyLock;

/// What is known of one name.
#[derive(Clone, Copy, Default)]
pub struct Words(&'static str);

impl Words {
    pub fn iter(self) -> impl Iterator<Item = &'static str> + Clone {
        self.0.split(' ')
    }

    pub fn has(self, word: &str) -> bool {
        self.iter().any(|own| own == word)
    }
}

type Names = BTreeMap<&'static [u8], Words>;

static FACTS: LazyLock<BTreeMap<&str, Names>> = LazyLock::new(|| {
    let mut facts = BTreeMap::<_, Names>::new();
    for line in include_str!("facts.txt").lines().filter(|line| !line.starts_with('#')) {
        let mut parts = line.splitn(3, ' ');
        let [kind, name, words] = [(); 3].map(|()| parts.next().unwrap_or_default());
        facts.entry(kind).or_default().insert(name.as_bytes(), Words(words));
    }
    facts
});

pub fn find(kind: &str, name: &[u8]) -> Option<Words> {
    FACTS[kind].get(name).copied()
}

pub fn all(kind: &str) -> impl Iterator<Item = (&'static str, Words)> {
    FACTS[kind].iter().map(|(name, words)| (str::from_utf8(name).expect("the facts are text"), *words))
}

/// What is known of a tensor such as `blk.3.ffn_up.weight`.
pub fn tensor(name: &[u8]) -> Option<Words> {
    let is_number = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_digit);
    let parts = name.split(|&byte| byte == b'.').map(|part| if is_number(part) { b"%d" } else { part });
    let pattern = parts.collect::<Vec<_>>().join(&b'.');
    let stem = |(suffix, _): (&str, _)| find("tensor", pattern.strip_suffix(suffix.as_bytes())?.strip_suffix(b".")?);
    let without_suffix = || find("tensor", &pattern).or_else(|| find("tensor", name));
    stem(("weight", Words::default())).or_else(without_suffix).or_else(|| all("suffix").find_map(stem))
}
