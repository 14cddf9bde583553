//! Timing the types that ggml does not have, beside the decoders of their own references.

use anyhow::{Result, ensure};
use gguf_exact::TensorType;
use ggufcheck_corpus::Random;
use ggufcheck_corpus::values::ordinary_blocks;
use ggufcheck_reference::PinnedWorker;

use super::contenders::{self, Build};
use super::timing::{race, seconds};
use crate::docs::table;
use crate::probe::Probe;

const COLUMNS: usize = 4096;
const ROWS: usize = 16;

pub fn run(types: &[TensorType]) -> Result<String> {
    let ours = contenders::ours(Build::native())?;
    let mut rows = Vec::new();
    for (ty, worker) in types.iter().filter_map(|&ty| Some((ty, ty.fork()?))) {
        let worker = PinnedWorker::new(worker);
        let library = if worker.obstacle().is_none() { worker.probe(&["-march=native"])? } else { None };
        let theirs = library.map(|path| Probe::load(&path)).transpose()?;
        let (ours, theirs) = time(ty, [Some(&ours), theirs.as_ref()])?;
        let [speed, ratio] = theirs.map_or(["not timed".into(), String::new()], |theirs| {
            [format!("{theirs:.2}"), format!("{:.1}x", ours / theirs)]
        });
        rows.push(vec![ty.to_string(), worker.to_string(), format!("{ours:.2}"), speed, ratio]);
    }
    Ok(table(["Type", "Reference", "Ours", "The reference's", "Ratio"], rows))
}

/// Billions of values a second, a row to a call.
fn time(ty: TensorType, contenders: [Option<&Probe>; 2]) -> Result<(f64, Option<f64>)> {
    let blocks = ordinary_blocks(ty, ROWS * COLUMNS / ty.block_len(), &mut Random::named("bench"));
    let (rows, mut outputs) = (ty.to_rows(&blocks, COLUMNS), [0; 2].map(|_| vec![0.0; ROWS * COLUMNS]));
    let mut decodes = true;
    let times = race(2, |index| {
        let probe = contenders[index]?;
        Some(seconds(32, || {
            for (row, out) in rows.chunks(ty.row_bytes(COLUMNS)).zip(outputs[index].chunks_mut(COLUMNS)) {
                decodes &= probe.decode(ty, row, out);
            }
        }))
    });
    ensure!(decodes && (times[1].is_none() || outputs[0] == outputs[1]), "the reference and we differ on {ty}");
    let speed = |seconds: f64| (ROWS * COLUMNS) as f64 / seconds / 1e9;
    Ok((speed(times[0].expect("we take part")), times[1].map(speed)))
}
