//! Which values of a block come out the same in any arithmetic.

use gguf_exact::{Expr, Kind, Term};

/// bf16 has the fewest digits of the arithmetics that ports use.
const LARGEST_ODD_PART: u64 = 255;
/// f16 has the least range. A power of two is spared at each end, for ports that scale a table otherwise.
const RANGE: std::ops::RangeInclusive<f64> = 1.0 / 8192.0..=16384.0;

/// Whether f32, f16 and bf16 all hold every intermediate of a formula, however it is reordered or multiplied out.
pub fn never_rounds(formula: &Expr, term: &impl Fn(&Term) -> f64) -> bool {
    let fits = |&number: &f64| number == 0.0 || (RANGE.contains(&number.abs()) && odd_part(number) <= LARGEST_ODD_PART);
    intermediates(formula, term).iter().all(fits)
}

/// Whether a part of a formula is made of sub-scales and constants alone. Ports work that out once for a sub-block, in
/// small integers, so it is never multiplied out.
pub fn is_sub_scale(formula: &Expr) -> bool {
    match formula {
        Expr::Leaf(term) => term.field().is_none_or(|field| matches!(field.kind, Kind::SubScale)),
        Expr::Add(left, right) | Expr::Sub(left, right) | Expr::Mul(left, right) => {
            is_sub_scale(left) && is_sub_scale(right)
        }
    }
}

/// Every number that some order of evaluation can meet.
pub fn intermediates(formula: &Expr, term: &impl Fn(&Term) -> f64) -> Vec<f64> {
    forms(formula, term).all
}

/// A finite number without its sign and its factors of two.
pub fn odd_part(number: f64) -> u64 {
    let digits = number.to_bits() << 12 >> 12 | 1 << 52;
    if number == 0.0 { 0 } else { digits >> digits.trailing_zeros() }
}

struct Forms {
    /// The products that the formula multiplies out to.
    products: Vec<f64>,
    /// The sums of any of those, and the products of only some factors.
    all: Vec<f64>,
}

fn forms(formula: &Expr, term: &impl Fn(&Term) -> f64) -> Forms {
    let crossed = |left: &[f64], right: &[f64]| -> Vec<f64> {
        left.iter().flat_map(|&a| right.iter().map(move |&b| a * b)).collect()
    };
    let (products, mut all) = match formula {
        _ if is_sub_scale(formula) => (vec![formula.evaluate(term, &|exact| exact)], Vec::new()),
        Expr::Leaf(leaf) => (vec![term(leaf)], Vec::new()),
        Expr::Add(left, right) | Expr::Sub(left, right) => {
            let (left, right, sign) =
                (forms(left, term), forms(right, term), if let Expr::Sub(..) = formula { -1.0 } else { 1.0 });
            ([left.products, crossed(&right.products, &[sign])].concat(), [left.all, right.all].concat())
        }
        Expr::Mul(left, right) => {
            let (left, right) = (forms(left, term), forms(right, term));
            (crossed(&left.products, &right.products), [crossed(&left.all, &right.all), left.all, right.all].concat())
        }
    };
    let sum = |chosen: usize| {
        products.iter().enumerate().filter(|(at, _)| chosen >> at & 1 == 1).map(|(_, it)| it).sum::<f64>()
    };
    all.extend((1..1 << products.len()).map(sum));
    Forms { products, all }
}
