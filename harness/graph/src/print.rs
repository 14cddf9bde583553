//! A graph as text and as Graphviz dot.

use std::collections::HashMap;

use crate::{Context, Graph, Op, TensorId};

impl Context<'_> {
    /// A line for each node, in order, and then for each leaf.
    pub fn to_text(&self, graph: &Graph) -> String {
        let names = self.names(graph);
        let line = |id: &TensorId| {
            let operands: Vec<_> = self[*id].sources.iter().map(|source| &*names[source]).collect();
            let call = if operands.is_empty() { String::new() } else { format!("({})", operands.join(", ")) };
            format!("{} = {}{call}", names[id], self.role(*id))
        };
        let width = names.keys().map(|id| line(id).chars().count()).max().unwrap_or(0);
        let list = |ids: &[TensorId]| -> String {
            ids.iter().map(|id| format!("  {:width$}  {}\n", line(id), self[*id].layout)).collect()
        };
        format!("nodes:\n{}leaves:\n{}", list(graph.nodes()), list(graph.leaves()))
    }

    /// Parameters are yellow octagons, leaves are grey ellipses, and operations are blue boxes, dashed if views.
    pub fn to_dot(&self, graph: &Graph) -> String {
        let names = self.names(graph);
        let mut dot = String::from("digraph {\n  rankdir=LR\n  node [style=filled]\n");
        for &id in graph.nodes().iter().chain(graph.leaves()) {
            let (tensor, number) = (&self[id], id.0);
            let look = match tensor.op {
                Op::None if tensor.is_param => "shape=octagon fillcolor=gold",
                Op::None => "shape=ellipse fillcolor=gray90",
                op if op.is_view() => "shape=box fillcolor=lightblue style=\"filled,dashed\"",
                _ => "shape=box fillcolor=lightblue",
            };
            // Graphviz reads escapes and HTML entities in a label.
            let name = names[&id].replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
            let (role, ty, ne) = (self.role(id), tensor.layout.ty(), tensor.layout.ne());
            dot += &format!("  t{number} [label=\"{name} = {role}\\n{ty} {ne:?}\" {look}]\n");
            for (position, source) in tensor.sources.iter().enumerate() {
                dot += &format!("  t{} -> t{number} [label=src{position}]\n", source.0);
            }
        }
        dot + "}\n"
    }

    fn role(&self, id: TensorId) -> String {
        match self[id].op {
            Op::None if self[id].is_param => "parameter".into(),
            Op::None => "leaf".into(),
            op => op.to_string(),
        }
    }

    /// Names that are safe in a terminal. A tensor that has none is named for its place in the graph.
    fn names(&self, graph: &Graph) -> HashMap<TensorId, String> {
        let mut names = HashMap::new();
        for (kind, ids) in [("node", graph.nodes()), ("leaf", graph.leaves())] {
            for (index, &id) in ids.iter().enumerate() {
                let given = self[id].name().map(|name| name.escape_debug().to_string());
                names.insert(id, given.unwrap_or_else(|| format!("{kind}_{index}")));
            }
        }
        names
    }
}
