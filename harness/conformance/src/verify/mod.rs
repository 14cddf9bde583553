//! The same judge on a user's own model, against references that run now.

mod slices;

use std::cell::Cell;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use gguf_exact::{Escaped, Gguf, Model, SimdLevel, TensorType};
use ggufcheck_corpus::{Case, Source, Task, Tier};
use ggufcheck_reference::{Built, Reference};

use crate::compare::Dtype;
use crate::dump::Contents;
use crate::judge::Judge;
use crate::oracle::{LiveOracle, Oracle, Trouble};
use crate::record::{Identity, identify};
use crate::settle::{Sitting, settle};
use crate::subject::{Abilities, Offer, Reads};
use crate::task::{self, Dequantize, Examiner};
use crate::{Dump, Failure, Ours, Outcome, Policy, Report, Run, Skip, Status, Subject};

/// The most that an adapter must write for one slice.
const SLICE_BYTES: u64 = 256 << 20;

/// The references, built and ready to run.
pub struct Verifier {
    references: Vec<(Reference, Built, Identity)>,
    room: Option<u64>,
    required: Vec<TensorType>,
    policy: Policy,
}

type Examine<'a> = dyn Fn(&mut Judge) -> Result<()> + 'a;
/// One way of putting a file to the subject, and its word.
type Way<'a> = (&'static str, Box<Examine<'a>>);

impl Verifier {
    /// Builds the references, unless the cache has them.
    pub fn new() -> Result<Self> {
        let build = |reference: Reference| {
            let built = reference.build()?;
            identify(reference, &built).map(|identity| (reference, built, identity))
        };
        Ok(Self::of(Reference::ALL.into_iter().map(build).collect::<Result<_>>()?))
    }

    /// Takes references that are built already.
    pub fn of(references: Vec<(Reference, Built, Identity)>) -> Self {
        Self { references, room: None, required: Vec::new(), policy: Policy::default() }
    }

    /// Sets how much an adapter may write, instead of nine tenths of what the temporary folder has free.
    pub fn with_room(self, bytes: u64) -> Self {
        Self { room: Some(bytes), ..self }
    }

    /// Sets what it takes to pass, and the types that must be supported.
    pub fn with_policy(self, policy: Policy, required: Vec<TensorType>) -> Self {
        Self { policy, required, ..self }
    }

    /// Checks `subject`, or else our own implementation. `progress` gets the share that is done.
    pub fn verify(&self, model: &Model, subject: Option<&dyn Subject>, progress: impl Fn(f64)) -> Result<Report> {
        let ours = Ours(SimdLevel::best());
        let abilities = subject.unwrap_or(&ours).abilities()?;
        let ways = subject.map_or_else(|| Ok(vec![in_pieces(&ours)]), |subject| self.ways(subject, &abilities))?;
        let total = ways.len() as f64 * model.tensors().map(|tensor| tensor.n_values() as f64).sum::<f64>();
        let (mut sittings, done) = (Vec::new(), Cell::new(0.0));
        let advance = |values: u64| {
            done.set(done.get() + values as f64);
            progress(done.get() / total);
        };
        for file in model.shards() {
            let path = std::path::absolute(file.path().context("the references need a file on disk")?)?;
            for (way, examine) in &ways {
                let outcomes = self.sit(&path, file, examine, &advance)?;
                sittings.extend(outcomes.into_iter().map(|outcome| Sitting { subject: 0, way, outcome }));
            }
        }
        let absent = self.required.iter().filter(|ty| model.tensors().all(|tensor| tensor.type_id() != ty.id()));
        let run = Run {
            subject: subject.unwrap_or(&ours).name(),
            references: self.references.iter().map(|(reference, _, identity)| (*reference, identity.clone())).collect(),
            outcomes: settle(sittings, &self.required),
            unknown: abilities
                .unknown
                .iter()
                .cloned()
                .chain(absent.map(|ty| format!("{ty}, which the model lacks")))
                .collect(),
            ..Run::default()
        };
        Ok(Report::new(run, Policy { must_be_whole: true, ..self.policy.clone() }))
    }

    fn ways<'a>(&self, subject: &'a dyn Subject, abilities: &'a Abilities) -> Result<Vec<Way<'a>>> {
        let room = match self.room {
            Some(room) => room,
            None => {
                fs4::available_space(std::env::temp_dir()).context("cannot find the temporary folder's room")? / 10 * 9
            }
        };
        let case = Case::new("", "", Source::Given);
        let way = |&examiner: &&'static dyn Examiner| -> Option<Way<'a>> {
            let examine = move |judge: &mut Judge| {
                let needed = judge.expected().tensors().iter().map(Dtype::dumped_bytes).fold(0, u64::saturating_add);
                match examiner.tries_file() && abilities.read == Some(Reads::Whole) && needed > room {
                    true => slices::examine(judge, subject, SLICE_BYTES.min(room / 2), needed),
                    false => examiner.examine(judge, subject, abilities),
                }
            };
            let (way, offer) = examiner.offer(abilities, &case);
            (offer != Offer::Nothing).then(|| (way, Box::new(examine) as _))
        };
        let ways: Vec<_> = task::ways(Task::Dequantize).iter().rev().filter_map(way).collect();
        ensure!(!ways.is_empty(), "{} neither reads nor dequantizes", subject.name());
        Ok(ways)
    }

    fn sit(&self, path: &Path, file: &Gguf, examine: &Examine, advance: &dyn Fn(u64)) -> Result<Vec<Outcome>> {
        let name = Escaped::path(path.file_name().unwrap_or_default().as_ref()).to_string();
        let oracle = LiveOracle::start(&self.references, &name, path, file)?;
        // Nobody is to blame for refusing what ggml does not read either.
        let is_refused = oracle.expected().readings.iter().all(|reading| reading.reference != Reference::Ggml);
        let tier = if is_refused { Tier::Disputed } else { Tier::MustAccept };
        let case = Case { task: Task::Dequantize, tier, ..Case::new(name, "", Source::Given) };
        let mut judge = Judge::new(&case, path, Some(file), &oracle, advance);
        examine(&mut judge)?;
        if oracle.expected().readings.is_empty() {
            judge.conclude_file(Task::Read, Status::Skipped(Skip::NoReference), "");
        }
        let mut outcomes = judge.finish();
        outcomes.extend(oracle.into_troubles().into_iter().map(|(reference, trouble)| {
            let status = match trouble {
                Trouble::Disagrees(how) => Status::Fail(Failure::References(how)),
                Trouble::Crashed(how) => {
                    Status::Skipped(Skip::Unavailable(format!("{reference} crashes on the file: {how}")))
                }
            };
            Outcome { trial: format!("{} in {reference}", case.name), status, ..Outcome::of(&case, Task::Read) }
        }));
        Ok(outcomes)
    }
}

/// Our reader and our kernels, without holding a whole model's values.
fn in_pieces(ours: &Ours) -> Way<'_> {
    let examine = |judge: &mut Judge| {
        let header = Dump::Accepted(judge.file.map(Contents::of).unwrap_or_default());
        judge.header(Task::Read, Ok(&header), "");
        Dequantize.examine(judge, ours, &Abilities::default())
    };
    ("read", Box::new(examine))
}
