//! Committed files that a task makes. One function both writes and checks them.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use walkdir::WalkDir;

/// Whether a task writes its files or only checks them.
#[derive(Clone, Copy, clap::Args)]
pub struct Mode {
    /// Change nothing, and fail on any difference
    #[arg(long)]
    pub check: bool,
}

/// Contents by path from the top of the repository.
pub type Files = BTreeMap<String, Vec<u8>>;

impl Mode {
    /// Makes the tree hold `files`, and nothing else in the folders of `owned`. `task` is what does that.
    pub fn apply(self, task: &str, files: &Files, owned: &[&str]) -> Result<()> {
        let (shell, root) = (crate::shell()?, crate::root());
        let outdated =
            files.iter().filter(|(path, new)| !fs::read(root.join(path)).is_ok_and(|old| old == **new)).collect_vec();
        let present = owned
            .iter()
            .flat_map(|folder| WalkDir::new(root.join(folder)))
            .flatten()
            .filter(|entry| entry.file_type().is_file());
        let present =
            present.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.replace('\\', "/")));
        let left_over = present.filter(|path| !files.contains_key(path)).collect_vec();
        if self.check {
            let paths = outdated.iter().map(|(path, _)| *path).chain(&left_over).collect_vec();
            let shown = paths.iter().take(10).format("\n  ");
            ensure!(paths.is_empty(), "`cargo xtask {task}` would change {} files:\n  {shown}", paths.len());
            return Ok(());
        }
        outdated.iter().try_for_each(|(path, contents)| shell.write_file(path, contents))?;
        left_over.iter().try_for_each(|path| shell.remove_path(path))?;
        println!("{} files written, {} removed", outdated.len(), left_over.len());
        Ok(())
    }
}

/// Replaces what stands between `<!-- NAME -->` and `<!-- /NAME -->` in a page that is otherwise written by hand.
pub fn write_section(page: &str, name: &str, text: &str) -> Result<()> {
    let (shell, start, end) = (crate::shell()?, format!("<!-- {name} -->"), format!("<!-- /{name} -->"));
    let old = shell.read_file(page)?;
    let parts = old.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(&end)?.1)));
    let (before, after) = parts.with_context(|| format!("{page} has no place marked {start} and {end}"))?;
    Ok(shell.write_file(page, format!("{before}{start}\n{}\n{end}{after}", text.trim()))?)
}
