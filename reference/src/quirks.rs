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

/// The entry for a reference and a case.
pub fn quirk(reference: Reference, case: &str) -> Option<&'static Quirk> {
    quirks().iter().find(|quirk| quirk.reference == reference && quirk.cases.iter().any(|name| name == case))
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
