//! Experiments on one field, or on a scale and its min together.

use std::collections::BTreeMap;

use gguf_exact::{Field, Kind, Reading, TensorType, Term};
use itertools::Itertools;

use super::Explanation;
use super::blocks::{permutation, sources};
use super::evidence::{Evidence, Spot};
use super::mistakes::{Mistake, bits, mistakes};
use crate::Cause;
use crate::compare::Arithmetic;
use crate::words::{listed, some_of};

/// More changed entries of a wide codebook than this could stand for almost any fault.
const FEW_ENTRIES: usize = 8;
/// Fields wider than this are not searched value by value.
const WIDEST_SEARCHED: usize = 12;

type Fields = Vec<&'static Field>;

/// Each field alone, and then those that one piece of code tends to read together.
fn suspects(ty: TensorType) -> [Vec<Fields>; 2] {
    let fields =
        ty.expression().terms().into_iter().filter_map(Term::field).unique_by(|field| field.name).collect_vec();
    let alike = |(one, other): &(&Field, &Field)| {
        matches!((one.kind, other.kind), (Kind::Scale(_), Kind::Min(_)) | (Kind::SubScale, Kind::SubMin))
            && (one.count, one.bits()) == (other.count, other.bits())
    };
    let pairs = fields.iter().copied().cartesian_product(fields.iter().copied()).filter(alike);
    [fields.iter().map(|&field| vec![field]).collect(), pairs.map(|(one, other)| vec![one, other]).collect()]
}

/// What `test` finds for the one suspect that it finds anything for. Several would leave the cause open.
fn sole(evidence: &Evidence, test: impl Fn(&Fields) -> Option<(Cause, String)>) -> Option<Explanation> {
    let found = |suspects: &Vec<Fields>| suspects.iter().filter_map(|it| Some((it.clone(), test(it)?))).collect_vec();
    let found = suspects(evidence.ty).iter().map(found).find(|found| !found.is_empty())?;
    let (fields, (cause, how)) = found.into_iter().exactly_one().ok()?;
    let names = listed(fields.iter().map(|field| format!("`{}`", field.name)), "and");
    let how = format!("{names} {} {how}", if fields.len() == 1 { "is" } else { "are" });
    Some((cause, fields.iter().filter(|_| cause == Cause::Field).map(|field| field.name).collect(), how))
}

pub fn known_mistake(evidence: &Evidence) -> Option<Explanation> {
    sole(evidence, |fields| {
        let explains = |(_, mistake): &(String, Mistake)| {
            let guess = |spot: &Spot| spot.with(fields, |term, field| mistake(term, field, spot));
            evidence.explains(|spot| Some(guess(spot)).filter(|lane| !lane.expected.is_nan()))
        };
        mistakes(evidence, fields[0]).into_iter().find(explains).map(|(how, _)| (Cause::Field, how))
    })
}

/// Each item is taken from the same other one in every block.
pub fn other_item(evidence: &Evidence) -> Option<Explanation> {
    let ty = evidence.ty;
    sole(evidence, |fields| {
        let place = |spot: &Spot| ty.feeds(fields[0], spot.lane()).then(|| spot.item(fields[0]));
        let guess = |spot: &Spot, item| {
            spot.with(fields, |term, field| term.value_of(field.get(spot.block(), item), spot.lane()))
        };
        let sources = sources(evidence, fields[0].count, place, guess)?;
        let is_order = matches!(fields[0].kind, Kind::Code) && sources.iter().all_unique();
        let how = match is_order {
            true => format!("in another order: lanes 0, 1, 2 and on get the codes of {}", permutation(&sources)),
            false => {
                let moved = sources.iter().enumerate().filter(|(own, source)| own != *source);
                format!(
                    "taken from other items: {}",
                    some_of(moved.map(|(own, source)| format!("{own} from {source}")), 4)
                )
            }
        };
        Some((if is_order { Cause::LaneOrder } else { Cause::Field }, how))
    })
}

pub fn codebook(evidence: &Evidence) -> Option<Explanation> {
    let (field, table) = evidence.ty.expression().terms().into_iter().find_map(|term| match term.reading() {
        Reading::Codebook(table) => Some((term.field()?, table)),
        _ => None,
    })?;
    let key = |spot: &Spot| (bits(field, spot) as usize, spot.lane() % table.width);
    let mut changed = BTreeMap::new();
    for (key, spots) in evidence.wrong().into_group_map_by(|spot| key(spot)) {
        // The value is linear in the entry. The spot with the least rounding gives the entry most nearly.
        let solve = |spot: &&Spot| {
            let [zero, one] = [0.0, 1.0].map(|number| spot.with(&[field], |_, _| number));
            let slope = one.expected - zero.expected;
            let error = spot.right().bound(evidence.arithmetic) / slope.abs();
            (slope != 0.0).then(|| ((spot.actual() - zero.expected) / slope, error))
        };
        let (number, _) = spots.iter().filter_map(solve).min_by(|one, other| one.1.total_cmp(&other.1))?;
        let fits = |&number: &f64| {
            evidence.explains_among(spots.iter().copied(), |spot| Some(spot.with(&[field], |_, _| number)))
        };
        changed.insert(key, [number.round() + 0.0, f64::from(number as f32)].into_iter().find(fits)?);
    }
    let entries = changed.keys().map(|&(entry, _)| entry).dedup().collect_vec();
    let is_telling = entries.len() <= FEW_ENTRIES || table.width == 1 || changed.values().all(|&number| number == 0.0);
    let number = |key: (usize, usize)| changed.get(&key).copied().unwrap_or(table.get(key.0, key.1));
    let explains = || evidence.explains(|spot| Some(spot.with(&[field], |_, _| number(key(spot)))));
    let show = |&entry: &usize| {
        let [given, right] = [&number as &dyn Fn(_) -> f64, &|(entry, position)| table.get(entry, position)]
            .map(|number| (0..table.width).map(|position| number((entry, position)) as f32).join(" "));
        format!("{}[{entry}] is {given}, not {right}", table.name)
    };
    // What happens to all values alike may as well happen to the scale.
    let spares_some = evidence.spots.iter().any(|spot| !spot.is_wrong && spot.actual() != 0.0);
    let is_general = !spares_some && (evidence.is_blank() || evidence.common_ratio().is_some());
    (is_telling && !is_general && explains())
        .then(|| (Cause::Codebook, Vec::new(), some_of(entries.iter().map(show), 3)))
}

/// Every wrong item gives what some other value of the field would.
pub fn any_misreading(evidence: &Evidence) -> Option<Explanation> {
    // Under coarse rounding, some code comes near almost any value.
    let is_sharp = evidence.arithmetic == Arithmetic::F32
        || evidence.wrong().any(|spot| spot.right().bound(evidence.arithmetic) == 0.0);
    if !is_sharp || evidence.is_blank() || evidence.common_ratio().is_some() {
        return None;
    }
    // The scale's sign would give that as well as a sub-scale's.
    let is_negated = evidence.wrong().all(|spot| spot.right().allows(-spot.actual(), evidence.arithmetic));
    sole(evidence, |fields| {
        let is_open = is_negated && matches!(fields[0].kind, Kind::SubScale);
        let width: usize = fields.iter().map(|field| field.bits()).sum();
        if is_open || width > WIDEST_SEARCHED || fields[0].kind.float().is_some() {
            return None;
        }
        let guess = |spot: &Spot, bits: u64| {
            let own = |field: &Field| if field.name == fields[0].name { bits } else { bits >> fields[0].bits() };
            Some(spot.with(fields, |term, field| term.value_of(own(field), spot.lane())))
        };
        let items = evidence.spots.iter().into_group_map_by(|spot| (spot.block_id(), spot.item(fields[0])));
        let wrong = evidence.wrong().map(|spot| (spot.block_id(), spot.item(fields[0]))).unique().collect_vec();
        let is_misread = |item| {
            (0..1 << width).any(|bits| evidence.explains_among(items[item].iter().copied(), |spot| guess(spot, bits)))
        };
        // An even spread over all tensors, of as many items as can be searched in a moment.
        wrong.iter().step_by(1 + (wrong.len() << width >> 19)).all(is_misread).then(|| (Cause::Field, "misread".into()))
    })
}
