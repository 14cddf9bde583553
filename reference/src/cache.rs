//! Where downloads and builds go, so that the tree stays clean.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// `$GGUFCHECK_CACHE`, or else `ggufcheck` in the user's cache folder.
pub fn root() -> Result<PathBuf> {
    let chosen = std::env::var_os("GGUFCHECK_CACHE").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("ggufcheck")));
    Ok(std::path::absolute(root.context("there is no cache folder: set GGUFCHECK_CACHE")?)?)
}

/// The folder that `make` fills, made once for each `key`, which must hold all that the contents depend on.
///
/// Runs that overlap wait for the first. The folder gets its name only when it is complete, so an interrupted
/// run leaves nothing that a later one would trust.
pub fn entry(name: &str, key: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry_in(&root()?, name, key, make)
}

fn entry_in(root: &Path, name: &str, key: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let stem = format!("{name}-{}", &crate::sha256(key)[..16]);
    let done = root.join(&stem);
    if done.exists() {
        return Ok(done);
    }
    let lock = fs::create_dir_all(root).and_then(|()| File::create(root.join(format!("{stem}.lock"))));
    let lock = lock.with_context(|| format!("cannot write to the cache, {}", root.display()))?;
    lock.lock()?;
    if !done.exists() {
        // A compiler that outlived an interrupted run may still write to that run's folder, so each gets its own.
        let attempts = root.join(format!("{stem}.partial"));
        _ = fs::remove_dir_all(&attempts);
        fs::create_dir_all(&attempts)?;
        let attempt = tempfile::tempdir_in(&attempts)?;
        make(attempt.path())?;
        fs::rename(attempt.keep(), &done)?;
        _ = fs::remove_dir(&attempts);
    }
    Ok(done)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn overlapping_runs_build_once_and_see_a_whole_folder() {
        let (root, builds) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let make = |folder: &Path| {
            builds.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(std::time::Duration::from_millis(30));
            Ok(fs::write(folder.join("made"), "")?)
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert!(entry_in(root.path(), "a", "key", make).unwrap().join("made").exists()));
            }
        });
        assert_eq!(builds.into_inner(), 1);
    }

    #[test]
    fn a_failed_build_leaves_nothing_to_trust() {
        let root = tempfile::tempdir().unwrap();
        let fail = |folder: &Path| fs::write(folder.join("half"), "").map(|()| Err(anyhow::anyhow!("stopped")))?;
        assert!(entry_in(root.path(), "a", "key", fail).is_err());
        assert!(!entry_in(root.path(), "a", "key", |_| Ok(())).unwrap().join("half").exists());
    }
}
