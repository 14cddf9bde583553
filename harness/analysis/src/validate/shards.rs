//! A shard that was taken from another quant of the same model.

use gguf_exact::{Gguf, Model};
use itertools::Itertools;

use super::loader::in_layer;
use crate::text::type_name;
use crate::{Problem, Severity, Text};

/// The fewest tensors that make a shard odd: quants do give single tensors a type of their own.
const FEWEST: usize = 3;

/// The matrices of a shard's layers: each one's name within its layer, and its type.
fn roles(shard: &Gguf) -> impl Iterator<Item = (&[u8], u32)> {
    let matrices = shard.tensors().filter(|tensor| tensor.n_rows() > 1);
    matrices.filter_map(|tensor| Some((in_layer(tensor.name())?.1, tensor.type_id())))
}

/// The shard in which most matrices have a type that their like have in no other shard.
pub fn misfit(model: &Model) -> Option<Problem> {
    let all = || model.shards().iter().flat_map(roles);
    let (of_type, of_role) = model.shards().get(1).map(|_| (all().counts(), all().counts_by(|(role, _)| role)))?;
    let odd_one = |shard| {
        let (own_of_type, own_of_role) = (roles(shard).counts(), roles(shard).counts_by(|(role, _)| role));
        let shared: Vec<_> = roles(shard).filter(|(role, _)| of_role[role] > own_of_role[role]).collect();
        let odd: Vec<_> = shared.iter().copied().filter(|like| of_type[like] == own_of_type[like]).collect();
        (odd.len() >= FEWEST && 2 * odd.len() > shared.len()).then(|| (shard, odd[0], odd.len()))
    };
    // Of two shards either may be the odd one, and the first holds the keys.
    let (shard, (role, id), count) = model.shards().iter().rev().find_map(odd_one)?;
    let has_role = |tensor: &gguf_exact::Tensor| in_layer(tensor.name()).is_some_and(|found| found.1 == role);
    let own = shard.tensors().filter(has_role).find(|tensor| tensor.type_id() == id)?;
    let other = model.tensors().filter(has_role).find(|tensor| !std::ptr::eq(tensor.file(), shard))?;
    let (own_type, other_type, other) = (type_name(own), type_name(other), Text::new(other.name()));
    let what = format!(
        "it is {own_type}, but \"{other}\" is {other_type}. {count} tensors of this shard have types that their like \
         have in no other, so it may be from another quant"
    );
    Some(Problem { count: count as u64, ..Problem::in_tensor(Severity::Warning, "shard-types", own, what) })
}
