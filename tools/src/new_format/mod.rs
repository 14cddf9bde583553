//! `cargo xtask new-format`: the start of a format's file, the line that registers it, and perhaps its reference.

use anyhow::{Context, Result, bail, ensure};
use gguf_exact::{ForeignType, TensorType};
use ggufcheck_conformance::record::identify;
use ggufcheck_reference::{PinnedWorker, Reference, TypeInfo};
use itertools::Itertools;
use minijinja::{Environment, context};

const FOLDER: &str = "harness/gguf/src/formats";

#[derive(clap::Args)]
pub struct Args {
    /// Such as Q4_K
    name: String,
    /// The file of reference/workers that defines it [default: ggml, or with --id a new worker in Python]
    #[arg(long, value_name = "WORKER")]
    reference: Option<String>,
    /// Its id in a file's tensor table, if no reference can be asked
    #[arg(long, requires_all = ["block_len", "block_bytes"])]
    id: Option<u32>,
    /// Values in a block
    #[arg(long, requires = "id")]
    block_len: Option<usize>,
    /// Bytes in a block
    #[arg(long, requires = "id")]
    block_bytes: Option<usize>,
    /// Bytes in front of each row's blocks, such as 4 for an f32 scale
    #[arg(long, requires = "id", default_value_t = 0)]
    row_header_bytes: usize,
}

pub fn run(args: &Args) -> Result<()> {
    let (shell, info) = (crate::shell()?, args.type_info()?);
    let TypeInfo { id, name, block_len, block_bytes, row_header_bytes } = &info;
    let (module, list) = (name.to_lowercase(), format!("{FOLDER}/mod.rs"));
    let new_worker = (args.id.is_some() && args.reference.is_none()).then(|| format!("{module}.py"));
    let reference = args.reference.as_deref().or(new_worker.as_deref());
    check(&info, reference)?;

    let context = context! { id, name, block_len, block_bytes, row_header_bytes, reference };
    let mut files = vec![(format!("{FOLDER}/{module}.rs"), include_str!("format.rs.jinja"))];
    files.extend(new_worker.iter().map(|file| (format!("reference/workers/{file}"), include_str!("worker.py.jinja"))));
    if let Some((path, _)) = files.iter().find(|(path, _)| shell.path_exists(path)) {
        bail!("{path} is already there");
    }
    let registered = shell.read_file(&list)?;
    let registered =
        registered.strip_suffix("}\n").with_context(|| format!("{list} must end with the list of formats"))?;
    for (path, template) in files {
        shell.write_file(&path, Environment::new().render_str(template, &context)? + "\n")?;
        println!("Started {path}");
    }
    shell.write_file(&list, format!("{registered}    {name} in {module},\n}}\n"))?;
    println!("Registered {name}. Fill in each TODO, then run `cargo xtask record {name}`.");
    Ok(())
}

impl Args {
    fn type_info(&self) -> Result<TypeInfo> {
        let name = self.name.to_ascii_uppercase();
        if let (Some(id), Some(block_len), Some(block_bytes)) = (self.id, self.block_len, self.block_bytes) {
            return Ok(TypeInfo { id, name, block_len, block_bytes, row_header_bytes: self.row_header_bytes });
        }
        let reference =
            self.reference.clone().map_or(Reference::Ggml, |file| Reference::Worker(PinnedWorker::new(file.leak())));
        let types = identify(reference, &reference.build()?)?.types;
        types.iter().find(|info| info.name == name).cloned().with_context(|| {
            let known = types.iter().map(|info| &info.name).join(", ");
            format!("{reference} has no type {name}, only: {known}. Name a --reference that has, or give its --id")
        })
    }
}

fn check(info: &TypeInfo, reference: Option<&str>) -> Result<()> {
    let TypeInfo { id, name, block_len, block_bytes, .. } = info;
    let is_word = name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    ensure!(is_word && name.starts_with(char::is_alphabetic), "a name is letters, digits and _, as in Q4_K");
    ensure!(TensorType::from_name(name).is_none(), "{name} is a format already");
    if let Some(ty) = TensorType::from_id(*id) {
        bail!("id {id} is {ty}; where a fork shares an id with ggml, ggml's meaning stands");
    }
    if let Some(ty) = ForeignType::from_id(*id).filter(|ty| Some(ty.fork) != reference) {
        bail!("id {id} is {} in {}", ty.name, ty.fork);
    }
    ensure!(
        block_len.is_power_of_two() && *block_len <= 1024 && *block_bytes > 0,
        "{name} has {block_len} values in {block_bytes} bytes; a block must hold a power of two of them, up to 1024"
    );
    Ok(())
}
