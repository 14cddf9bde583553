//! The report as JUnit XML.

use anyhow::Result;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, describe, printable};
use crate::{Outcome, Status};

pub fn render(report: &Report) -> Result<String> {
    let mut xml = quick_junit::Report::new(printable(&report.subject));
    for (case, outcomes) in &report.outcomes.iter().chunk_by(|outcome| &outcome.case) {
        let mut suite = TestSuite::new(case);
        suite.add_test_cases(outcomes.map(|outcome| {
            let mut test = TestCase::new(&outcome.trial, status(report, outcome));
            test.set_classname(case);
            test
        }));
        xml.add_test_suite(suite);
    }
    // Stale lines and a run that compared nothing fail the run, but no trial.
    let mut whole =
        if report.passed() { TestCaseStatus::success() } else { TestCaseStatus::non_success(NonSuccessKind::Failure) };
    whole.set_message(report.conclusion()).set_description(report.surprises.iter().flatten().join("\n"));
    let mut suite = TestSuite::new("suite");
    suite.add_test_case(TestCase::new("suite", whole));
    Ok(xml.add_test_suite(suite).to_string()?)
}

fn status(report: &Report, outcome: &Outcome) -> TestCaseStatus {
    let surprise = report.surprises.is_some().then(|| report.surprise_of(outcome));
    let (mut status, prefix) = match (surprise, &outcome.status) {
        (None | Some(Some(_)), Status::Crash(_) | Status::Timeout) => {
            (TestCaseStatus::non_success(NonSuccessKind::Error), "")
        }
        (Some(Some(_)), _) | (None, Status::Fail(_)) => (TestCaseStatus::non_success(NonSuccessKind::Failure), ""),
        (_, Status::Pass | Status::Declined(_)) => return TestCaseStatus::success(),
        (_, status) => (TestCaseStatus::skipped(), if status.is_bad() { "known: " } else { "" }),
    };
    let summary = outcome.status.to_string();
    let message = surprise.flatten().or(summary.lines().next()).unwrap_or_default();
    status
        .set_type(outcome.status.kind().unwrap_or("skipped"))
        .set_message(printable(&format!("{prefix}{message:.300}")));
    if outcome.status.is_bad() {
        status.set_description(describe(outcome));
    }
    status
}
