//! Finding or fetching a public model.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ggufcheck_corpus::PublicModel;
use ggufcheck_reference::{cache, run, sha256};
use xshell::{Shell, cmd};

const MODELS: &str = "GGUFCHECK_MODELS";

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
