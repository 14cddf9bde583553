//! `docs/disagreements.md`.

use anyhow::Result;
use ggufcheck_conformance::record::Records;
use ggufcheck_corpus::{Case, Opening, Tier};
use ggufcheck_reference::{Reference, quirks};
use itertools::Itertools;

use super::table;

pub fn page(cases: &[Case], records: &Records) -> Result<String> {
    let mut heading = vec!["Case".to_owned(), "The file, and the spec's view".into()];
    for reference in Reference::ALL {
        heading.push(format!("{reference} {}", records.identity(reference)?.version));
    }
    heading.push("Ours".into());
    let row = |case: &Case| {
        let mut cells = vec![format!("`{}`", case.name), case.why.clone()];
        for reference in Reference::ALL {
            cells.push(records.record(reference, &case.name)?.dump.verdict().into());
        }
        cells.push(match case.opening {
            Opening::Opens([]) => "accepts".into(),
            Opening::Opens(warnings) => format!("warns: `{}`", warnings.iter().format("`, `")),
            Opening::Refuses(cause) => format!("rejects: `{cause}`"),
        });
        Ok(cells)
    };
    let disputed = cases.iter().filter(|case| case.tier == Tier::Disputed).map(row).collect::<Result<Vec<_>>>()?;
    let quirks = quirks().iter().map(|quirk| {
        vec![format!("`{}`", quirk.cases.iter().format("`, `")), format!("{} {}", quirk.reference, quirk.reason)]
    });
    Ok(format!(
        "# Where the spec, ggml and gguf-py disagree

## Disputed files

An implementation may accept or reject these files of `corpus/files`. If it accepts one, what it reads must be right.
Our reader opens what has one clear meaning and names what is odd about it. It rejects what is ambiguous or unsafe.

{}
## Where a reference is not the standard

These dumps are recorded, but nothing is compared with them. The reasons are kept in `reference/quirks.toml`.

{}",
        table(heading, disputed),
        table(["Cases", "Reason"], quirks)
    ))
}
