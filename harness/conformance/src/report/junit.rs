//! The report as JUnit XML.

use std::path::Path;

use anyhow::Result;
use gguf_exact::Escaped;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Report;
use crate::files::write_whole;
use crate::{Outcome, Status};

impl Report {
    /// Writes JUnit XML.
    pub fn write_junit(&self, path: &Path) -> Result<()> {
        let mut xml = quick_junit::Report::new(Escaped::new(&self.subject).to_string());
        for (case, outcomes) in &self.outcomes.iter().chunk_by(|outcome| &outcome.case) {
            let mut suite = TestSuite::new(case);
            suite.add_test_cases(outcomes.map(|outcome| {
                let mut test = TestCase::new(&outcome.trial, self.junit_status(outcome));
                test.set_classname(case);
                test
            }));
            xml.add_test_suite(suite);
        }
        // Stale lines and a run that compared nothing fail the run, but no trial.
        let mut whole = if self.passed() {
            TestCaseStatus::success()
        } else {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        };
        whole.set_message(self.conclusion()).set_description(self.surprises().unwrap_or_default().join("\n"));
        let mut suite = TestSuite::new("suite");
        suite.add_test_case(TestCase::new("suite", whole));
        write_whole(path, xml.add_test_suite(suite).to_string()?)
    }

    fn junit_status(&self, outcome: &Outcome) -> TestCaseStatus {
        let (mut status, prefix) = match (self.objects_to(outcome), &outcome.status) {
            (true, Status::Crash(_) | Status::Timeout(_)) => (TestCaseStatus::non_success(NonSuccessKind::Error), ""),
            (true, _) => (TestCaseStatus::non_success(NonSuccessKind::Failure), ""),
            (_, Status::Pass | Status::Declined(_)) => return TestCaseStatus::success(),
            (_, status) if !status.is_bad() => (TestCaseStatus::skipped(), ""),
            _ => (
                TestCaseStatus::skipped(),
                if outcome.grade <= Some(self.policy.allow) { "allowed: " } else { "known: " },
            ),
        };
        let summary = outcome.status.to_string();
        let message = self.surprise_of(outcome).or(summary.lines().next()).unwrap_or_default();
        status.set_type(outcome.status.kind()).set_message(format!("{prefix}{}", Escaped::new(message).cut(300)));
        if let Some(grade) = outcome.grade.filter(|_| outcome.status.is_bad()) {
            status.set_description(format!("{}\nGrade: {grade}", outcome.describe()));
        }
        status
    }
}
