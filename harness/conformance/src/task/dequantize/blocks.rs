//! Experiments on whole blocks: read elsewhere, as another size or type, in another order, or not at all.

use std::cmp::Reverse;

use gguf_exact::{Field, FloatClass, TensorType};
use itertools::Itertools;

use super::Explanation;
use super::evidence::{Evidence, Spot};
use crate::Cause;
use crate::compare::{Lane, Sample};
use crate::words::{distance, listed};

/// Each tensor may be off by a distance of its own, as when sizes are added up without their padding.
pub fn shifted_data(evidence: &Evidence) -> Option<Explanation> {
    let tensors = evidence.spots.iter().into_group_map_by(|spot| spot.block_id().0).into_values();
    let variety = |spots: &Vec<&Spot>| spots.iter().map(|spot| spot.actual().to_bits()).unique().count();
    let mut shifts = Vec::<isize>::new();
    // Tensors of few different values fit many a shift, and so only have to fit one that a richer one found.
    for spots in
        tensors.filter(|spots| spots[0].is_wrong).sorted_by_cached_key(|it| Reverse((variety(it), &it[0].sample.bytes)))
    {
        let agrees = |shift: isize, spot: &Spot| match spot.shifted(shift) {
            Some(block) => evidence.agrees(spot, Some(Lane::of(spot.ty, block, spot.lane()))),
            // Only the block at one end may reach past what the subject could see.
            None => (shift.unsigned_abs() >= spot.ty.standalone_bytes()).then_some(false),
        };
        let is_consistent = |&shift: &isize| spots.iter().all(|spot| agrees(shift, spot) != Some(false));
        let is_shown = |&shift: &isize| {
            let wrong = spots.iter().filter(|spot| spot.is_wrong);
            4 * wrong.clone().filter(|spot| spot.actual() != 0.0 && agrees(shift, spot).is_some()).count()
                >= wrong.count()
        };
        if !shifts.iter().any(is_consistent) {
            let mut nearest_first = (1..=Sample::REACH as isize).flat_map(|distance| [-distance, distance]);
            shifts.push(nearest_first.find(|shift| is_consistent(shift) && is_shown(shift))?);
        }
    }
    let how = format!("the data is read {}", listed(shifts.iter().copied().take(3).map(distance), "or"));
    Some((Cause::ShiftedData, Vec::new(), how))
}

/// A guess that the tensor is blocks of `ty`, this many bytes apart.
fn strided(spot: &Spot, ty: TensorType, stride: usize) -> Option<Lane> {
    let block =
        spot.bytes_at((spot.index / ty.block_len() * stride) as isize, ty).filter(|_| spot.sample.first == 0)?;
    Some(Lane::of(ty, block, spot.index % ty.block_len()))
}

pub fn other_type(evidence: &Evidence) -> Option<Explanation> {
    let mut others = TensorType::ALL.iter().filter(|&&ty| ty != evidence.ty && !evidence.is_blank());
    let other = others.find(|&&ty| evidence.explains(|spot| strided(spot, ty, ty.standalone_bytes())))?;
    Some((Cause::TypeId, Vec::new(), format!("the blocks are decoded as {other}, which is id {}", other.id())))
}

pub fn other_block_size(evidence: &Evidence) -> Option<Explanation> {
    let (ty, size) = (evidence.ty, evidence.ty.standalone_bytes());
    let mut others = (1..=2 * size + 8).filter(|&other| other != size && !evidence.is_blank());
    let other = others.find(|&other| evidence.explains(|spot| strided(spot, ty, other)))?;
    Some((Cause::BlockSize, Vec::new(), format!("blocks are taken to have {other} bytes, not {size}")))
}

pub fn lane_order(evidence: &Evidence) -> Option<Explanation> {
    let ty = evidence.ty;
    let sources =
        sources(evidence, ty.block_len(), |spot| Some(spot.lane()), |spot, lane| Lane::of(ty, spot.block(), lane))?;
    let how =
        format!("the lanes are in another order: lanes 0, 1, 2 and on hold the values of {}", permutation(&sources));
    sources.iter().all_unique().then_some((Cause::LaneOrder, Vec::new(), how))
}

/// For each of `count` places, the one that it takes its content from in every block.
pub fn sources(
    evidence: &Evidence,
    count: usize,
    place: impl Fn(&Spot) -> Option<usize>,
    guess: impl Fn(&Spot, usize) -> Lane,
) -> Option<Vec<usize>> {
    let by_place = evidence.spots.iter().into_group_map_by(|spot| place(spot));
    if by_place.get(&None).is_some_and(|spots| spots[0].is_wrong) {
        return None;
    }
    let source = |own: usize| {
        let spots = by_place.get(&Some(own)).map_or(&[][..], Vec::as_slice);
        let fits = |&source: &usize| evidence.explains_among(spots.iter().copied(), |spot| Some(guess(spot, source)));
        if spots.first().is_some_and(|spot| spot.is_wrong) { (0..count).find(fits) } else { Some(own) }
    };
    (0..count).map(source).collect()
}

/// A permutation as far as it goes before it repeats.
pub fn permutation(sources: &[usize]) -> String {
    let repeats = |period: &usize| (0..sources.len()).all(|at| sources[at] == sources[at % period] + at - at % period);
    let period = (2..sources.len()).filter(|period| sources.len().is_multiple_of(*period)).find(repeats);
    let again = period.map(|period| format!(", and likewise in every {period}")).unwrap_or_default();
    format!("{}{again}", sources[..period.unwrap_or(sources.len())].iter().format(" "))
}

/// Every wrong block is blank or a copy of another, and its scales give no reason for that.
pub fn unwritten(evidence: &Evidence) -> Option<Explanation> {
    let (ty, size) = (evidence.ty, evidence.ty.standalone_bytes() as isize);
    let blocks = evidence.spots.iter().into_group_map_by(|spot| spot.block_id());
    let (mut blank, mut copies, mut is_plain) = (0, 0, false);
    for spots in blocks.values().filter(|spots| spots[0].is_wrong) {
        let first = spots[0];
        let last = (first.sample.actual.len() / ty.block_len()).saturating_sub(1) as isize;
        let is_copy_of = |index: isize| {
            let guess = |spot: &Spot| Some(Lane::of(ty, spot.bytes_at(index * size, ty)?, spot.lane()));
            spots.iter().all(|spot| evidence.agrees(spot, guess(spot)).unwrap_or(index >= 0))
        };
        // The block that was copied may lie outside a sample that is only a part of its tensor.
        let is_cut = first.sample.first > 0 || first.sample.actual.len() == Sample::VALUES;
        if spots.iter().all(|spot| spot.actual() == 0.0) || spots.iter().all(|spot| spot.actual().is_nan()) {
            blank += 1;
        } else if [0, first.block_index() as isize - 1, last].into_iter().any(is_copy_of) {
            copies += 1;
        } else if is_cut {
            continue;
        } else {
            return None;
        }
        let class = |field: &Field| Some(field.kind.float()?.class(field.get(first.block(), first.item(field))));
        is_plain |= ty.fields().iter().filter_map(class).all(|class| class == FloatClass::Positive);
    }
    let writes_some = copies > 0 || evidence.spots.iter().any(|spot| !spot.is_wrong && spot.actual() != 0.0);
    let is_most = 2 * (blank + copies) > blocks.values().filter(|spots| spots[0].is_wrong).count();
    let how = if blank > copies { "some blocks are left unwritten" } else { "some blocks repeat another's values" };
    let is_by_place = is_plain && (ty.block_len() > 1 || copies > 0 || !goes_by_size(evidence));
    (is_by_place && writes_some && is_most).then(|| (Cause::Incomplete, Vec::new(), how.into()))
}

/// Whether the wrong values of a plain type lie in one or two ranges, as when the smallest or the largest are lost.
fn goes_by_size(evidence: &Evidence) -> bool {
    let by_size = evidence.spots.iter().sorted_by_cached_key(|spot| spot.right().expected.abs().to_bits());
    by_size.map(|spot| spot.is_wrong).dedup().count() <= 4
}
