//! `ggufcheck test --adapter`, `dump` and `vectors`, as an implementer meets them. The adapters are shell scripts.
#![cfg(unix)]

mod known;
mod protocol;
mod reports;
mod support;
mod vectors;
mod workers;

use std::fs;
use std::process::Command;

use serde_json::Value as Json;
use tempfile::TempDir;

/// An adapter that is right, to be followed by lines that spoil what it wrote.
const RIGHT: &str = r#""$GGUFCHECK" dump "$1" "$2""#;

/// A folder to run commands in.
struct Project(TempDir);

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Project {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with_adapter(script: &str) -> Self {
        let project = Self::new();
        project.write("my adapter.sh", script);
        project
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, arguments: &[&str]) -> Run {
        let program = env!("CARGO_BIN_EXE_ggufcheck");
        let output = Command::new(program).args(arguments).env("GGUFCHECK", program).current_dir(&self.0).output();
        let output = output.unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { code: output.status.code().unwrap(), stdout, stderr }
    }

    /// Tests the adapter. The first argument is the filter.
    fn test(&self, arguments: &str) -> Run {
        let command = ["test", "--adapter", "sh 'my adapter.sh'"].into_iter().chain(arguments.split(' '));
        self.run(&command.collect::<Vec<_>>())
    }
}

impl Run {
    #[track_caller]
    fn gives(&self, code: i32, parts: &[&str]) -> &Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{all}");
        for part in parts {
            assert!(all.contains(part), "{part:?} is not in:\n{all}");
        }
        self
    }

    fn trial(&self, name: &str) -> Json {
        let report: Json = serde_json::from_str(&self.stdout).unwrap();
        let found = report["trials"].as_array().unwrap().iter().find(|trial| trial["trial"] == name);
        found.unwrap_or_else(|| panic!("no trial {name} in {report}")).clone()
    }
}
