//! The files of a run: cases written out, public models found or fetched, and results written whole.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gguf_exact::{Escaped, OutFile};
use ggufcheck_corpus::{Case, PublicModel, Source};
use ggufcheck_reference::{cache, run, sha256};
use tempfile::TempDir;
use xshell::{Shell, cmd};

const MODELS: &str = "GGUFCHECK_MODELS";

/// A temporary folder for the corpus files.
pub(crate) struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Result<Self> {
        Ok(Self(TempDir::with_prefix("ggufcheck-").context("cannot make a temporary folder")?))
    }

    /// Puts a case's file where a subject can read it, with the other shards beside it; or says why not.
    pub fn place(&self, case: &Case, all: &[Case]) -> Result<Result<PathBuf, String>> {
        if let Source::Public(model) = case.source {
            return find_model(model);
        }
        // Each case has a folder of its own, so that no file is rewritten while it is being read.
        let folder = self.0.path().join(case.name.replace('/', "-"));
        let write =
            |case: &Case| case.write_below(&folder).with_context(|| format!("cannot write to {}", folder.display()));
        all.iter().filter(|other| case.shards.contains(&&*other.name)).try_for_each(|shard| write(shard).map(drop))?;
        write(case).map(Ok)
    }
}

/// The model's path, or else why it cannot be had. A file of its name with other bytes is an error.
pub fn find_model(model: &PublicModel) -> Result<Result<PathBuf, String>> {
    let given = std::env::var_os(MODELS).map(|folder| Path::new(&folder).join(model.file));
    if let Some(path) = given.filter(|path| path.exists()) {
        check(model, &path)?;
        return Ok(Ok(std::path::absolute(path)?));
    }
    let fetched = cache::entry("model", model.sha256, |folder| {
        let (shell, url, path) = (Shell::new()?, model.url, folder.join(model.file));
        run(cmd!(
            shell,
            "curl --fail --silent --show-error --location --connect-timeout 5 --max-time 120 --output {path} {url}"
        ))?;
        check(model, &path)
    });
    Ok(fetched.map(|folder| folder.join(model.file)).map_err(|error| {
        let cause = error.root_cause().to_string();
        let PublicModel { file, url, .. } = model;
        format!(
            "{file} is not in ${MODELS} or the cache, and cannot be had from {url} ({})",
            cause.lines().last().unwrap_or_default()
        )
    }))
}

fn check(model: &PublicModel, path: &Path) -> Result<()> {
    let found = sha256(fs::read(path).with_context(|| path.display().to_string())?);
    ensure!(found == model.sha256, "{} has SHA-256 {found}, not the pinned {}", path.display(), model.sha256);
    Ok(())
}

/// Writes a file whole or not at all, and makes its folder.
pub fn write_whole(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        let mut file = OutFile::create(path)?;
        file.write_all(contents.as_ref())?;
        file.finish()
    };
    write().with_context(|| format!("cannot write {}", Escaped::path(path)))
}
