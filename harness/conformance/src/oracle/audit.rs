//! Checking that the references agree with each other, or that we know why not.

use ggufcheck_corpus::Case;
use ggufcheck_reference::{quirk, quirks};

use super::RecordedOracle;
use crate::record::{Records, references_of};

/// Every disagreement that `quirks.toml` does not explain, and every entry there that explains nothing.
pub fn audit(cases: &[Case], records: &Records) -> Vec<String> {
    let mut faults: Vec<_> =
        cases.iter().filter_map(|case| Some(format!("{:#}", RecordedOracle::of(case, records).err()?))).collect();
    for entry in quirks() {
        for name in &entry.cases {
            let is_needed = |case: &Case| {
                // Where both are excused, either may only seem right because the other is left out.
                let mut excused = references_of(case).into_iter().filter(|&reference| quirk(reference, name).is_some());
                let others =
                    |reference| quirk(reference, name).filter(|_| reference != entry.reference).map(|_| String::new());
                RecordedOracle::excusing(case, records, others).is_err()
                    || (excused.nth(1).is_some() && RecordedOracle::excusing(case, records, |_| None).is_err())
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
