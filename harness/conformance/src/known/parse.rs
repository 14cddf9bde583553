//! Reading a list.

use std::fs;
use std::io::ErrorKind;
use std::mem::take;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ggufcheck_corpus::Task;
use itertools::Itertools;

use super::entry::aspect;
use super::{Entry, FORMAT, Known, Line};

const HEADING: &str = "# All that is not a plain pass, for `ggufcheck test --known`. `--bless` rewrites the lines and keeps the \
                       comments.\n# Each line is a trial and how it goes. CASE/* stands for the tensors that have no line of their own.\n";

impl Known {
    /// Reads a list.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = fs::read(path).with_context(|| format!("cannot read {} (`--bless` writes it)", path.display()))?;
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
            anyhow!("{}, line {line}: this is not UTF-8; save the file as that", path.display())
        })?;
        Self::parse(path, text)
    }

    /// Reads a list, or starts one.
    pub fn read_or_new(path: &Path) -> Result<Self> {
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Self::parse(path, HEADING),
            _ => Self::read(path),
        }
    }

    pub(super) fn parse(path: &Path, text: &str) -> Result<Self> {
        let mut known = Self { path: path.into(), format: 1, ..Self::default() };
        for (number, line) in (1..).zip(text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").split(['\n', '\r'])) {
            known.add(number, line).with_context(|| format!("{}, line {number}", path.display()))?;
        }
        Ok(known)
    }

    /// Comments gather in `ending` until a line takes them.
    fn add(&mut self, number: usize, line: &str) -> Result<()> {
        let (text, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        let words = text.split_whitespace().collect_vec();
        match (&*words.first().unwrap_or(&"").to_lowercase(), words.get(1..).unwrap_or_default()) {
            ("", _) if !comment.is_empty() => {}
            ("", _) if self.lines.is_empty() => self.heading += &take(&mut self.ending),
            ("", _) => {}
            ("format", [format]) => {
                self.format = format.parse().unwrap_or(0);
                ensure!(
                    (1..=FORMAT).contains(&self.format),
                    "this release reads formats 1 to {FORMAT}, not {format:.20?}"
                );
            }
            ("tasks", names) => {
                let task = |name: &&str| name.parse().ok().with_context(|| format!("{name:.40?} is not a task"));
                self.tasks.extend(names.iter().map(task).collect::<Result<Vec<Task>>>()?);
            }
            ("unreported", names) => {
                let part = |name: &&str| aspect(name).with_context(|| format!("{name:.40?} is not a part of a header"));
                self.unreported.extend(names.iter().map(part).collect::<Result<Vec<_>>>()?);
            }
            (_, []) => bail!("expected a trial and a kind, as in `values/q4_k/* wrong-value`, not {text:.80?}"),
            (_, [kind, details @ ..]) => {
                let trial = words[0];
                ensure!(is_trial(trial), "{trial:.80?} is not a trial's name, or CASE/*");
                let line = Line {
                    number,
                    entry: Entry::parse(kind, details)?,
                    above: take(&mut self.ending),
                    beside: comment.into(),
                };
                let earlier = self.lines.insert(trial.into(), line);
                return earlier.map_or(Ok(()), |earlier| bail!("{trial:?} is already on line {}", earlier.number));
            }
        }
        self.ending.extend((!comment.is_empty()).then(|| format!("{comment}\n")));
        Ok(())
    }
}

/// Whether a name has the form of a trial's, so that a run with a filter does not pass over a garbled line.
fn is_trial(name: &str) -> bool {
    let plain = name.strip_suffix("/*").unwrap_or(name);
    plain.contains('/') && plain.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte))
}
