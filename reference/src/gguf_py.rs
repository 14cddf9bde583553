//! Installing gguf-py and what it imports into a folder of their own.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::pins::PINS;
use crate::{Built, cache, require, run};

const ADAPTER: &str = include_str!("../adapters/gguf_py_adapter.py");

/// The interpreter that `$PYTHON` or else `python3` names, and its version.
pub fn python(shell: &Shell) -> Result<(PathBuf, String)> {
    let python = shell.var("PYTHON").unwrap_or("python3".into());
    let check = "import pip, sys; assert sys.version_info >= (3, 11); print(sys.executable); print(sys.version)";
    let found = require(cmd!(shell, "{python} -c {check}"), "Python 3.11 or later with pip ($PYTHON)")?;
    let (program, version) = found.split_once('\n').unwrap_or((&python, ""));
    Ok((program.into(), version.into()))
}

/// The interpreter, and the folder to put on its path to import the pinned packages.
pub fn packages() -> Result<(PathBuf, PathBuf)> {
    let shell = Shell::new()?;
    let (python, version) = python(&shell)?;
    let requirements = PINS.requirements();
    let folder = cache::entry("gguf-py", &format!("{version} {requirements} {ADAPTER}"), |folder| {
        eprintln!("installing gguf-py");
        shell.change_dir(folder);
        shell.write_file("requirements.txt", &requirements)?;
        let install = cmd!(shell, "{python} -m pip install --no-deps --require-hashes --only-binary :all:");
        run(install.args(["--target", ".", "-r", "requirements.txt"]))?;
        Ok(shell.write_file("adapter.py", ADAPTER)?)
    })?;
    Ok((python, folder))
}

pub(crate) fn adapter() -> Result<Built> {
    let (python, folder) = packages()?;
    // -E and -S leave only the standard library and the script's own folder to import from.
    let command: Vec<OsString> = vec![python.into(), "-E".into(), "-S".into(), folder.join("adapter.py").into()];
    Ok(Built { command, source: PINS.gguf_py_source() })
}
