//! The ways in which ports misread a field.

use gguf_exact::{Field, FloatClass, Reading, TensorType, Term, bf16, f16};

use super::evidence::{Evidence, Spot};
use crate::words::{counted, distance};

/// What a term is taken for, from its field and the place. NaN stands for bytes that the subject could not see.
pub type Mistake = Box<dyn Fn(&Term, &Field, &Spot) -> f64>;

/// A mistake, and what to say that the field is.
type Named = (String, Mistake);

pub fn bits(field: &Field, spot: &Spot) -> u64 {
    field.get(spot.block(), spot.item(field))
}

pub fn mistakes(evidence: &Evidence, field: &Field) -> Vec<Named> {
    let ty = evidence.ty;
    let mut all = if field.kind.float().is_some() { of_floats(field.bits()) } else { of_integers(ty, field) };
    let without =
        |lost| of_bits(format!("read without its low {}", counted(lost, "bit")), move |bits| bits >> lost << lost);
    // A float that lost its exponent too is zero, as any blank output would be.
    all.extend((1..field.kind.float().map_or(field.bits(), |float| float.mantissa_bits + 1)).map(without));
    // With one value a block, another place is another block. And some place nearly always gives zeros or overflows.
    let telling = evidence.wrong().filter(|spot| spot.actual().is_normal()).count();
    if ty.block_len() == 1 || 2 * telling < evidence.wrong().count() {
        return all;
    }
    all.push(elsewhere("taken from the first block".into(), move |spot| {
        spot.bytes_at(0, ty).filter(|_| spot.sample.first == 0)
    }));
    let size = ty.standalone_bytes() as isize;
    for shift in (1..=size).flat_map(|distance| [-distance, distance]) {
        let how = match shift {
            _ if shift == -size => "taken from the block before".into(),
            _ if shift == size => "taken from the next block".into(),
            _ => format!("read {}", distance(shift)),
        };
        all.push(elsewhere(how, move |spot| spot.shifted(shift)));
    }
    all
}

fn of_floats(width: usize) -> Vec<Named> {
    let subnormal = |bits, field: &Field| field.kind.float().filter(|float| float.class(bits) == FloatClass::Subnormal);
    let mut all = vec![
        of_value("read without its sign", |value, _, _| value.abs()),
        of_value("used with the other sign", |value, _, _| -value),
        of_value("taken for zero when subnormal", move |value, bits, field| {
            subnormal(bits, field).map_or(value, |_| 0.0)
        }),
        of_value("taken for normal when subnormal", move |value, bits, field| {
            subnormal(bits, field)
                .map_or(value, |float| (value + (float.value)(1 << float.mantissa_bits).copysign(value)) / 2.0)
        }),
        of_bits("read in the other byte order", move |bits| bits.swap_bytes() >> (64 - width)),
    ];
    all.extend((width == 16).then(|| of_value("read as bf16", |_, bits, _| bf16::from_bits(bits as u16).into())));
    all.extend((width == 32).then(|| of_value("read as f16", |_, bits, _| f16::from_bits(bits as u16).into())));
    all
}

fn of_integers(ty: TensorType, field: &Field) -> Vec<Named> {
    let (width, mut all) = (field.bits(), Vec::new());
    let reads_it = |term: &&Term| term.field().is_some_and(|it| it.name == field.name);
    if let Some(Reading::Signed | Reading::Stored) =
        ty.expression().terms().into_iter().find(reads_it).map(Term::reading)
    {
        all.push(of_value("read as unsigned", |_, bits, _| bits as f64));
        all.push(of_value("read as signed", move |_, bits, _| {
            ((bits << (64 - width)).cast_signed() >> (64 - width)) as f64
        }));
        for step in (0..width as i32).map(|bit| 2f64.powi(bit)) {
            all.extend([step, -step].map(|step| of_value(format!("off by {step}"), move |value, _, _| value + step)));
            let wrap = move |value: f64, _, _: &Field| if value < step { value + 256.0 } else { value };
            all.push(of_value(format!("left unsigned when {step} is taken off"), wrap));
        }
    }
    all.push(of_bits("read with its bits inverted", |bits| !bits));
    all.push(of_bits("read with its top bit inverted", move |bits| bits ^ (1 << (width - 1))));
    let cut = |kept| of_bits(format!("cut to its low {}", counted(kept, "bit")), move |bits| bits & ((1 << kept) - 1));
    all.extend((1..width).map(cut));
    all
}

fn of_bits(how: impl Into<String>, change: impl Fn(u64) -> u64 + 'static) -> Named {
    (how.into(), Box::new(move |term, field, spot| term.value_of(change(bits(field, spot)), spot.lane())))
}

fn of_value(how: impl Into<String>, change: impl Fn(f64, u64, &Field) -> f64 + 'static) -> Named {
    (
        how.into(),
        Box::new(move |term, field, spot| change(term.value(spot.block(), spot.lane()), bits(field, spot), field)),
    )
}

fn elsewhere(how: String, block: impl for<'s> Fn(&Spot<'s>) -> Option<&'s [u8]> + 'static) -> Named {
    (how, Box::new(move |term, _, spot| block(spot).map_or(f64::NAN, |block| term.value(block, spot.lane()))))
}
