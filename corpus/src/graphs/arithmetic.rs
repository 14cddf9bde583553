//! add, sub and mul: broadcasting, operands with gaps, and rounding.

use gguf_exact::TensorType;

use super::graph;
use crate::Case;
use crate::values::{slug, specials};

const ALL_THREE: &str =
    "sum = add a b; difference = sub a b; product = mul a b; expand sum; expand difference; expand product";

pub fn cases() -> Vec<Case> {
    let broadcast = |name, why, ne| graph(name, why).floats("a", &[4, 6, 2, 2]).floats("b", ne).steps(ALL_THREE);
    let mut cases = vec![
        broadcast("broadcast-none", "Operands of one shape.", &[4, 6, 2, 2]),
        broadcast("broadcast-scalar", "One value meets all.", &[1]),
        broadcast("broadcast-row", "A vector runs along the first dimension, as a bias does.", &[4]),
        broadcast("broadcast-column", "One value for each row.", &[1, 6]),
        broadcast("broadcast-middle", "Lengths of 1 between full ones.", &[4, 1, 2, 1]),
        broadcast("broadcast-last", "One value for each index of the last dimension.", &[1, 1, 1, 2]),
        broadcast("broadcast-tiles", "Any divisor is tiled, not stretched; numpy refuses it.", &[2, 3, 1, 2]),
        graph("broadcast-empty", "Anything can be repeated no times, and empty operands need not divide.")
            .floats("a", &[4, 0])
            .floats("b", &[2, 3])
            .floats("c", &[3, 0])
            .steps("sum = add a b; y = mul sum c"),
        graph("strided-first", "The first operand has gaps between its rows, and the result has none.")
            .floats("wide", &[7, 6])
            .floats("b", &[4])
            .steps(&format!("a = view wide 4 3 56 8; {ALL_THREE}")),
        graph("strided-second", "The second operand is transposed, and tiled along its rows.")
            .floats("a", &[6, 4])
            .floats("columns", &[2, 3])
            .steps(&format!("b = transpose columns; {ALL_THREE}")),
        graph("strided-both", "Both operands are permuted, each in its own way.")
            .floats("first", &[2, 3, 4, 5])
            .floats("second", &[5, 3, 2, 4])
            .steps(&format!("a = permute first 0 3 1 2; b = permute second 2 3 0 1; {ALL_THREE}")),
    ];
    let [single, half, brain] = [TensorType::F32, TensorType::F16, TensorType::BF16];
    for (first, second) in [(single, single), (half, half), (half, single), (brain, brain), (brain, single)] {
        let types = format!("{}-{}", slug(first), slug(second));
        let why = format!("{first} with {second} is computed in f32, and rounded to nearest even as {first}.");
        let rounding = graph(&format!("rounding-{types}"), &why);
        cases.push(rounding.input("a", first, &[67, 3]).input("b", second, &[67]).steps(ALL_THREE));

        let ((row, width), (column, height)) = (edges(first), edges(second));
        let why = format!("Each zero, subnormal, extreme, infinity and NaN of {first} with each of {second}.");
        let pairs = graph(&format!("edges-{types}"), &why)
            .blocks("a", first, &[width, height], &row.repeat(height as usize))
            .blocks("b", second, &[1, height], &column);
        cases.push(pairs.steps(ALL_THREE));
    }
    cases
}

/// The edges of a plain float type, and their count.
fn edges(ty: TensorType) -> (Vec<u8>, u64) {
    let float = ty.fields()[0].kind.float().expect("the type is a float");
    let edges: Vec<_> = specials(float).into_values().flatten().collect();
    (edges.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(ty.block_bytes())).collect(), edges.len() as u64)
}
