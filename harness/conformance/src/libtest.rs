//! The suite as the `main` of a test target, with one named test for each trial.

use std::collections::{HashMap, HashSet};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use gguf_exact::Escaped;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::{Outcome, Report, Status, Suite};

/// The test of what no single trial shows, such as a stale line. Alone, it runs all of them.
const WHOLE: &str = "suite";

impl Suite {
    /// Takes the arguments of `cargo test` or cargo-nextest, and runs the trials that they select.
    pub fn cargo_test(self) -> ExitCode {
        self.test_with(&Arguments::from_args()).unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::from(101)
        })
    }

    fn test_with(&self, arguments: &Arguments) -> Result<ExitCode> {
        // cargo-nextest starts a process for each test, which should not pay for the other cases.
        let only = arguments.filter.as_deref().filter(|&only| arguments.exact && only != WHOLE);
        let cases = self.trials(|case| only.is_none_or(|only| only.starts_with(&case.name)))?;
        let names = cases.iter().flat_map(|(_, names)| names).map(String::as_str).chain([WHOLE]);
        let is_selected = |name: &&str| !arguments.is_filtered_out(&Trial::test(*name, || Ok(())));
        let selected: HashSet<_> = names.clone().filter(is_selected).collect();
        if arguments.list || selected.is_empty() {
            return Ok(
                libtest_mimic::run(arguments, names.map(|name| Trial::test(name, || Ok(()))).collect()).exit_code()
            );
        }
        let is_wanted = |trial: &str| selected.contains(trial) || selected == [WHOLE].into();
        let report = Arc::new(self.run_among(&cases, &is_wanted, &|_, _| {})?);
        let places: HashMap<_, _> = report.outcomes.iter().enumerate().map(|(place, it)| (&*it.trial, place)).collect();
        let test = |name: &str| {
            let (report, place) = (report.clone(), places.get(name).copied());
            Trial::ignorable_test(name, move || match place {
                Some(place) => completion(&report, &report.outcomes[place]),
                None if report.passed() => Ok(Completion::Completed),
                None => Err(report.text().into()),
            })
        };
        let tests = libtest_mimic::run(arguments, names.map(test).collect());
        if tests.has_failed() || report.passed() {
            println!("{}\n", report.conclusion());
            return Ok(tests.exit_code());
        }
        // One unsupported trial is no failure when each has a process of its own, if the subject does anything at all.
        let is_idle = || self.run_where(&|trial| trial.starts_with("single/") || trial.ends_with("/real"), &|_, _| {});
        if only.is_some() && !report.outcomes.iter().any(|it| report.objects_to(it)) {
            let report = is_idle()?;
            if report.compared_something() && (!report.gave_no_values() || report.passed()) {
                return Ok(ExitCode::SUCCESS);
            }
        }
        // No filter takes this away.
        println!("{}", report.text());
        Ok(ExitCode::from(101))
    }
}

fn completion(report: &Report, outcome: &Outcome) -> Result<Completion, Failed> {
    match &outcome.status {
        _ if report.objects_to(outcome) => {
            let surprise = report.surprise_of(outcome).map(|surprise| format!("{surprise}\n")).unwrap_or_default();
            let grade = outcome.grade.map(|grade| format!("Grade: {grade}\n")).unwrap_or_default();
            Err(format!("{surprise}{}\n{grade}The case: {}", outcome.describe(), report.why[&outcome.case]).into())
        }
        Status::Pass | Status::Declined(_) => Ok(Completion::Completed),
        status if status.is_bad() => Ok(Completion::ignored_with("a known or allowed failure")),
        status => Ok(Completion::ignored_with(Escaped::new(&status.to_string()).cut(300))),
    }
}
