//! Somebody's decoder, simulated from a format's formula.

use gguf_exact::{Expr, Term, dequantize_rows_to_vec};
use ggufcheck_conformance::compare::Arithmetic;
use ggufcheck_conformance::{Dequantizer, Report, Suite, TensorType};

pub const ARITHMETICS: [Arithmetic; 3] = [Arithmetic::F32, Arithmetic::F16, Arithmetic::Bf16];

/// Which way a port goes through the formula.
#[derive(Clone, Copy, Debug)]
pub enum Order {
    AsWritten,
    /// Multiplied out, with each product and then the sum taken from the right.
    Expanded,
}

#[derive(Clone, Copy, Debug)]
pub struct Port(pub Arithmetic, pub Order);

impl Port {
    pub fn decode(self, ty: TensorType, blocks: &[u8]) -> Vec<f32> {
        match self {
            Self(Arithmetic::F32, Order::AsWritten) => dequantize_rows_to_vec(ty, blocks, ty.block_len()).unwrap(),
            _ => self.decode_with(ty, blocks, |term, block, lane| term.value(block, lane)),
        }
    }

    pub fn decode_with(self, ty: TensorType, blocks: &[u8], read: impl Fn(&Term, &[u8], usize) -> f64) -> Vec<f32> {
        let (round, products) = (|number| self.0.round(number), products(ty.expression()));
        let value = |block, lane| {
            let term = |term: &Term| round(read(term, block, lane));
            let product = |(sign, terms): &(f64, Vec<&Expr>)| {
                terms.iter().rev().fold(*sign, |all, it| round(all * it.evaluate(&term, &round)))
            };
            match self.1 {
                Order::AsWritten => ty.expression().evaluate(&term, &round) as f32,
                Order::Expanded => {
                    products.iter().rev().map(product).reduce(|sum, next| round(sum + next)).unwrap() as f32
                }
            }
        };
        blocks
            .chunks(ty.standalone_bytes())
            .flat_map(|block| (0..ty.block_len()).map(move |lane| (block, lane)))
            .map(|(block, lane)| value(block, lane))
            .collect()
    }
}

fn products(formula: &Expr) -> Vec<(f64, Vec<&Expr>)> {
    match formula {
        Expr::Leaf(_) => vec![(1.0, vec![formula])],
        _ if ggufcheck_corpus::rounding::is_sub_scale(formula) => vec![(1.0, vec![formula])],
        Expr::Add(left, right) => [products(left), products(right)].concat(),
        Expr::Sub(left, right) => {
            products(left).into_iter().chain(products(right).into_iter().map(|(sign, it)| (-sign, it))).collect()
        }
        Expr::Mul(left, right) => {
            let (left, right) = (products(left), products(right));
            left.iter()
                .flat_map(|(a, one)| right.iter().map(move |(b, other)| (a * b, [&one[..], other].concat())))
                .collect()
        }
    }
}

/// Runs a function on these types' cases in these folders.
pub fn run(
    types: &[TensorType],
    folders: &[&str],
    decode: impl Fn(TensorType, &[u8]) -> Vec<f32> + Send + Sync + 'static,
) -> Report {
    let suite =
        Suite::of(Dequantizer::new("port", move |ty, blocks| Some(decode(ty, blocks)))).require(types.iter().copied());
    crate::run(suite.with_cases(|case| case.ty.is_some_and(|ty| types.contains(&ty))), folders).unwrap()
}
