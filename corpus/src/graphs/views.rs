//! Strides: views, reshapes, permutations, and copies of them.

use gguf_exact::TensorType;

use super::graph;
use crate::Case;

pub fn cases() -> Vec<Case> {
    // Its strides are 4, 20, 80 and 240.
    let of_floats = |name, why| graph(name, why).floats("a", &[5, 4, 3, 2]);
    // Its strides are 18, 54, 216 and 432.
    let of_blocks = |name, why| graph(name, why).input("a", TensorType::Q4_0, &[96, 4, 2]);
    vec![
        of_floats("view-1d", "An offset is in bytes, and a view may end where its source does.")
            .steps("v = view a 7 452; y = cont v"),
        of_floats("view-2d", "The unused strides of a view follow from its own row stride.")
            .steps("v = view a 3 4 40 24; y = cont v"),
        of_floats("view-3d", "The last stride of a view follows from the one before it.")
            .steps("v = view a 2 3 2 20 160 8; y = cont v"),
        of_floats("view-4d", "A corner that is cut in every dimension.")
            .steps("v = view a 3 2 2 2 20 80 240 104; y = dup v"),
        of_floats("view-of-view", "Offsets add up, and the bound is the first source, not the view.")
            .steps("outer = view a 4 2 20 40; inner = view outer 3 5 20 8; y = cont inner"),
        of_floats("view-overlapping", "Rows may overlap, and a stride may be 0.")
            .steps("v = view a 4 3 2 8 0 4; y = cont v"),
        of_floats("view-of-node", "A view of a result sees the values once they are computed.")
            .steps("sum = add a a; v = view sum 2 3 80 12; y = mul v v"),
        of_floats("view-empty", "A view without values has no bytes, whatever its strides.")
            .steps("v = view a 5 0 20 480; y = cont v"),
        of_blocks("view-of-blocks", "A row counts values, but strides and offsets count the bytes of blocks.")
            .steps("v = view a 64 3 108 18; y = cont v"),
        of_floats("reshape", "Every count of dimensions has packed strides.").steps(
            "one = reshape a 120; two = reshape one 8 15; three = reshape two 2 6 10; y = reshape three 3 2 4 5",
        ),
        of_floats("reshape-view", "A contiguous view keeps its offset when it is reshaped.")
            .steps("v = view a 5 4 20 80; y = reshape v 2 10"),
        graph("reshape-moved-ones", "Moving dimensions of length 1 leaves a tensor contiguous.")
            .floats("a", &[1, 6, 1, 2])
            .steps("p = permute a 2 0 3 1; y = reshape p 4 3"),
        of_blocks("reshape-blocks", "The row stride of a reshaped tensor counts blocks.").steps("y = reshape a 128 6"),
        of_floats("transpose", "Only the first two lengths and strides are swapped.")
            .steps("t = transpose a; y = cont t"),
        of_floats("transpose-twice", "Two transposes are contiguous again.")
            .steps("t = transpose a; back = transpose t; y = reshape back 120"),
        of_floats("transpose-view", "A transpose keeps the offset and the gaps of a view.")
            .steps("v = view a 3 4 40 4; t = transpose v; y = dup t"),
        of_floats("permute-cycle", "The axes say where each dimension goes, not where it comes from as in numpy.")
            .steps("p = permute a 1 2 3 0; y = cont p"),
        of_floats("permute-twice", "Permutations compose.")
            .steps("p = permute a 2 0 1 3; q = permute p 0 3 1 2; y = cont q"),
        of_blocks("permute-blocks", "Whole rows of blocks move, and are copied as they are.")
            .steps("p = permute a 0 2 1 3; y = cont p"),
        graph("cont-of-each-width", "A copy moves values of 1, 2 and 8 bytes unchanged.")
            .input("a", TensorType::I8, &[3, 5])
            .input("b", TensorType::F16, &[3, 5])
            .input("c", TensorType::F64, &[3, 5])
            .steps(
                "ta = transpose a; tb = transpose b; tc = transpose c; \
                 x = cont ta; y = cont tb; z = cont tc; expand x; expand y; expand z",
            ),
        graph("attention-heads", "Keys are cut from a fused projection, split into heads, scaled and merged again.")
            .floats("qkv", &[24, 3])
            .floats("scale", &[4, 1, 2])
            .steps(
                "k = view qkv 4 2 3 16 96 32; heads = permute k 0 2 1 3; scaled = mul heads scale; \
                 back = permute scaled 0 2 1 3; packed = cont back; y = reshape packed 8 3",
            ),
    ]
}
