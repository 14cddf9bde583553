//! `quirks.toml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::Reference;

/// Cases on which a reference is not the standard.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Quirk {
    /// Which one.
    pub reference: Reference,
    /// Names of corpus cases.
    pub cases: Vec<String>,
    /// What it does, as a sentence that follows its name.
    pub reason: String,
}

/// Every explained disagreement.
pub fn quirks() -> &'static [Quirk] {
    #[derive(Deserialize)]
    struct File {
        quirk: Vec<Quirk>,
    }
    static FILE: LazyLock<File> = LazyLock::new(|| {
        toml::from_str(include_str!("../quirks.toml")).unwrap_or_else(|error| panic!("reference/quirks.toml: {error}"))
    });
    &FILE.quirk
}
