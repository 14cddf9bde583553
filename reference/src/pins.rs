//! `pins.toml`.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use serde::Deserialize;

pub static PINS: LazyLock<Pins> = LazyLock::new(|| {
    toml::from_str(include_str!("../pins.toml")).unwrap_or_else(|error| panic!("reference/pins.toml: {error}"))
});

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Pins {
    pub python: [(u32, u32); 2],
    pub ggml: SourcePin,
    pub gguf_py: Vec<Wheels>,
    /// By the worker's file name.
    #[serde(default)]
    pub workers: BTreeMap<String, WorkerPin>,
}

/// The library that a worker in C or C++ calls, and how to build it.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct WorkerPin {
    pub source: SourcePin,
    pub include: Vec<String>,
    pub compile: Vec<String>,
    #[serde(default)]
    pub flags: Vec<String>,
    #[serde(default)]
    pub needs_avx2: bool,
}

#[derive(Clone, Deserialize)]
pub struct SourcePin {
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(default)]
    pub path: String,
}

#[derive(Clone, Deserialize)]
#[serde(tag = "from", rename_all = "lowercase")]
pub enum Origin {
    Crate(Package),
    Sdist(Package),
    Git { url: String, revision: String },
}

#[derive(Clone, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub sha256: String,
}

#[derive(Deserialize)]
pub struct Wheels {
    name: String,
    version: String,
    sha256: Vec<String>,
}

/// A line of a pip requirements file.
pub fn requirement(name: &str, version: &str, hashes: &[String]) -> String {
    hashes.iter().fold(format!("{name}=={version}"), |line, hash| format!("{line} --hash=sha256:{hash}")) + "\n"
}

impl Pins {
    pub fn requirements(&self) -> String {
        self.gguf_py.iter().map(|wheels| requirement(&wheels.name, &wheels.version, &wheels.sha256)).collect()
    }

    pub fn gguf_py_source(&self) -> String {
        let versions: Vec<_> =
            self.gguf_py.iter().map(|wheels| format!("{} {}", wheels.name, wheels.version)).collect();
        format!("wheels {}, sha256 of their pins {}", versions.join(", "), crate::sha256(self.requirements()))
    }
}

impl fmt::Display for SourcePin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.origin {
            Origin::Crate(Package { name, version, sha256 }) => write!(f, "crate {name} {version}, sha256 {sha256}"),
            Origin::Sdist(Package { name, version, sha256 }) => write!(f, "sdist {name} {version}, sha256 {sha256}"),
            Origin::Git { url, revision } => write!(f, "git {url}, revision {revision}"),
        }
    }
}
