//! Some of a subject's values, and whether a guess at what it does reproduces them.

use gguf_exact::{Field, TensorType, Term, dequantize_rows_to_vec};
use itertools::Itertools;

use crate::compare::{Arithmetic, Lane, Mismatch, Sample};

/// Of each tensor, blocks with about this many values that hold a wrong one are kept, and a quarter as many others.
const KEPT_VALUES: usize = 2048;
const KEPT_TENSORS: usize = 60;

pub struct Evidence<'a> {
    pub ty: TensorType,
    pub arithmetic: Arithmetic,
    /// The wrong ones come first, so that a wrong guess is soon over.
    pub spots: Vec<Spot<'a>>,
}

/// One value that the subject gave for a block such as real models hold.
#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub sample: &'a Sample,
    /// Its place in the sample.
    pub index: usize,
    pub ty: TensorType,
    pub is_wrong: bool,
}

impl<'a> Spot<'a> {
    pub fn actual(&self) -> f64 {
        self.sample.actual[self.index].into()
    }

    pub fn lane(&self) -> usize {
        self.index % self.ty.block_len()
    }

    /// Which of the sample's blocks it is in.
    pub fn block_index(&self) -> usize {
        self.index / self.ty.block_len()
    }

    pub fn block(&self) -> &'a [u8] {
        self.shifted(0).expect("a sample holds its own blocks")
    }

    /// A block's worth of the bytes this far from its own block, if the subject could see them.
    pub fn shifted(&self, by: isize) -> Option<&'a [u8]> {
        self.bytes_at((self.block_index() * self.ty.standalone_bytes()) as isize + by, self.ty)
    }

    /// A block of some type at this distance from the start of the sample.
    pub fn bytes_at(&self, offset: isize, ty: TensorType) -> Option<&'a [u8]> {
        self.sample.bytes.get(self.sample.start.checked_add_signed(offset)?..)?.get(..ty.standalone_bytes())
    }

    pub fn item(&self, field: &Field) -> usize {
        self.ty.item_of(field, self.lane())
    }

    pub fn right(&self) -> Lane {
        Lane::of(self.ty, self.block(), self.lane())
    }

    /// The lane, if the terms that read these fields had the values that `misread` gives.
    pub fn with(&self, fields: &[&Field], misread: impl Fn(&Term, &Field) -> f64) -> Lane {
        Lane::new(self.ty, &|term| match term.field().filter(|field| fields.iter().any(|it| it.name == field.name)) {
            Some(field) if self.ty.feeds(field, self.lane()) => misread(term, field),
            _ => term.value(self.block(), self.lane()),
        })
    }

    /// Tells blocks apart, among all samples.
    pub fn block_id(&self) -> (usize, usize) {
        (std::ptr::from_ref(self.sample).addr(), self.block_index())
    }
}

impl<'a> Evidence<'a> {
    pub fn gather(ty: TensorType, mismatches: &[&'a Mismatch]) -> Option<Self> {
        let samples = mismatches.iter().filter_map(|mismatch| mismatch.sample.as_ref()).take(KEPT_TENSORS);
        // Wrong values say nothing of rounding, but the digits that they have do.
        let fits =
            |it: &Arithmetic| samples.clone().flat_map(|sample| &sample.actual).all(|&value| it.holds(value.into()));
        let arithmetic = [Arithmetic::Bf16, Arithmetic::F16].into_iter().find(fits).unwrap_or_default();
        let mut evidence = Self { ty, arithmetic, spots: Vec::new() };
        for sample in samples {
            let (mut room, len) = ([KEPT_VALUES / 4, KEPT_VALUES], ty.block_len());
            let whole = sample.actual.len().div_ceil(len) * ty.standalone_bytes();
            let right: Vec<f32> = dequantize_rows_to_vec(ty, &sample.bytes[sample.start..][..whole], len).ok()?;
            for (block, (actual, right)) in sample.actual.chunks(len).zip(right.chunks(len)).enumerate() {
                if room[1] == 0 || (room[0] == 0 && actual == right) {
                    continue;
                }
                let spot = |index| {
                    let spot = Spot { sample, index, ty, is_wrong: false };
                    let lane = spot.right();
                    let counts = Lane::is_realistic(ty, spot.block(), spot.lane()) && !lane.may_overflow_f16();
                    counts.then(|| Spot { is_wrong: !lane.allows(spot.actual(), arithmetic), ..spot })
                };
                let spots = (block * len..block * len + actual.len()).filter_map(spot).collect_vec();
                let room = &mut room[usize::from(spots.iter().any(|spot| spot.is_wrong))];
                if *room > 0 {
                    *room = room.saturating_sub(spots.len());
                    evidence.spots.extend(spots);
                }
            }
        }
        evidence.spots.sort_by_key(|spot| !spot.is_wrong);
        evidence.spots.first().is_some_and(|spot| spot.is_wrong).then_some(evidence)
    }

    pub fn wrong(&self) -> impl Iterator<Item = &Spot<'a>> + Clone {
        self.spots.iter().take_while(|spot| spot.is_wrong)
    }

    /// Whether the subject's value is what a guess predicts. `None` if the prediction says nothing.
    pub fn agrees(&self, spot: &Spot, predicted: Option<Lane>) -> Option<bool> {
        let (predicted, actual) = (predicted?, spot.actual());
        let is_lost =
            !predicted.expected.is_finite() || (self.arithmetic != Arithmetic::F32 && predicted.may_overflow_f16());
        (actual.is_finite() || !is_lost).then(|| predicted.allows(actual, self.arithmetic))
    }

    /// Whether a guess contradicts none of some values, and reproduces a good part of the wrong ones.
    pub fn explains_among<'s>(
        &self,
        spots: impl IntoIterator<Item = &'s Spot<'s>>,
        guess: impl Fn(&Spot) -> Option<Lane>,
    ) -> bool {
        let (mut wrong, mut reproduced) = (0, 0);
        for spot in spots {
            match self.agrees(spot, guess(spot)) {
                Some(false) => return false,
                agrees => reproduced += usize::from(spot.is_wrong && agrees.is_some()),
            }
            wrong += usize::from(spot.is_wrong);
        }
        4 * reproduced >= wrong
    }

    /// The same for all the values.
    pub fn explains(&self, guess: impl Fn(&Spot) -> Option<Lane>) -> bool {
        self.explains_among(&self.spots, guess)
    }

    /// Whether every wrong value is zero, which many causes give alike.
    pub fn is_blank(&self) -> bool {
        self.wrong().all(|spot| spot.actual() == 0.0)
    }

    /// What all the values are, as a multiple of the right ones.
    pub fn common_ratio(&self) -> Option<f64> {
        let first = self.wrong().min_by_key(|spot| spot.right().bound(self.arithmetic) > 0.0)?;
        let ratio = first.actual() / first.right().expected;
        let fits = |spot: &Spot| spot.right().allows(spot.actual() / ratio, self.arithmetic);
        (ratio.is_normal() && self.wrong().nth(8).is_some() && self.spots.iter().all(fits)).then_some(ratio)
    }

    /// What the wrong values have in common, for when no cause is found.
    pub fn pattern(&self) -> String {
        match self.wrong().map(|spot| spot.actual().to_bits()).all_equal_value() {
            Ok(bits) if self.wrong().nth(1).is_some() => format!("; all of them are {}", f64::from_bits(bits)),
            _ => self
                .common_ratio()
                .map(|ratio| format!("; each is {} times the right one", ratio as f32))
                .unwrap_or_default(),
        }
    }
}
