//! Which values of a block come out the same in any arithmetic.

use gguf_exact::{Expr, Term};

/// bf16 has the fewest digits of the arithmetics that ports use.
const LARGEST_ODD_PART: u64 = 255;
/// f16 has the least range. A power of two is spared at each end, for ports that scale a table otherwise.
const RANGE: std::ops::RangeInclusive<f64> = 1.0 / 8192.0..=16384.0;

/// Whether f32, f16 and bf16 all hold every intermediate of a formula, however it is reordered or multiplied out.
pub fn never_rounds(formula: &Expr, term: &impl Fn(&Term) -> f64) -> bool {
    let fits = |&number: &f64| number == 0.0 || (RANGE.contains(&number.abs()) && odd_part(number) <= LARGEST_ODD_PART);
    intermediates(formula, term).iter().all(fits)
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
    /// The sums of some of the products that the formula multiplies out to.
    sums: Vec<f64>,
    /// Those, and the products of only some factors.
    all: Vec<f64>,
}

fn forms(formula: &Expr, term: &impl Fn(&Term) -> f64) -> Forms {
    let crossed = |left: &[f64], right: &[f64], join: fn(f64, f64) -> f64| -> Vec<f64> {
        left.iter().flat_map(|&a| right.iter().map(move |&b| join(a, b))).collect()
    };
    match formula {
        Expr::Leaf(leaf) => Forms { sums: vec![term(leaf)], all: vec![term(leaf)] },
        Expr::Add(left, right) | Expr::Sub(left, right) => {
            let (left, mut right) = (forms(left, term), forms(right, term));
            if let Expr::Sub(..) = formula {
                right.sums.iter_mut().for_each(|sum| *sum = -*sum);
            }
            let both = crossed(&left.sums, &right.sums, |a, b| a + b);
            Forms { all: [&left.all[..], &right.all, &both].concat(), sums: [left.sums, right.sums, both].concat() }
        }
        Expr::Mul(left, right) => {
            let (left, right) = (forms(left, term), forms(right, term));
            let products = crossed(&left.all, &right.all, |a, b| a * b);
            Forms {
                sums: crossed(&left.sums, &right.sums, |a, b| a * b),
                all: [left.all, right.all, products].concat(),
            }
        }
    }
}
