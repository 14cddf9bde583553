//! The order in which tensors are computed.

use std::collections::HashSet;

use crate::{Context, Op, TensorId};

/// What some outputs depend on, in ggml's order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Graph {
    nodes: Vec<TensorId>,
    leaves: Vec<TensorId>,
}

impl Graph {
    /// The operations and the parameters. Each comes after its operands.
    pub fn nodes(&self) -> &[TensorId] {
        &self.nodes
    }

    /// The inputs that are not parameters.
    pub fn leaves(&self) -> &[TensorId] {
        &self.leaves
    }
}

impl Context<'_> {
    /// `ggml_build_forward_expand` on each output in turn: depth first, with operands from left to right.
    pub fn build_forward(&self, outputs: &[TensorId]) -> Graph {
        enum Visit {
            Enter(TensorId),
            Leave(TensorId),
        }
        let (mut graph, mut seen) = (Graph::default(), HashSet::new());
        // A stack of our own, so that a long chain cannot overflow the thread's.
        let mut stack: Vec<_> = outputs.iter().rev().copied().map(Visit::Enter).collect();
        while let Some(visit) = stack.pop() {
            match visit {
                Visit::Enter(id) if seen.insert(id) => {
                    stack.push(Visit::Leave(id));
                    stack.extend(self[id].sources.iter().rev().copied().map(Visit::Enter));
                }
                Visit::Enter(_) => {}
                Visit::Leave(id) if self[id].op == Op::None && !self[id].is_param => graph.leaves.push(id),
                Visit::Leave(id) => graph.nodes.push(id),
            }
        }
        graph
    }
}
