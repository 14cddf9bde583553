//! Making files, and running the binary on them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use gguf_exact::{Gguf, TensorType, Value, f16};
use ggufcheck_corpus::RawWriter;
use serde_json::Value as Json;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_ggufcheck");

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The file of a case such as `accept/plain`.
pub fn corpus(case: &str) -> PathBuf {
    root().join(format!("corpus/files/{case}.gguf"))
}

/// The cases of a folder of the corpus.
pub fn cases(folder: &str) -> Vec<String> {
    let files = root().join("corpus/files").join(folder).read_dir().unwrap();
    files.map(|file| format!("{folder}/{}", file.unwrap().path().file_stem().unwrap().display())).collect()
}

/// A reference's recorded dump of a case.
pub fn recorded(reference: &str, case: &str) -> Json {
    let record = fs::read(root().join(format!("reference/dumps/{reference}/{case}.json"))).unwrap();
    serde_json::from_slice::<Json>(&record).unwrap()["dump"].take()
}

pub fn f32_bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

/// Seeded values between -1 and 1, bell-shaped and never zero.
pub fn noise(seed: u64, count: usize) -> Vec<f32> {
    let mut state = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1;
    let mut uniform = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state >> 42) as f32 + 0.37) / (1 << 21) as f32 - 1.0
    };
    (0..count).map(|_| (uniform() + uniform() + uniform()) / 3.0).collect()
}

/// A model of F32 tensors: each a name, a shape and values.
pub fn tensors(tensors: &[(&str, &[u64], &[f32])]) -> RawWriter {
    let mut writer = RawWriter::default();
    for &(name, ne, values) in tensors {
        writer.tensor(name, TensorType::F32, ne, &f32_bytes(values)).unwrap();
    }
    writer
}

/// A shard of a set, with the keys that llama.cpp writes.
pub fn shard(number: u16, count: u16, n_tensors: i32) -> (String, RawWriter) {
    let mut writer = RawWriter::default();
    writer.key("split.no", Value::U16(number - 1)).key("split.count", Value::U16(count));
    writer.key("split.tensors.count", Value::I32(n_tensors));
    (format!("m-{number:05}-of-{count:05}.gguf"), writer)
}

/// The header, and the data after it.
pub fn safetensors(file: &[u8]) -> (Json, &[u8]) {
    let (length, rest) = file.split_first_chunk().unwrap();
    let (header, data) = rest.split_at(u64::from_le_bytes(*length) as usize);
    (serde_json::from_slice(header).unwrap(), data)
}

/// A block whose values are `scale * code`.
pub fn q8_0(scale: f32, codes: [i8; 32]) -> Vec<u8> {
    [&f16::from_f32(scale).to_le_bytes()[..], &codes.map(i8::cast_unsigned)].concat()
}

/// A model with one tensor, `w`.
pub fn model(ty: TensorType, ne: &[u64], blocks: &[u8]) -> RawWriter {
    let mut writer = RawWriter::default();
    writer.tensor("w", ty, ne, blocks).unwrap();
    writer
}

/// A model with one row of F32, `w`.
pub fn floats(values: &[f32]) -> RawWriter {
    model(TensorType::F32, &[values.len() as u64], &f32_bytes(values))
}

/// A temporary folder that commands are run in.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub fn model(&self, name: &str, writer: &RawWriter) -> &Self {
        self.write(name, writer.to_bytes())
    }

    pub fn case(&self, name: &str, case: &str) -> &Self {
        self.write(name, fs::read(corpus(case)).unwrap())
    }

    /// A model with one tensor of zeros, `w`, that takes no room on the disk.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub fn sparse(&self, name: &str, ty: TensorType, n_values: u64) -> &Self {
        let header = RawWriter::default().raw_tensor("w", ty.id(), &[n_values], None, Vec::new()).to_bytes();
        let file = File::options().write(true).open(self.write(name, &header).path(name)).unwrap();
        file.set_len(header.len() as u64 + n_values / ty.block_len() as u64 * ty.block_bytes() as u64).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn data_offset(&self, name: &str) -> u64 {
        Gguf::open(self.path(name)).unwrap().data_offset()
    }

    pub fn names(&self) -> Vec<String> {
        let files = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command
    }

    /// What `validate` finds in a file, as `error KIND` or `warning KIND`. Only an error may fail it.
    #[track_caller]
    pub fn findings(&self, name: &str) -> Vec<String> {
        let run = self.run(&format!("validate {name} --json"));
        let (status, report) = (run.status, run.json());
        let finding = |problem: &Json| ["severity", "kind"].map(|field| problem[field].as_str().unwrap()).join(" ");
        let findings: Vec<_> = report["problems"].as_array().unwrap().iter().map(finding).collect();
        assert_eq!(status, Some(findings.iter().any(|finding| finding.starts_with("error")).into()));
        findings
    }

    /// Runs `ggufcheck` with arguments that are separated by spaces.
    pub fn run(&self, arguments: &str) -> Run {
        Run::of(self.command(BINARY).args(arguments.split(' ')))
    }
}

/// What a command printed, and its exit status.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code(), stdout, stderr }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:#?}");
        self
    }

    /// Any run of white space counts as one space.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        let words = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(words.contains(text), "{text:?} is not in:\n{}", self.stdout);
        self
    }

    #[track_caller]
    pub fn complains(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "{text:?} is not in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    pub fn json(self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

/// Asserts that an object has these fields, among others.
#[track_caller]
pub fn assert_has(actual: &Json, expected: Json) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "`{field}` of {actual:#}");
    }
}
