//! What `test` and `verify` share: who is tested, and what it takes to pass.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use gguf_exact::TensorType;
use ggufcheck_conformance::dump::named_type;
use ggufcheck_conformance::{Adapter, Grade, Policy, Subject, Worker};

#[derive(clap::Args)]
pub struct Choice {
    /// Test this command, which is run as `CMD FILE OUTDIR` for each file
    #[arg(long, value_name = "CMD", group = "program")]
    adapter: Option<String>,
    /// Test this command, which stays running and answers requests on stdin
    #[arg(long, value_name = "CMD", group = "program")]
    worker: Option<String>,
    /// How long the command may take over one file or request [default: 30 for test, 600 for verify]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "program")]
    timeout: Option<Duration>,
    /// Fail unless these types are supported: names or ids with commas between them, or `all` for ggml's
    #[arg(long, value_name = "TYPES", value_delimiter = ',', value_parser = types)]
    require: Vec<Vec<TensorType>>,
    /// Pass what is no worse than this grade
    #[arg(long, value_name = "GRADE", default_value = "exact", ignore_case = true, value_parser = grades())]
    allow: Grade,
    /// Declare that the command reads only headers, so that giving no values is no failure
    #[arg(long, requires = "program")]
    header_only: bool,
}

fn seconds(text: &str) -> Result<Duration> {
    let duration = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(!duration.is_zero(), "it must be more than 0");
    Ok(duration)
}

fn types(name: &str) -> Result<Vec<TensorType>> {
    match name.eq_ignore_ascii_case("all") {
        true => Ok(TensorType::ALL.iter().copied().filter(|ty| ty.fork().is_none()).collect()),
        false => Ok(vec![named_type(name.trim()).context("there is no such type")?]),
    }
}

fn grades() -> impl TypedValueParser<Value = Grade> {
    PossibleValuesParser::new(["exact", "close", "edge"]).try_map(|name| name.parse())
}

impl Choice {
    /// The user's program, if there is one.
    pub fn subject(&self, usual_timeout: Duration) -> Result<Option<Box<dyn Subject>>> {
        let timeout = self.timeout.unwrap_or(usual_timeout);
        Ok(match (&self.adapter, &self.worker) {
            (Some(line), _) => Some(Box::new(Adapter::parse(line, timeout)?)),
            (_, Some(line)) => Some(Box::new(Worker::parse(line, timeout)?)),
            _ => None,
        })
    }

    pub fn policy(&self) -> Policy {
        Policy { allow: self.allow, header_only: self.header_only, ..Policy::default() }
    }

    pub fn required(&self) -> Vec<TensorType> {
        self.require.concat()
    }

    /// The options that a rerun needs, each with a space in front.
    pub fn as_typed(&self) -> Result<String> {
        let mut typed = String::new();
        for (option, line) in [("adapter", &self.adapter), ("worker", &self.worker)] {
            typed.extend(line.as_deref().map(shlex::try_quote).transpose()?.map(|line| format!(" --{option} {line}")));
        }
        typed.extend(self.timeout.map(|timeout| format!(" --timeout {}", timeout.as_secs_f64())));
        let required: Vec<_> = self.required().into_iter().map(TensorType::name).collect();
        typed.extend((!required.is_empty()).then(|| format!(" --require {}", required.join(","))));
        Ok(typed + if self.header_only { " --header-only" } else { "" })
    }
}
