//! The suite as the `main` of a test target, with one named trial for each file and each tensor.

use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use ggufcheck_corpus::Source;
use ggufcheck_reference::Reference;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::expect::Expected;
use crate::judge::trial_names;
use crate::report::describe;
use crate::suite::Workspace;
use crate::{Outcome, Status, Suite, models};

/// One case, which is run by whichever of its trials comes first.
struct Shared {
    suite: Arc<Suite>,
    index: usize,
    expected: Expected,
    outcomes: OnceLock<Result<Vec<Outcome>>>,
}

impl Suite {
    /// Takes the arguments of `cargo test` or cargo-nextest, and runs the trials that they select.
    pub fn cargo_test(self) -> ExitCode {
        let arguments = Arguments::from_args();
        libtest_mimic::run(&arguments, self.trials(&arguments)).exit_code()
    }

    fn trials(self, arguments: &Arguments) -> Vec<Trial> {
        let suite = Arc::new(self);
        // cargo-nextest starts a process for each trial, which should not pay for the other cases.
        let only = arguments.filter.as_deref().filter(|_| arguments.exact);
        let (mut trials, mut every_name) = (Vec::new(), Vec::new());
        for (index, case) in suite.cases.iter().enumerate() {
            if only.is_some_and(|only| !only.starts_with(&case.name) && only != "suite") {
                continue;
            }
            let expected = match Expected::of(case, &suite.records) {
                Ok(expected) => expected,
                Err(error) => {
                    trials.push(Trial::test(&case.name, move || Err(format!("{error:#}").into())));
                    continue;
                }
            };
            let missing = match case.source {
                Source::Public(model) => models::find_model(model).ok().and_then(Result::err),
                _ => None,
            };
            if let Some(reason) = missing.as_ref().filter(|_| !arguments.list) {
                eprintln!("The trials of {} are ignored: {reason}", case.name);
            }
            let names = trial_names(case, &expected);
            every_name.extend(names.clone());
            let shared = Arc::new(Shared { suite: suite.clone(), index, expected, outcomes: OnceLock::new() });
            trials.extend(names.into_iter().enumerate().map(|(trial, name)| {
                let shared = shared.clone();
                Trial::ignorable_test(name, move || shared.run(trial)).with_ignored_flag(missing.is_some())
            }));
        }
        for reference in Reference::ALL {
            let lacking =
                suite.records.identity(reference).map(|identity| identity.types_we_lack(reference).join("; "));
            trials.push(Trial::ignorable_test(format!("suite/types-of-{reference}"), move || match lacking {
                Ok(notice) if notice.is_empty() => Ok(Completion::Completed),
                Ok(notice) => Ok(Completion::ignored_with(notice)),
                Err(error) => Err(error.into()),
            }));
        }
        trials.push(Trial::test("suite", move || {
            suite.check_whole(&every_name).map_err(|error| format!("{error:#}").into())
        }));
        trials
    }

    /// What no single case can show: an idle subject, dumps of another pin, or known failures of no trial.
    fn check_whole(&self, trials: &[String]) -> Result<()> {
        self.subjects.iter().try_for_each(|subject| subject.check())?;
        Reference::ALL
            .into_iter()
            .try_for_each(|reference| self.records.current_identity(reference)?.check_types(reference))?;
        let stale =
            self.known.iter().flat_map(|known| known.stale(trials.iter().map(String::as_str))).collect::<Vec<_>>();
        anyhow::ensure!(stale.is_empty(), stale.join("\n"));
        Ok(())
    }
}

impl Shared {
    fn run(&self, trial: usize) -> Result<Completion, Failed> {
        let Self { suite, index, expected, outcomes } = self;
        let case = &suite.cases[*index];
        let outcomes = outcomes.get_or_init(|| suite.run_case(case, expected, &Workspace::new()?));
        let outcomes = outcomes.as_ref().map_err(|error| format!("{error:#}"))?;
        // A file that crashes must fail its tensors too, in case only they were selected.
        let unread = matches!(outcomes[trial].status, Status::Skipped(_)) && outcomes[0].status.is_bad();
        let outcome = &outcomes[if unread { 0 } else { trial }];
        match (suite.known.as_ref().map(|known| known.surprise(outcome)), &outcome.status) {
            (Some(Some(surprise)), _) => Err(format!("{surprise}\n{}", describe(outcome)).into()),
            (None, status) if status.is_bad() => Err(format!("{}\nThe case: {}", describe(outcome), case.why).into()),
            (_, Status::Pass | Status::Declined(_)) => Ok(Completion::Completed),
            (_, status) if status.is_bad() => Ok(Completion::ignored_with("a known failure")),
            (_, status) => Ok(Completion::ignored_with(crate::report::printable(&status.to_string()))),
        }
    }
}
