//! Building ggml with a C and a C++ compiler. Reading and dequantizing need four of its files, and no cmake.

use std::path::PathBuf;

use anyhow::Result;

use crate::compiler::Compiler;
use crate::source::Source;
use crate::{Built, cache, run};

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

/// Builds `workers/ggml_backend.cpp` as the worker that gives the exact products of ggml's dequantized weights.
pub fn exact_product() -> Result<Built> {
    let code = concat!("#define EXACT_PRODUCT\n", include_str!("../workers/ggml_backend.cpp"));
    let (program, source) =
        Target { name: "ggml-product", code, ggml_files: &[], flags: EXACT, link_flags: &[] }.build()?;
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
        let compiler = Compiler::new(Source::get()?, &["include", "src", "src/ggml-cpu"], self.flags)?;
        let mut objects = compiler.objects(&CORE)?;
        objects.extend(compiler.objects(self.ggml_files)?);
        let key = format!("{objects:?} {:?} {} {}", self.link_flags, self.code, DECODE_HEADER.1);
        let folder = cache::entry(self.name, &key, |folder| {
            let shell = compiler.shell_in(folder)?;
            shell.write_file(DECODE_HEADER.0, DECODE_HEADER.1)?;
            shell.write_file("main.cpp", self.code)?;
            run(compiler.link(&shell, "main.cpp", &objects, self.name).args(self.link_flags))
        })?;
        Ok((folder.join(self.name), compiler.source.name))
    }
}
