//! Blocks with their right values, as plain vectors.

use std::collections::HashSet;

use anyhow::{Context, Result};
use gguf_exact::{Field, Kind, TensorType};

use crate::compare::Dtype;
use crate::dump::TensorDump;
use crate::judge::{Judge, our_values};
use crate::task::Vector;

/// Blocks are picked until each field has shown this many values that are nothing special.
const ORDINARY: usize = 3;

/// Every tensor of a case.
pub fn all(judge: &mut Judge) -> Result<Vec<Vector>> {
    let expected = judge.expected();
    let vector = |(index, (tensor, trial)): (usize, (&TensorDump, &String))| {
        let (ours, name) = (judge.our_tensor(index), trial.rsplit('/').next().unwrap_or_default().into());
        if expected.answering(index).next().is_none() {
            return Ok(Vector { name, tensor: tensor.clone(), parts: Vec::new() });
        }
        let values = judge.right(index, 0..Dtype::dumped_bytes(tensor), &|| our_values(ours?), &|| None)?;
        let values = values.with_context(|| format!("{trial}: no values have the recorded digest"))?;
        let blocks = ours.and_then(|it| {
            Some(it.ty().ok()?.to_rows(&it.blocks(0..it.n_values()).ok()?, it.row_len() as usize).to_vec())
        });
        Ok(Vector { name, tensor: tensor.clone(), parts: vec![("blocks", blocks), ("values", Some(values.into()))] })
    };
    expected.tensors().iter().zip(&expected.trials).enumerate().map(vector).collect()
}

/// Of a type's fullest case, the blocks that show something new, and then three that make a row.
pub fn few(judge: &mut Judge) -> Result<Vec<Vector>> {
    let Some(ty) = judge.case.ty.filter(|_| judge.case.is_small()) else { return Ok(Vec::new()) };
    let width = ty.block_len() * Dtype::of(Some(ty)).bytes;
    let (mut seen, mut blocks, mut values) = (HashSet::new(), Vec::new(), Vec::new());
    let mut vectors = all(judge)?;
    // Counting tensors show the most that is new in each block, if each block is a field's length on from the last.
    vectors.sort_by_key(|vector| !["ordinary", "every"].iter().any(|first| vector.name.starts_with(first)));
    for Vector { name, tensor, parts } in vectors.iter().filter(|vector| !["random", "pairs"].contains(&&*vector.name))
    {
        let [(_, Some(rows)), (_, Some(right))] = &parts[..] else { continue };
        let counted = name.strip_prefix("every.").and_then(|name| ty.fields().iter().find(|field| field.name == name));
        let standalone = ty.to_standalone(rows, tensor.ne[0] as usize);
        let each = standalone.chunks(ty.standalone_bytes()).zip(right.chunks(width));
        for (block, right) in each.step_by(counted.map_or(1, |field| field.count)) {
            let news =
                ty.fields().iter().flat_map(|field| features(ty, field, block)).filter(|it| seen.insert(*it)).count();
            if news > 0 || (name == "ordinary" && blocks.len() < ORDINARY * block.len()) {
                blocks.extend(block);
                values.extend(right);
            }
        }
    }
    let ne = vec![ty.block_len() as u64, (values.len() / width) as u64];
    let tensor = TensorDump { name: "picked".into(), ty: ty.name().into(), ne, ..TensorDump::default() };
    let picked =
        Vector { name: "picked".into(), tensor, parts: vec![("blocks", Some(blocks)), ("values", Some(values))] };
    let row = vectors.into_iter().find(|vector| {
        vector.tensor.ne.first() == Some(&(3 * ty.block_len() as u64))
            && vector.tensor.n_values() == vector.tensor.ne[0]
    });
    Ok([picked].into_iter().chain(row).collect())
}

/// What a block shows of a field: each value of a narrow one, each class of a float, each magnitude of an integer.
fn features(ty: TensorType, field: &'static Field, block: &[u8]) -> Vec<(&'static str, u64)> {
    let feature = |bits: u64| match field.kind.float() {
        _ if matches!(field.kind, Kind::Unused) => 0,
        _ if field.bits() <= ggufcheck_corpus::values::WIDEST_EXHAUSTED
            && (ty.block_len() == 1 || field.kind.float().is_none()) =>
        {
            bits
        }
        Some(float) => 2 * float.class(bits) as u64 + (bits >> (field.bits() - 1)),
        None => u64::from(bits.leading_zeros()) << 1 | bits & 1,
    };
    (0..field.count).map(|item| (field.name, feature(field.get(block, item)))).collect()
}
