//! `cargo xtask new-format`: the start of a format's file, and the line that registers it.

use anyhow::{Context, Result, ensure};
use ggufcheck_conformance::record::{TypeInfo, identify};
use ggufcheck_reference::Reference;
use itertools::Itertools;

const FOLDER: &str = "harness/gguf/src/formats";

pub fn run(name: &str) -> Result<()> {
    let (shell, identity) = (crate::shell()?, identify(&Reference::Ggml.build()?)?);
    let TypeInfo { id, name, block_len, block_bytes, .. } =
        identity.types.iter().find(|info| info.name.eq_ignore_ascii_case(name)).with_context(|| {
            let known = identity.types.iter().map(|info| &info.name).join(", ");
            format!("ggml {} has no type {name}; it has {known}", identity.version)
        })?;
    let module = name.to_lowercase();
    let (path, list) = (format!("{FOLDER}/{module}.rs"), format!("{FOLDER}/mod.rs"));
    ensure!(!shell.path_exists(&path), "{path} is already there");
    let supported = *block_len == 1 || (block_len.is_multiple_of(16) && 1024usize.is_multiple_of(*block_len));
    ensure!(
        supported,
        "{name} has blocks of {block_len} values; the kernels' loops need 1, or a power of two from 16 to 1024"
    );

    let context =
        minijinja::context! { id => *id, name => name.as_str(), block_len => *block_len, block_bytes => *block_bytes };
    let code = minijinja::Environment::new().render_str(include_str!("new_format.rs.jinja"), context)?;
    let registered = shell.read_file(&list)?;
    let registered =
        registered.strip_suffix("}\n").with_context(|| format!("{list} must end with the list of formats"))?;
    shell.write_file(&path, code + "\n")?;
    shell.write_file(&list, format!("{registered}    {name} in {module},\n}}\n"))?;
    println!("Started {path} and registered it. Fill it in, then run `cargo xtask record`.");
    Ok(())
}
