//! Results as JUnit XML.

use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Outcome;
use crate::Severity;

/// One test for each model. Every text in an outcome is already escaped, so XML can hold it.
pub fn junit(outcomes: &[Outcome]) -> String {
    let test = |outcome: &Outcome| {
        let (file, report) = match outcome {
            Outcome::Checked(report) => (&report.file, report),
            Outcome::NotChecked { file, error } => {
                let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
                status.set_message(error);
                return TestCase::new(file, status);
            }
        };
        let line = |problem: &crate::Problem| format!("{}: {problem}", problem.severity);
        let lines = report.problems.iter().map(line).join("\n");
        let mut status = TestCaseStatus::success();
        if let Some(first) = report.problems.iter().find(|problem| problem.severity == Severity::Error) {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_type(&first.kind).set_message(&first.message).set_description(&lines);
        }
        let mut test = TestCase::new(file, status);
        test.set_system_out(lines);
        test
    };
    let mut suite = TestSuite::new("validate");
    suite.add_test_cases(outcomes.iter().map(test).update(|test| _ = test.set_classname("validate")));
    let mut report = quick_junit::Report::new("ggufcheck validate");
    report.add_test_suite(suite).to_string().expect("writing to memory cannot fail")
}
