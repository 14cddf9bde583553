//! Quantizing seeded weights, with and without importance.

use anyhow::{Context, Result, bail, ensure};
use gguf_exact::{Cause, SimdLevel, TensorType, dequantize_to_vec};
use ggufcheck_corpus::Random;
use indicatif::{HumanCount, ParallelProgressIterator};
use itertools::Itertools;
use rayon::prelude::*;

use super::Found;
use super::weights::{self, between};
use crate::docs::table;
use crate::probe::Probe;

/// Weights of a type that are compared, at least.
const FULL: u64 = 100_000_000;
const QUICK: u64 = 500_000;
/// Rounds that run between two looks at the count.
const ROUNDS: u64 = 64;
/// The best level takes every round, and each of the others one in this many.
const TURNS: u64 = 16;
/// ggml's fastest build that fuses nothing. Its assertions stay, since they say where it has no answer.
const FLAGS: &[&str] = &["-O3", "-march=native", "-ffp-contract=off"];

/// Counts of weights.
#[derive(Clone, Copy, Default)]
struct Tally {
    equal: u64,
    /// ggml aborts, and we give finite blocks near the input.
    rescued: u64,
    /// Too large for the type.
    refused: u64,
}

struct Round<'a> {
    ggml: &'a Probe,
    levels: Vec<SimdLevel>,
    ty: TensorType,
    columns: usize,
    importance: Option<Vec<f32>>,
}

pub(super) fn run(types: &[TensorType], quick: bool) -> Result<Option<Found>> {
    let (ggml, levels) = (Probe::ggml(FLAGS)?, SimdLevel::available());
    let (mut rows, mut total) = (Vec::new(), 0);
    for &ty in types.iter().filter(|ty| ty.can_quantize()) {
        let (mut tally, mut next) = (Tally::default(), 0);
        while tally.equal < if quick { QUICK } else { FULL } {
            let rounds = (next..next + ROUNDS).collect_vec();
            let each =
                |&round: &u64| try_round(&ggml, &levels, ty, round).with_context(|| format!("{ty}, round {round}"));
            tally =
                rounds.par_iter().progress().map(each).collect::<Result<Vec<_>>>()?.into_iter().fold(tally, Tally::add);
            next += ROUNDS;
        }
        let [equal, rescued, refused] =
            [tally.equal, tally.rescued, tally.refused].map(|it| HumanCount(it).to_string());
        println!("{ty}: {equal} weights quantized alike; {rescued} where ggml aborts; {refused} too large");
        rows.push(vec![ty.to_string(), equal, rescued, refused]);
        total += tally.equal;
    }
    let (best, others) = (levels[0].name(), levels[1..].iter().map(|level| level.name()).join(", "));
    let others = if others.is_empty() { others } else { format!(", and one round in {TURNS} at each of {others}") };
    Ok((total > 0).then(|| Found {
        conclusion: format!("All {} weights become ggml's bytes at {best}{others}.", HumanCount(total)),
        table: table(["Type", "The same bytes", "ggml aborts, ours are near", "Too large, and refused"], rows),
    }))
}

fn try_round(ggml: &Probe, levels: &[SimdLevel], ty: TensorType, round: u64) -> Result<Tally> {
    let random = &mut Random::named(&format!("quantize/{ty}/{round}"));
    let tame = between(random, 0, 3) > 0;
    let most_blocks = if tame { 1536 / ty.block_len() } else { 2 };
    let columns = ty.block_len() * between(random, 1, most_blocks as i32) as usize;
    let rows = between(random, 1, (32768 / columns.max(64)) as i32);
    let values = (0..rows).flat_map(|_| weights::row(random, columns, tame)).collect_vec();
    let has_importance = ty.needs_importance() || between(random, 0, 1) == 0;
    let importance = has_importance.then(|| weights::importance(random, columns, tame));
    let levels = (0..).zip(levels).filter(|(turn, _)| *turn == 0 || *turn == round % TURNS).map(|(_, &level)| level);
    Round { ggml, levels: levels.collect(), ty, columns, importance }.judge(&values)
}

impl Round<'_> {
    /// Rows that are not all alike are judged one by one.
    fn judge(&self, values: &[f32]) -> Result<Tally> {
        let (ty, count) = (self.ty, values.len() as u64);
        let mut theirs = vec![0; ty.row_bytes(values.len())];
        let finished = self.ggml.quantize_chunk(ty, values, self.columns, self.importance.as_deref(), &mut theirs);
        let ours = self.ours(values)?;
        if finished && ours.as_ref() == Some(&theirs) {
            return Ok(Tally { equal: count, ..Tally::default() });
        }
        if values.len() > self.columns {
            let tally = values.chunks(self.columns).map(|row| self.judge(row)).fold_ok(Tally::default(), Tally::add)?;
            ensure!(tally.equal < count, "the rows are alike by themselves, but not together");
            return Ok(tally);
        }

        let greatest = values.iter().fold(0.0, |greatest, value| value.abs().max(greatest));
        let is_within = |blocks: &[u8], limit: f32| {
            let near = |(decoded, value): (&f32, &f32)| (decoded - value).abs() <= limit;
            dequantize_to_vec::<f32>(ty, blocks).is_ok_and(|decoded| decoded.iter().zip(values).all(near))
        };
        // ggml makes zeros of some blocks that no f16 scale could reach.
        let is_too_large =
            || if finished { !is_within(&theirs, f32::MAX) || greatest > 2e9 } else { greatest > 32768.0 };
        let complaint = match &ours {
            Some(ours) if !finished && is_within(ours, 1.5 * greatest + 1e-5) => {
                return Ok(Tally { rescued: count, ..Tally::default() });
            }
            None if is_too_large() => return Ok(Tally { refused: count, ..Tally::default() }),
            None => "we refuse the row",
            Some(_) if finished => "the bytes differ",
            Some(_) => "ggml aborts, and our blocks are not near the values",
        };
        let [ours, theirs] = [&ours.unwrap_or_default(), &theirs].map(hex::encode);
        bail!(
            "{complaint}\n  ours = {ours}\n  ggml = {theirs}\n  values = {values:?}\n  importance = {:?}",
            self.importance
        )
    }

    /// The bytes that every level gives, unless they all find a scale too large.
    fn ours(&self, values: &[f32]) -> Result<Option<Vec<u8>>> {
        let at_level = |level: &SimdLevel| {
            let mut blocks = vec![0xA5; self.ty.row_bytes(values.len())];
            match level.quantize(self.ty, values, self.columns, self.importance.as_deref(), &mut blocks) {
                Err(error) if matches!(error.cause(), Cause::ScaleOverflow { .. }) => Ok(None),
                result => result.map(|()| Some(blocks)),
            }
        };
        let mut answers: Vec<_> = self.levels.iter().map(at_level).try_collect()?;
        let names = || self.levels.iter().map(|level| level.name()).join(" and ");
        ensure!(answers.iter().all_equal(), "{} give different bytes", names());
        Ok(answers.swap_remove(0))
    }
}

impl Tally {
    fn add(self, other: Self) -> Self {
        Self {
            equal: self.equal + other.equal,
            rescued: self.rescued + other.rescued,
            refused: self.refused + other.refused,
        }
    }
}
