//! Building ggml with a C and a C++ compiler. Reading and dequantizing need four of its files, and no cmake.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::source::Source;
use crate::{Built, cache, require, run};

/// The flags of the build whose results are recorded. Fusing `a * b + c` would make them depend on the CPU.
pub const EXACT: &[&str] = &["-O2", "-ffp-contract=off"];

const CORE: [&str; 4] = ["ggml-quants.c", "gguf.cpp", "ggml.c", "ggml-threading.cpp"];
const DECODE_HEADER: (&str, &str) = ("ggml_decode.h", include_str!("../adapters/ggml_decode.h"));

/// A program or shared library of ours, linked with ggml.
pub struct Target<'a> {
    /// The name of the result.
    pub name: &'a str,
    /// Our C++.
    pub code: &'a str,
    /// The files of ggml's `src` that it needs beyond the core four.
    pub ggml_files: &'a [&'a str],
    /// For compiling.
    pub flags: &'a [&'a str],
    /// For linking.
    pub link_flags: &'a [&'a str],
}

pub(crate) fn adapter() -> Result<Built> {
    let code = include_str!("../adapters/ggml_adapter.cpp");
    let (program, source) =
        Target { name: "ggml-adapter", code, ggml_files: &[], flags: EXACT, link_flags: &[] }.build()?;
    Ok(Built { command: vec![program.into()], source })
}

/// Builds `adapters/ggml_graph.cpp`, which computes a graph case on ggml's CPU back end.
pub fn graph_adapter() -> Result<Built> {
    let ggml_files = &[
        "ggml-backend.cpp",
        "ggml-cpu/binary-ops.cpp",
        "ggml-cpu/ggml-cpu.c",
        "ggml-cpu/ggml-cpu.cpp",
        "ggml-cpu/ops.cpp",
        "ggml-cpu/quants.c",
        "ggml-cpu/tiled/tiled-kernel.cpp",
        "ggml-cpu/tiled/tiled.cpp",
        "ggml-cpu/traits.cpp",
        "ggml-cpu/unary-ops.cpp",
        "ggml-cpu/vec.cpp",
    ];
    // The portable kernels, so that neither the list of files nor the results depend on the CPU.
    let flags = &[EXACT, &["-DGGML_CPU_GENERIC"]].concat();
    let code = include_str!("../adapters/ggml_graph.cpp");
    let (program, source) = Target { name: "ggml-graph", code, ggml_files, flags, link_flags: &[] }.build()?;
    Ok(Built { command: vec![program.into()], source })
}

/// Builds `adapters/ggml_probe.cpp` as a shared library.
pub fn probe(flags: &[&str]) -> Result<PathBuf> {
    let code = include_str!("../adapters/ggml_probe.cpp");
    Ok(Target { name: "ggml-probe", code, ggml_files: &[], flags, link_flags: &["-shared"] }.build()?.0)
}

/// The folder that holds ggml's `src` and `include`.
pub fn source_folder() -> Result<PathBuf> {
    Ok(Source::get()?.folder)
}

impl Target<'_> {
    /// Gives the result, and the name of the source that it was built from.
    pub fn build(&self) -> Result<(PathBuf, String)> {
        let compiler = Compiler::new(self.flags)?;
        let mut objects = compiler.objects(&CORE)?;
        objects.extend(compiler.objects(self.ggml_files)?);
        let key = format!("{objects:?} {:?} {} {}", self.link_flags, self.code, DECODE_HEADER.1);
        let folder = cache::entry(self.name, &key, |folder| {
            let shell = compiler.shell_in(folder)?;
            shell.write_file(DECODE_HEADER.0, DECODE_HEADER.1)?;
            shell.write_file("main.cpp", self.code)?;
            // The core refers to back ends that are not built; dropping unused code drops those references.
            let unused = if cfg!(target_os = "macos") { "-Wl,-dead_strip" } else { "-Wl,--gc-sections" };
            let command = compiler.command(&shell, "main.cpp").args(&objects).args(self.link_flags);
            run(command.args([unused, "-pthread", "-o", self.name]))
        })?;
        Ok((folder.join(self.name), compiler.source.name))
    }
}

struct Compiler<'a> {
    c: String,
    cpp: String,
    versions: String,
    flags: &'a [&'a str],
    source: Source,
}

impl<'a> Compiler<'a> {
    fn new(flags: &'a [&'a str]) -> Result<Self> {
        let shell = Shell::new()?;
        let (c, cpp) = (shell.var("CC").unwrap_or("cc".into()), shell.var("CXX").unwrap_or("c++".into()));
        let versions = require(cmd!(shell, "{c} --version"), "a C compiler ($CC)")?
            + &require(cmd!(shell, "{cpp} --version"), "a C++ compiler ($CXX)")?;
        Ok(Self { c, cpp, versions, flags, source: Source::get()? })
    }

    fn objects(&self, files: &[&str]) -> Result<Vec<PathBuf>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let object = |file: &str| format!("{}.o", file.replace('/', "-"));
        let key = format!("{} {} {:?} {files:?}", self.source.name, self.versions, self.flags);
        let folder = cache::entry("ggml-objects", &key, |folder| {
            eprintln!("compiling {} files of ggml with {}", files.len(), self.flags.join(" "));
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

    /// A shell in a build folder, with the header that cmake would have made there.
    fn shell_in(&self, folder: &Path) -> Result<Shell> {
        let shell = Shell::new()?;
        shell.change_dir(folder);
        let cmake = shell.read_file(self.source.folder.join("CMakeLists.txt"))?;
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

    fn command<'s>(&self, shell: &'s Shell, file: impl AsRef<Path>) -> xshell::Cmd<'s> {
        let (file, ggml, flags) = (file.as_ref(), &self.source.folder, self.flags);
        let (program, standard) =
            if file.extension() == Some("c".as_ref()) { (&self.c, "-std=c11") } else { (&self.cpp, "-std=c++17") };
        cmd!(shell, "{program} {standard} {flags...} -D_GNU_SOURCE -D_DARWIN_C_SOURCE -fPIC -fvisibility=hidden")
            .args(["-ffunction-sections", "-fdata-sections", "-I."])
            .args(["include", "src", "src/ggml-cpu"].into_iter().flat_map(|part| ["-I".into(), ggml.join(part)]))
            .arg(file)
    }
}
