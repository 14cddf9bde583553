//! What the references' dumps say is right for a case.

use anyhow::{Result, ensure};
use ggufcheck_corpus::{Case, Tier};
use ggufcheck_reference::{Quirk, Reference, quirks};

use crate::compare::{Scope, compare_headers};
use crate::dump::{Contents, Dump, TensorDump};
use crate::record::{Records, references_of};

/// One reference's reading of a file, or of its twin.
pub struct Standard {
    pub reference: Reference,
    pub scope: Scope,
    pub contents: Contents,
}

/// What a subject that accepts a file must read from it.
#[derive(Default)]
pub struct Expected {
    /// They agree with each other. The first one's tensors are the trials.
    pub standards: Vec<Standard>,
    /// The references that are left out, and why.
    pub excused: Vec<(Reference, String)>,
}

/// The entry of `quirks.toml` for a reference and a case.
pub fn quirk(reference: Reference, case: &str) -> Option<&'static Quirk> {
    quirks().iter().find(|quirk| quirk.reference == reference && quirk.cases.iter().any(|name| name == case))
}

impl Expected {
    /// Fails if the references disagree with each other or with the case's tier, and nothing explains it.
    pub fn of(case: &Case, records: &Records) -> Result<Self> {
        Self::excusing(case, records, |reference| quirk(reference, &case.name).map(|quirk| quirk.reason.clone()))
    }

    pub fn excusing(case: &Case, records: &Records, excuse: impl Fn(Reference) -> Option<String>) -> Result<Self> {
        let mut expected = Self::default();
        for &reference in references_of(case) {
            let dump = records.record(reference, &case.name)?.dump;
            let lacks_type = |ty| records.identity(reference).map(|identity| identity.get(ty).is_none());
            match (excuse(reference), case.tier, dump) {
                (Some(reason), ..) => expected.excused.push((reference, reason)),
                (_, Tier::MustAccept | Tier::Disputed, Dump::Accepted(mut contents)) => {
                    contents.model_tensors = model_tensors(case, records, reference)?;
                    expected.standards.push(Standard { reference, scope: Scope::SameFile, contents });
                }
                (_, Tier::Disputed, _) | (_, Tier::MustReject, Dump::Rejected { .. }) => {}
                (_, _, Dump::Rejected { .. }) if case.ty.map_or(Ok(false), lacks_type)? => {
                    expected.excused.push((reference, "does not have this type".into()));
                }
                (_, _, Dump::Rejected { .. }) if case.is_graph() && case.ty.is_some() => {
                    expected.excused.push((reference, "has no get_rows for this type".into()));
                }
                (_, tier, dump) => {
                    anyhow::bail!(unexplained(case, &format!("it is {tier}, but {reference} {}", dump.verdict())))
                }
            }
            if let Some(twin) = case.twin
                && let Dump::Accepted(contents) = records.record(reference, twin)?.dump
            {
                expected.standards.push(Standard { reference, scope: Scope::Twin, contents });
            }
        }
        // A twin has only the tensors that every reader can be asked for.
        expected.standards.sort_by_key(|standard| standard.scope == Scope::SameFile);
        expected.check_agreement(case)?;
        Ok(expected)
    }

    fn check_agreement(&self, case: &Case) -> Result<()> {
        let Some((first, others)) = self.standards.split_first() else {
            let excused_graph = case.is_graph() && !self.excused.is_empty();
            ensure!(case.tier != Tier::MustAccept || excused_graph, unexplained(case, "no reference reads it"));
            return Ok(());
        };
        for other in others {
            let mut differences = compare_headers(&first.contents, &other.contents, first.scope).differences;
            for (index, tensor) in first.contents.tensors.iter().enumerate() {
                let theirs = first.scope.counterpart(tensor, index, &other.contents.tensors);
                if let Some((one, other)) = tensor.sha256.as_ref().zip(theirs.and_then(|theirs| theirs.sha256.as_ref()))
                    && one != other
                {
                    differences.push(format!("tensor {} has other values", tensor.name));
                }
            }
            if let Some(difference) = differences.first() {
                anyhow::bail!(unexplained(
                    case,
                    &format!("{} against {}: {difference}", other.reference, first.reference)
                ));
            }
        }
        Ok(())
    }

    /// The tensors that a subject is tried on.
    pub fn tensors(&self) -> &[TensorDump] {
        self.standards.first().map_or(&[], |standard| &standard.contents.tensors)
    }

    /// The counterpart, in a dump of the file, of the tensor at this index of [`Self::tensors`].
    pub fn counterpart<'a>(&self, index: usize, tensors: &'a [TensorDump]) -> Option<&'a TensorDump> {
        self.standards[0].scope.counterpart(&self.tensors()[index], index, tensors)
    }

    /// Each reference's record of the tensor at this index of [`Self::tensors`].
    pub fn records_of(&self, index: usize) -> impl Iterator<Item = (Reference, &TensorDump)> {
        self.standards.iter().filter_map(move |standard| {
            Some((standard.reference, self.counterpart(index, &standard.contents.tensors)?))
        })
    }

    /// The digest of that tensor's values, if a reference can decode it.
    pub fn digest(&self, index: usize) -> Option<&str> {
        self.records_of(index).find_map(|(_, tensor)| tensor.sha256.as_deref())
    }
}

fn model_tensors(case: &Case, records: &Records, reference: Reference) -> Result<Option<Vec<crate::dump::Text>>> {
    let mut names = Vec::new();
    for shard in case.shards {
        let dump = records.record(reference, shard)?.dump;
        names.extend(
            dump.contents().into_iter().flat_map(|contents| &contents.tensors).map(|tensor| tensor.name.clone()),
        );
    }
    Ok((!case.shards.is_empty()).then_some(names))
}

fn unexplained(case: &Case, what: &str) -> String {
    format!(
        "{}: unexplained disagreement: {what}. If that is right, give the reason in reference/quirks.toml",
        case.name
    )
}
