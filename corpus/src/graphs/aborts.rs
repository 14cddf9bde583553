//! Graphs that ggml aborts on, with one fault each.

use gguf_exact::TensorType;

use super::graph;
use crate::{Case, Tier};

pub fn cases() -> Vec<Case> {
    let aborts = |name: &str, why| graph(&format!("abort-{name}"), why);
    let matrix = |name, why| aborts(name, why).floats("a", &[4, 3]);
    let blocks = |name, why| aborts(name, why).input("a", TensorType::Q8_0, &[64, 3]);
    let lookup = |name, why, ne, ids| matrix(name, why).indices("ids", ne, ids).steps("y = get_rows a ids");
    let cases = [
        matrix("param-of-node", "Only an input can be a parameter.").steps("y = dup a; param y; expand y"),
        matrix("view-past-end", "The view ends one value after its source.").steps("y = view a 4 36"),
        matrix("view-of-view-past-end", "Only the sum of the offsets is too large.")
            .steps("v = view a 4 32; y = view v 4 4"),
        blocks("view-partial-block", "A view's row ends inside a block.").steps("y = view a 48 0"),
        matrix("reshape-count", "The new shape has fewer values.").steps("y = reshape a 5 2"),
        matrix("reshape-transposed", "A transposed matrix is not contiguous.")
            .steps("t = transpose a; y = reshape t 12"),
        matrix("reshape-gaps", "A view with gaps is not contiguous.").steps("v = view a 2 3 16 0; y = reshape v 6"),
        blocks("reshape-partial-block", "The new rows end inside a block.").steps("y = reshape a 48 4"),
        matrix("permute-axis-twice", "Two dimensions go to one place.").steps("y = permute a 0 1 1 3"),
        matrix("permute-axis-4", "There is no fifth dimension.").steps("y = permute a 0 1 2 4"),
        matrix("broadcast-remainder", "3 does not divide 4.").floats("b", &[3]).steps("y = add a b"),
        matrix("broadcast-first", "Only the second operand is repeated, unlike in numpy.")
            .floats("b", &[4])
            .steps("y = mul b a"),
        matrix("broadcast-nothing", "An empty operand cannot fill another.").floats("b", &[4, 0]).steps("y = sub a b"),
        matrix("first-transposed", "The first operand's rows must have no gaps, though the second's may.")
            .floats("b", &[3, 4])
            .steps("t = transpose a; y = add t b"),
        matrix("f32-with-f16", "F16 with F32 is computed, but not the reverse.")
            .input("b", TensorType::F16, &[4])
            .steps("y = add a b"),
        aborts("f16-with-bf16", "The two 16-bit floats do not mix.")
            .input("a", TensorType::F16, &[4])
            .input("b", TensorType::BF16, &[4])
            .steps("y = sub a b"),
        aborts("add-integers", "There is no integer arithmetic.").indices("a", &[2], &[1, 2]).steps("y = add a a"),
        blocks("mul-blocks", "Blocks must be decoded before they are multiplied.")
            .floats("b", &[64])
            .steps("y = mul a b"),
        lookup("row-past-end", "The index is the count of rows.", &[2], &[0, 3]),
        lookup("row-negative", "An index does not count from the end.", &[1], &[-1]),
        lookup("rows-batch", "Two rows of indices need two matrices.", &[1, 2], &[0, 1]),
        lookup("rows-4d-indices", "Indices have three dimensions at most.", &[1, 1, 1, 2], &[0, 1]),
        matrix("rows-i64-indices", "Indices are I32.")
            .blocks("ids", TensorType::I64, &[1], &[0; 8])
            .steps("y = get_rows a ids"),
        matrix("rows-of-transposed", "The table's rows must have no gaps.")
            .indices("ids", &[1], &[0])
            .steps("t = transpose a; y = get_rows t ids"),
    ];
    cases.map(|case| Case { tier: Tier::MustReject, ..case }).into()
}
