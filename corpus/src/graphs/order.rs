//! Which tensors are nodes, which are leaves, and in what order.

use gguf_exact::TensorType;

use super::graph;
use crate::Case;

pub fn cases() -> Vec<Case> {
    let three = |name, why| graph(name, why).floats("a", &[3]).floats("b", &[3]).floats("c", &[3]);
    vec![
        graph("square", "a * x^2, where the parameter x is a node and a is a leaf.")
            .blocks("x", TensorType::F32, &[1], &2f32.to_le_bytes())
            .blocks("a", TensorType::F32, &[1], &3f32.to_le_bytes())
            .steps("param x; square = mul x x; f = mul a square"),
        three("order-of-operands", "Nodes and leaves come in the order of operands, not of their making.")
            .steps("right = add a b; left = mul c b; y = sub left right"),
        three("order-depth-first", "The first operand is finished before the second is begun.")
            .steps("deep = dup a; left = dup deep; under = dup b; right = add under c; y = mul left right"),
        three("order-shared-node", "A node with several users comes once, before the first of them.")
            .steps("shared = add a b; left = mul c shared; right = sub shared left; y = add right shared"),
        three("order-of-parameters", "A parameter is a node at the place where it is first used.")
            .steps("param a; param c; inner = add b c; y = mul inner a"),
        three("order-of-outputs", "A further output adds only what is new.")
            .steps("sum = add a b; one = mul sum a; two = sub c sum; expand two; expand one; expand sum"),
        three("order-unused", "What no output needs is not in the graph, though it takes memory.")
            .steps("param c; unused = add a c; y = mul b a"),
        three("order-only-inputs", "An output may be a leaf or a parameter.").steps("param a; expand b; expand a"),
    ]
}
