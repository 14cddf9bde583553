//! What a reference is, and how its types compare with ours.

use anyhow::{Result, ensure};
use gguf_exact::TensorType;
use ggufcheck_corpus::values::slug;
pub use ggufcheck_reference::TypeInfo;
use ggufcheck_reference::{Quirk, Reference, quirk};
use serde::{Deserialize, Serialize};

/// What made a reference's dumps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    /// The version of the layout of the dumps.
    #[serde(default)]
    pub format: u32,
    /// The reference's own version number.
    pub version: String,
    /// Exactly which source it was built from.
    #[serde(default)]
    pub source: String,
    /// The tensor types that it has.
    pub types: Vec<TypeInfo>,
}

/// Asks a built reference what it is.
#[cfg(feature = "full")]
pub fn identify(reference: Reference, built: &ggufcheck_reference::Built) -> Result<Identity> {
    if let Reference::Worker(worker) = reference {
        let (source, types) = (built.source.clone(), worker.types(built)?);
        return Ok(Identity {
            format: super::FORMAT,
            version: ggufcheck_reference::sha256(&source)[..8].into(),
            source,
            types,
        });
    }
    let json = xshell::Shell::new()?.cmd(&built.command[0]).args(&built.command[1..]).arg("--types").read()?;
    let mut identity = Identity { format: super::FORMAT, source: built.source.clone(), ..serde_json::from_str(&json)? };
    identity.types.iter_mut().for_each(|info| info.name.make_ascii_uppercase());
    Ok(identity)
}

impl Identity {
    /// The reference's type of this id.
    pub fn get(&self, ty: TensorType) -> Option<&TypeInfo> {
        self.types.iter().find(|info| info.id == ty.id())
    }

    /// Why the reference is no standard for a type, if `quirks.toml` says that it is none.
    pub(crate) fn quirk(reference: Reference, ty: TensorType) -> Option<&'static Quirk> {
        quirk(reference, &format!("values/{}", slug(ty)))
    }

    /// A notice for each type that the reference has and we do not.
    pub fn types_we_lack(&self, reference: Reference) -> Vec<String> {
        // A fork has dozens, and none of them is anybody's duty.
        let is_reader = Reference::ALL.contains(&reference);
        let lacking = self.types.iter().filter(|info| is_reader && TensorType::from_id(info.id).is_none());
        let notice = |TypeInfo { id, name, .. }: &TypeInfo| {
            format!("{reference} has {name} (id {id}), which is not tested: `cargo xtask new-format {name}` adds it")
        };
        lacking.map(notice).collect()
    }

    /// Fails if the reference gives one of our types another name or block, unless a quirk says why.
    pub fn check_types(&self, reference: Reference) -> Result<()> {
        let speaks_for = |ty: &&TensorType| match reference {
            Reference::Worker(worker) => ty.fork() == Some(worker.name()),
            _ => true,
        };
        for &ty in TensorType::ALL.iter().filter(speaks_for) {
            let ours = TypeInfo {
                id: ty.id(),
                name: ty.name().into(),
                block_len: ty.block_len(),
                block_bytes: ty.block_bytes(),
                row_header_bytes: ty.row_header_bytes(),
            };
            let by_name = || self.types.iter().find(|info| info.name == ours.name);
            let Some(theirs) = self.get(ty).or_else(by_name) else { continue };
            ensure!(
                *theirs == ours || Self::quirk(reference, ty).is_some(),
                "{reference} has {theirs}, but we have {ours}. Correct harness/gguf/src/formats/{}.rs or, if {reference} is wrong, say why in reference/quirks.toml",
                slug(ty)
            );
        }
        Ok(())
    }
}
