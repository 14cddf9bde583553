//! What `test` and `verify` share: where their report goes.

use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use ggufcheck_conformance::report::Report;

use crate::{Finding, output};

#[derive(clap::Args)]
pub struct Formats {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "OUT")]
    junit: Option<PathBuf>,
    /// Also write the report as one self-contained page
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
}

impl Formats {
    /// Fails if a report would replace this input.
    pub fn keep_off(&self, input: &Path) -> Result<()> {
        // `--bless` may be about to make the input.
        let same_path = |out| path::absolute(out).ok() == path::absolute(input).ok();
        let is_input = |out| same_file::is_same_file(out, input).unwrap_or_else(|_| same_path(out));
        ensure!(!self.junit.iter().chain(&self.html).any(is_input), "the report would replace {}", input.display());
        Ok(())
    }

    /// Fails if a report would replace a model, or another report.
    pub fn check(&self) -> Result<()> {
        let paths: Vec<_> = self.junit.iter().chain(&self.html).map(PathBuf::as_path).collect();
        Ok(ggufcheck_analysis::check_reports(&paths)?)
    }

    pub fn write(&self, report: &Report) -> Result<Finding> {
        output::print(self.json, report, |out| report.write_text(out))?;
        self.junit.iter().try_for_each(|path| report.write_junit(path))?;
        self.html.iter().try_for_each(|path| report.write_html(path))?;
        Ok(Finding::of(report.passed()))
    }
}
