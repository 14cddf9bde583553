//! Getting ggml's source: from its pin, or from a folder or git revision of the user's.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::pins::{Origin, PINS, Package, SourcePin, requirement};
use crate::{GGML_OVERRIDE, LOCAL_PREFIX, cache, gguf_py, require, run, sha256};

#[derive(Default)]
pub struct Source {
    /// Holds ggml's `src` and `include`.
    pub folder: PathBuf,
    /// Changes whenever the code does.
    pub name: String,
}

impl Source {
    pub fn pinned(pin: &SourcePin) -> Result<Self> {
        Ok(Self { folder: fetch(pin)?, name: pin.to_string() })
    }

    /// ggml's.
    pub fn get() -> Result<Self> {
        let Some(chosen) = std::env::var(GGML_OVERRIDE).ok().filter(|chosen| !chosen.is_empty()) else {
            return Ok(Self { folder: find_ggml(&fetch(&PINS.ggml)?)?, name: PINS.ggml.to_string() });
        };
        let (folder, origin) = match chosen.rsplit_once('#').filter(|_| !Path::new(&chosen).is_dir()) {
            Some((url, revision)) => {
                let origin = Origin::Git { url: url.into(), revision: resolve(url, revision)? };
                let pin = SourcePin { origin, path: String::new() };
                (fetch(&pin)?, pin.to_string())
            }
            None => (std::path::absolute(&chosen)?, "folder".into()),
        };
        let folder = find_ggml(&folder).with_context(|| format!("{GGML_OVERRIDE} is {chosen:?}"))?;
        Ok(Self { name: format!("{LOCAL_PREFIX}{origin}, sha256 of its code {}", digest_code(&folder)?), folder })
    }
}

/// ggml is the top of its own repository, and a folder of llama.cpp's.
fn find_ggml(top: &Path) -> Result<PathBuf> {
    let found = [top.to_owned(), top.join("ggml")].into_iter().find(|folder| folder.join("src/ggml.c").exists());
    let found = found.with_context(|| format!("{} has neither src/ggml.c nor ggml/src/ggml.c", top.display()))?;
    ensure!(
        found.join("src/gguf.cpp").exists() && found.join("src/ggml-cpu").exists(),
        "{} is not laid out like today's ggml. A worker can make it the reference for its own types, as \
         reference/workers/ik_llama.cpp does: see docs/adding-a-format.md",
        top.display()
    );
    Ok(found)
}

fn digest_code(folder: &Path) -> Result<String> {
    let shell = Shell::new()?;
    let mut digests = String::new();
    for part in ["include", "src", "src/ggml-cpu"] {
        for file in shell.read_dir(folder.join(part))?.iter().filter(|path| path.is_file()) {
            digests += &sha256(fs::read(file)?);
        }
    }
    Ok(sha256(digests))
}

/// The commit that a branch or tag names now, so that the cache is not stuck with an old one.
fn resolve(url: &str, revision: &str) -> Result<String> {
    let shell = Shell::new()?;
    let listed = require(cmd!(shell, "git ls-remote -- {url} {revision}"), "a git repository that can be read")?;
    Ok(listed.split_whitespace().next().unwrap_or(revision).to_owned())
}

fn fetch(pin: &SourcePin) -> Result<PathBuf> {
    let folder = cache::entry("ggml-source", &pin.to_string(), |folder| {
        eprintln!("fetching {pin}");
        let shell = Shell::new()?;
        shell.change_dir(folder);
        match &pin.origin {
            Origin::Crate(package) => fetch_crate(&shell, package),
            Origin::Sdist(package) => fetch_sdist(&shell, package),
            Origin::Git { url, revision } => {
                let repository = Path::new(url).canonicalize().unwrap_or_else(|_| url.into());
                run(cmd!(shell, "git clone --no-checkout --filter=blob:none -- {repository} top"))?;
                run(cmd!(shell, "git -C top switch --detach {revision}"))
            }
        }
    })?;
    Ok(folder.join("top").join(&pin.path))
}

/// Cargo downloads the crate and checks it against the registry, without running its build script.
fn fetch_crate(shell: &Shell, Package { name, version, sha256 }: &Package) -> Result<()> {
    let manifest = format!(
        "[package]\nname = 'fetch'\nedition = '2021'\n[lib]\npath = 'Cargo.toml'\n[workspace]\n\
         [dependencies]\n{name} = {{ version = '={version}', default-features = false }}\n"
    );
    shell.write_file("Cargo.toml", manifest)?;
    run(cmd!(shell, "cargo vendor --respect-source-config vendor"))?;
    let checksums = shell.read_file(format!("vendor/{name}/.cargo-checksum.json"))?;
    ensure!(checksums.contains(&format!(r#""package":"{sha256}""#)), "{name} {version} does not have the pinned hash");
    fs::rename(shell.current_dir().join("vendor").join(name), shell.current_dir().join("top"))?;
    Ok(shell.remove_path("vendor")?)
}

fn fetch_sdist(shell: &Shell, Package { name, version, sha256 }: &Package) -> Result<()> {
    shell.write_file("requirements.txt", requirement(name, version, std::slice::from_ref(sha256)))?;
    let (python, _) = gguf_py::python(shell)?;
    run(cmd!(
        shell,
        "{python} -m pip download --no-deps --require-hashes --no-binary {name} -r requirements.txt -d archive"
    ))?;
    let only = |folder| shell.read_dir(folder)?.pop().with_context(|| format!("{name} {version} is empty"));
    let archive = flate2::read::GzDecoder::new(File::open(only("archive")?)?);
    tar::Archive::new(archive).unpack(shell.current_dir().join("unpacked"))?;
    fs::rename(only("unpacked")?, shell.current_dir().join("top"))?;
    Ok(shell.remove_path("archive")?)
}
