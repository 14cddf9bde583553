//! Compute graphs, as data. A case is a GGUF file: its tensors are the inputs, and [`STEPS_KEY`] holds the steps.
//!
//! A step is a line of words. The arguments are those of the ggml function, in its order, without the context.
//!
//! | Step | ggml |
//! |---|---|
//! | `y = dup a`, `cont a`, `transpose a`, `add a b`, `sub a b`, `mul a b`, `get_rows a b` | The same name |
//! | `y = permute a 1 2 0 3` | `ggml_permute` |
//! | `y = reshape a NE...` | `ggml_reshape_1d` to `ggml_reshape_4d` |
//! | `y = view a NE... NB... OFFSET` | `ggml_view_1d` to `ggml_view_4d` |
//! | `param a` | `ggml_set_param` |
//! | `expand y` | `ggml_build_forward_expand` |

mod aborts;
mod arithmetic;
mod order;
mod rows;
mod views;

use gguf_exact::{Array, TensorType, Value, ValueType};

use crate::values::ordinary_blocks;
use crate::{Case, Random, RawWriter, Source, Task};

/// The key whose strings are the steps.
pub const STEPS_KEY: &str = "ggufcheck.graph";

pub(crate) fn cases() -> Vec<Case> {
    [order::cases, views::cases, arithmetic::cases, rows::cases, aborts::cases]
        .iter()
        .flat_map(|cases| cases())
        .collect()
}

/// A case that has its inputs, or some of them.
struct Inputs {
    name: String,
    why: String,
    writer: RawWriter,
}

fn graph(name: &str, why: &str) -> Inputs {
    Inputs { name: format!("graph/{name}"), why: why.into(), writer: RawWriter::default() }
}

impl Inputs {
    fn blocks(mut self, name: &str, ty: TensorType, ne: &[u64], blocks: &[u8]) -> Self {
        self.writer.tensor(name, ty, ne, blocks).expect("the blocks fill the shape");
        self
    }

    /// Random values of an ordinary size, so that any value from a wrong place shows.
    fn input(self, name: &str, ty: TensorType, ne: &[u64]) -> Self {
        let count = ne.iter().product::<u64>() as usize / ty.block_len();
        let blocks = ordinary_blocks(ty, count, &mut Random::named(&format!("{}/{name}", self.name)));
        self.blocks(name, ty, ne, &blocks)
    }

    fn floats(self, name: &str, ne: &[u64]) -> Self {
        self.input(name, TensorType::F32, ne)
    }

    fn indices(self, name: &str, ne: &[u64], indices: &[i32]) -> Self {
        let bytes: Vec<_> = indices.iter().flat_map(|index| index.to_le_bytes()).collect();
        self.blocks(name, TensorType::I32, ne, &bytes)
    }

    /// Steps with `; ` between them. If the last one makes a tensor, that is expanded.
    fn steps(mut self, steps: &str) -> Case {
        let mut steps: Vec<_> = steps.split("; ").map(String::from).collect();
        let output = steps.last().and_then(|last| last.split_once(" = ")).map(|(name, _)| format!("expand {name}"));
        steps.extend(output);
        let strings: Vec<_> = steps.iter().map(|step| Value::from(step.as_str())).collect();
        self.writer.key(STEPS_KEY, Value::Array(Array::new(ValueType::String, &strings)));
        Case {
            task: Task::Graph,
            ..Case::new(self.name, self.why, Source::Small(Box::new(move || self.writer.to_bytes())))
        }
    }
}
