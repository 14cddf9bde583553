//! Installing gguf-py and what it imports into a folder of their own.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::pins::PINS;
use crate::{Built, cache, command_in, require, run};

const ADAPTER: &str = include_str!("../adapters/gguf_py_adapter.py");

/// The interpreter that `$PYTHON` or else `python3` names, and its version.
pub fn python(shell: &Shell) -> Result<(PathBuf, String)> {
    let [oldest, newest] = PINS.python.map(|(major, minor)| format!("{major}.{minor}"));
    let wanted = format!("Python {oldest} to {newest} with pip ($PYTHON)");
    let ask = "import pip, sys; print(sys.executable); print(sys.version)";
    let default = if cfg!(windows) { "python" } else { "python3" };
    let found = require(command_in(shell, "PYTHON", default).args(["-c", ask]), &wanted)?;
    let (program, version) = found.split_once('\n').unwrap_or_default();
    let (program, number) = (program.trim_end(), version.split(' ').next().unwrap_or_default());
    ensure!(is_pinned(number), "{wanted} is needed for the pinned packages, but {program} is {number}");
    Ok((program.into(), version.into()))
}

fn is_pinned(version: &str) -> bool {
    let mut numbers = version.split('.').map(|number| number.parse().ok());
    let version = numbers.next().flatten().zip(numbers.next().flatten());
    version.is_some_and(|version| (PINS.python[0]..=PINS.python[1]).contains(&version))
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
        let install = cmd!(shell, "{python} -m pip install --no-user --no-deps --require-hashes --only-binary :all:");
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

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_pinned_range_of_pythons_will_do() {
        let versions = ["", "2.12.0", "3.9.18", "3.10.14", "3.11.0", "3.14.2", "3.15.0a1", "4.12.0"];
        assert_eq!(
            Vec::from_iter(versions.into_iter().filter(|version| super::is_pinned(version))),
            ["3.11.0", "3.14.2"]
        );
    }
}
