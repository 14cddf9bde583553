//! NaN and infinite scales and values.

use std::ops::Range;

use gguf_exact::{Field, TensorType};

use super::screen::Screen;
use super::unit;
use crate::source::{Source, Stage, stages};
use crate::{Problem, Severity, plural};

/// Bad blocks of a tensor whose places are given.
const LISTED: usize = 4;

/// The blocks that decode to a NaN or an infinity.
#[derive(Default)]
pub struct NonFinite {
    count: u64,
    first: Vec<u64>,
}

impl NonFinite {
    pub fn find(source: &Source, screen: &Screen, values: Range<u64>) -> Self {
        let mut found = Self::default();
        if screen.passes(&source.blocks(values.clone())) {
            return found;
        }
        let stage = &mut Stage::default();
        for values in stages(values) {
            let first = source.block_of(values.start);
            if source.ty.decodes_to_f32() {
                let stored = source.blocks(values.clone());
                let is_valid = stored.chunks(source.ty.standalone_bytes()).map(|block| !is_reserved(source.ty, block));
                let blocks = source.floats(values, stage).chunks(source.ty.block_len()).zip(is_valid);
                found.note(
                    first,
                    blocks.map(|(block, is_valid)| block.iter().fold(is_valid, |all, x| all & x.is_finite())),
                );
            } else {
                found.note(first, source.exact(values).iter().map(|x| x.nearest.is_finite()));
            }
        }
        found
    }

    fn note(&mut self, first: u64, is_finite: impl Iterator<Item = bool>) {
        for (block, _) in (first..).zip(is_finite).filter(|(_, is_finite)| !is_finite) {
            self.count += 1;
            if self.first.len() < LISTED {
                self.first.push(block);
            }
        }
    }

    pub fn merge(mut self, later: Self) -> Self {
        self.first.extend(later.first);
        self.first.truncate(LISTED);
        Self { count: self.count + later.count, ..self }
    }

    pub fn problem(&self, source: &Source) -> Option<Problem> {
        let (&block, others) = self.first.split_first()?;
        let (kind, offset, mut what) = diagnose(source, block);
        if !others.is_empty() {
            let place = |&block: &u64| format!("{block} at byte {}", diagnose(source, block).1);
            let places = others.iter().map(place).collect::<Vec<_>>().join(", ");
            let more = if self.count > LISTED as u64 { ", ..." } else { "" };
            let count = plural(self.count - 1, &format!("more {}", unit(source)));
            what += &format!("; NaN or infinity also in {count}: {places}{more}");
        }
        Some(Problem { count: self.count, ..Problem::in_data(Severity::Error, kind, source, offset, &what) })
    }
}

/// ggml decodes MXFP4's exponent 255 as a number, but it stands for NaN, and ggml's own check of tensors refuses it.
fn is_reserved(ty: TensorType, block: &[u8]) -> bool {
    ty == TensorType::MXFP4 && block[0] == u8::MAX
}

/// The kind of a bad block's fault, the byte where it is, and words for it.
fn diagnose(source: &Source, index: u64) -> (&'static str, u64, String) {
    let block = source.block(index);
    let floats = source.ty.fields().iter().filter_map(|field| Some((field, field.kind.float()?)));
    let size = |field: &Field, item, value: fn(u64) -> f64| value(field.get(&block, item)).abs();
    let (field, item, size) = floats
        .flat_map(|(field, float)| (0..field.count).map(move |item| (field, item, size(field, item, float.value))))
        .reduce(|worst, next| if next.2.total_cmp(&worst.2).is_gt() { next } else { worst })
        .expect("only floats make a block that is not finite");
    let offset = source.place_of(index, field.positions(item).min().unwrap_or(0) as u64 / 8);
    let shown = field.show(&block, item);
    if source.ty.block_len() == 1 {
        return ("non-finite-value", offset, format!("it is {shown}"));
    }
    if is_reserved(source.ty, &block) {
        return (
            "non-finite-scale",
            offset,
            format!("the {} `{}` is 0xff, which stands for NaN", field.kind, field.name),
        );
    }
    let what = format!("the {} `{}` is {shown}", field.kind, field.name);
    if size.is_finite() {
        ("non-finite-value", offset, format!("{what}, so large that values are infinite"))
    } else {
        ("non-finite-scale", offset, what)
    }
}
