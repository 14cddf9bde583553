//! Compiling a reference's C and C++ with no build system.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell};

use crate::source::Source;
use crate::{cache, command_in, require, run};

pub(crate) struct Compiler<'a> {
    versions: String,
    flags: &'a [&'a str],
    include: Vec<PathBuf>,
    pub source: Source,
}

impl<'a> Compiler<'a> {
    /// `include` are folders of the source.
    pub fn new(source: Source, include: &[&str], flags: &'a [&'a str]) -> Result<Self> {
        let shell = Shell::new()?;
        let versions = require(command_in(&shell, "CC", "cc").arg("--version"), "a C compiler ($CC)")?
            + &require(command_in(&shell, "CXX", "c++").arg("--version"), "a C++ compiler ($CXX)")?;
        let include = include.iter().map(|part| source.folder.join(part)).collect();
        Ok(Self { versions, flags, include, source })
    }

    /// What its results depend on, beside the files that it is given.
    pub fn key(&self) -> String {
        format!("{} {} {:?}", self.source.name, self.versions, self.flags)
    }

    /// Compiles files of the source's `src`.
    pub fn objects(&self, files: &[&str]) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let object = |file: &str| format!("{}.o", file.replace('/', "-"));
        let folder = cache::entry("ggml-objects", &format!("{} {files:?}", self.key()), |folder| {
            eprintln!("compiling {} with {}", files.join(", "), self.flags.join(" "));
            self.shell_in(folder)?;
            let compile = |file| {
                let shell = Shell::new()?;
                shell.change_dir(folder);
                run(self.command(&shell, self.source.folder.join("src").join(file)).args(["-c", "-o", &object(file)]))
            };
            std::thread::scope(|scope| {
                let jobs: Vec<_> = files.iter().map(|&file| scope.spawn(move || compile(file))).collect();
                jobs.into_iter().try_for_each(|job| job.join().expect("compiling does not panic"))
            })
        })?;
        Ok(files.iter().map(|file| folder.join(object(file))).collect())
    }

    /// The command that compiles `main` and links it with `objects`.
    pub fn link<'s>(&self, shell: &'s Shell, main: &str, objects: &[PathBuf], result: &str) -> Cmd<'s> {
        // The objects refer to back ends that are not built; dropping unused code drops those references.
        let unused = if cfg!(target_os = "macos") { "-Wl,-dead_strip" } else { "-Wl,--gc-sections" };
        self.command(shell, main).args(objects).args([unused, "-pthread", "-lm", "-o", result])
    }

    /// A shell in a build folder, with the header that ggml's cmake would have made there.
    pub fn shell_in(&self, folder: &Path) -> Result<Shell> {
        let shell = Shell::new()?;
        shell.change_dir(folder);
        let cmake = shell.read_file(self.source.folder.join("CMakeLists.txt")).unwrap_or_default();
        if !cmake.contains("GGML_VERSION_MAJOR") {
            return Ok(shell);
        }
        let (mut header, mut version) = (String::from("#define GGML_COMMIT \"unknown\"\n"), Vec::new());
        for name in ["GGML_VERSION_MAJOR", "GGML_VERSION_MINOR", "GGML_VERSION_PATCH"] {
            let number = cmake.split_once(&format!("set({name} ")).and_then(|(_, rest)| rest.split_once(')'));
            let (number, _) = number.with_context(|| format!("ggml's CMakeLists.txt does not set {name}"))?;
            header += &format!("#define {name} {number}\n");
            version.push(number);
        }
        shell.write_file("ggml-version.h", format!("{header}#define GGML_VERSION \"{}\"\n", version.join(".")))?;
        Ok(shell)
    }

    fn command<'s>(&self, shell: &'s Shell, file: impl AsRef<Path>) -> Cmd<'s> {
        let file = file.as_ref();
        let command = match file.extension() == Some("c".as_ref()) {
            true => command_in(shell, "CC", "cc").arg("-std=c11"),
            false => command_in(shell, "CXX", "c++").arg("-std=c++17"),
        };
        command
            .args(self.flags)
            .args(["-D_GNU_SOURCE", "-D_DARWIN_C_SOURCE", "-fPIC", "-fvisibility=hidden"])
            .args(["-ffunction-sections", "-fdata-sections", "-I."])
            .args(self.include.iter().flat_map(|folder| [Path::new("-I"), folder]))
            .arg(file)
    }
}
