//! Checking that the references agree with each other and with our formats, or that we know why not.

use anyhow::{Result, ensure};
use gguf_exact::TensorType;
use ggufcheck_corpus::Case;
use ggufcheck_corpus::values::slug;
use ggufcheck_reference::{Reference, quirks};

use super::{Identity, Records, TypeInfo};
use crate::expect::{Expected, quirk};

impl Identity {
    /// A notice for each type that the reference has and we do not.
    pub fn types_we_lack(&self, reference: Reference) -> Vec<String> {
        let lacking = self.types.iter().filter(|info| TensorType::from_id(info.id).is_none());
        let notice = |TypeInfo { id, name, .. }: &TypeInfo| {
            format!("{reference} has {name} (id {id}), which is not tested: `cargo xtask new-format {name}` adds it")
        };
        lacking.map(notice).collect()
    }

    /// Fails if the reference gives one of our types another name or block, unless a quirk says why.
    pub fn check_types(&self, reference: Reference) -> Result<()> {
        for &ty in TensorType::ALL {
            let ours = TypeInfo {
                id: ty.id(),
                name: ty.name().into(),
                block_len: ty.block_len(),
                block_bytes: ty.block_bytes(),
            };
            let Some(theirs) = self.get(ty) else { continue };
            let show = |TypeInfo { name, block_len, block_bytes, .. }: &TypeInfo| {
                format!("{name}, with {block_len} values in {block_bytes} bytes")
            };
            ensure!(
                *theirs == ours || quirk(reference, &format!("values/{}", slug(ty))).is_some(),
                "to {reference}, type id {} is {}, but to us it is {}. Correct harness/gguf/src/formats/{}.rs or, if {reference} is wrong, say why in reference/quirks.toml",
                ty.id(),
                show(theirs),
                show(&ours),
                slug(ty)
            );
        }
        Ok(())
    }
}

/// Every disagreement that `quirks.toml` does not explain, and every entry there that explains nothing.
pub fn audit(cases: &[Case], records: &Records) -> Vec<String> {
    let mut faults: Vec<_> =
        cases.iter().filter_map(|case| Some(format!("{:#}", Expected::of(case, records).err()?))).collect();
    for entry in quirks() {
        for name in &entry.cases {
            let is_needed = |case: &Case| {
                // Where both are excused, either may only seem right because the other is left out.
                let mut excused = Reference::ALL.into_iter().filter(|&reference| quirk(reference, name).is_some());
                let others =
                    |reference| quirk(reference, name).filter(|_| reference != entry.reference).map(|_| String::new());
                Expected::excusing(case, records, others).is_err()
                    || (excused.nth(1).is_some() && Expected::excusing(case, records, |_| None).is_err())
            };
            if !cases.iter().any(|case| case.name == *name && is_needed(case)) {
                faults.push(format!(
                    "{name}: {} needs no excuse here; remove it from reference/quirks.toml",
                    entry.reference
                ));
            }
        }
    }
    faults
}
