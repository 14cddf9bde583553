//! The peers, and how each is installed and started.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use ggufcheck_conformance::{Adapter, Suite, Worker};
use ggufcheck_reference::{cache, gguf_py};
use itertools::Itertools;
use xshell::{Shell, cmd};

use self::Language::{JavaScript, Python, Rust, Torch};

const FOLDER: &str = "harness/adapters/peers";

pub const PEERS: [Peer; 13] = [
    Peer::adapter("anamnesis", Rust),
    Peer { package: "candle-core", ..Peer::worker("candle", Rust) },
    Peer::worker("ggus", Rust),
    Peer::worker("oxillama-quant", Rust),
    Peer::worker("rlx-gguf", Rust),
    Peer::worker("diffusers", Torch),
    Peer::worker("libgguf", Python),
    Peer::worker("mlx", Python),
    Peer::worker("tinygrad", Python),
    Peer::worker("transformers", Torch),
    Peer { package: "@huggingface/gguf", ..Peer::worker("huggingface-gguf", JavaScript) },
    Peer::worker("hyllama", JavaScript),
    Peer::worker("node-llama-cpp", JavaScript),
];

#[derive(Clone, Copy)]
pub struct Peer {
    pub folder: &'static str,
    pub package: &'static str,
    language: Language,
    is_worker: bool,
}

#[derive(Clone, Copy)]
enum Language {
    Rust,
    Python,
    /// Python with a torch for the CPU.
    Torch,
    JavaScript,
}

impl Peer {
    const fn adapter(name: &'static str, language: Language) -> Self {
        Self { folder: name, package: name, language, is_worker: false }
    }

    const fn worker(name: &'static str, language: Language) -> Self {
        Self { is_worker: true, ..Self::adapter(name, language) }
    }

    /// From the top of the repository.
    pub fn file(&self, name: &str) -> String {
        format!("{FOLDER}/{}/{name}", self.folder)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        crate::root().join(self.file(name))
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(Shell::new()?.read_file(self.path(name))?)
    }

    /// The package and the version that its folder pins.
    pub fn name(&self) -> Result<String> {
        let pins = self.read(match self.language {
            Rust => "Cargo.toml",
            Python | Torch => "requirements.txt",
            JavaScript => "package.json",
        })?;
        let version = |line: &str| {
            let words = line.split([' ', '"', '=', ':', ',', '{']).filter(|word| !word.is_empty());
            let mut rest = words.skip_while(|word| *word != self.package);
            rest.find(|word| word.starts_with(|first: char| first.is_ascii_digit())).map(str::to_owned)
        };
        let version = pins.lines().find_map(version).with_context(|| format!("{} is not pinned", self.package))?;
        Ok(format!("{} {version}", self.package))
    }

    /// Installs into the cache, and prints the option that gives the peer to `ggufcheck test`.
    pub fn install(&self) -> Result<Suite> {
        let (name, kind) = (self.name()?, if self.is_worker { "worker" } else { "adapter" });
        let command = match self.language {
            Rust => self.cargo(kind)?,
            Python => self.pip(kind, None)?,
            Torch => self.pip(kind, Some(torch()?))?,
            JavaScript => self.npm()?,
        };
        println!("{name}: --{kind} '{}'", command.iter().map(|word| word.display()).format(" "));
        // tinygrad compiles kernels for each shape of tensor, and node-llama-cpp never ends on some files.
        let timeout = Duration::from_secs(if matches!(self.language, JavaScript) { 30 } else { 300 });
        Ok(match self.is_worker {
            true => Suite::of(Worker::new(name, command, timeout)),
            false => Suite::of(Adapter::new(name, command, timeout)),
        })
    }

    /// All are built together, so that what they share is built once.
    fn cargo(&self, kind: &str) -> Result<Vec<OsString>> {
        let (shell, target) = (crate::shell()?, cache::root()?.join("peers-target"));
        cmd!(shell, "cargo build --quiet --locked --manifest-path {FOLDER}/Cargo.toml --target-dir {target}").run()?;
        Ok(vec![target.join(format!("debug/{}-{kind}", self.folder)).into()])
    }

    /// `base` is a Python whose packages are to be seen too.
    fn pip(&self, kind: &str, base: Option<PathBuf>) -> Result<Vec<OsString>> {
        let (shell, requirements) = (Shell::new()?, self.path("requirements.txt"));
        let (found, version) = gguf_py::python(&shell)?;
        let key = format!("{version} {base:?} {}", self.read("requirements.txt")?);
        let (shared, python) = (base.as_ref().map(|_| "--system-site-packages"), base.unwrap_or(found));
        let venv = cache::entry(self.folder, &key, |folder| {
            cmd!(shell, "{python} -m venv --without-pip {shared...} {folder}").run()?;
            Ok(cmd!(shell, "{python} -m pip --python {folder} install --quiet --no-compile -r {requirements}").run()?)
        })?;
        let mut search_path = OsString::from("PYTHONPATH=");
        search_path.push(self.path("../common"));
        let script = self.path(&format!("{}_{kind}.py", self.folder));
        Ok(vec!["env".into(), search_path, venv.join("bin/python").into(), script.into()])
    }

    /// Node.js looks for packages above the script, so the scripts are copied to where those are.
    fn npm(&self) -> Result<Vec<OsString>> {
        let shell = Shell::new()?;
        let installed = cache::entry(self.folder, &self.read("package-lock.json")?, |folder: &Path| {
            shell.change_dir(folder);
            ["package.json", "package-lock.json"].iter().try_for_each(|file| shell.copy_file(self.path(file), file))?;
            Ok(cmd!(shell, "npm ci --ignore-scripts --omit=optional --no-audit --no-fund").run()?)
        })?;
        let script = |folder: &str| installed.join(folder).join("worker.mjs");
        shell.write_file(script("common"), self.read("../common/worker.mjs")?)?;
        shell.write_file(script(self.folder), self.read("worker.mjs")?)?;
        // With a small heap, a reader that allocates without end crashes well before it would time out.
        Ok(vec!["node".into(), "--max-old-space-size=200".into(), script(self.folder).into()])
    }
}

/// A Python that has torch.
fn torch() -> Result<PathBuf> {
    let (shell, pins) = (crate::shell()?, format!("{FOLDER}/common/torch.yml"));
    let installed = cache::entry("torch", &shell.read_file(&pins)?, |folder| {
        Ok(cmd!(shell, "micromamba create --yes --quiet --prefix {folder}/conda --file {pins}").run()?)
    })?;
    Ok(installed.join("conda/bin/python"))
}
