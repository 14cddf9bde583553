//! Our compute graph as a subject, for the cases of [`ggufcheck_corpus::graphs`].
//!
//! The dump's tensors are the graph's nodes and then its leaves. Its keys are `nodes` and `leaves`, which give each
//! one's operation and operands, and `used`, the bytes that the results take.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use gguf_exact::{Array, Gguf, Value, ValueType};
use ggufcheck_corpus::graphs::STEPS_KEY;
use ggufcheck_graph::{Context, Graph, TensorId};
use itertools::Itertools;

use super::{Abilities, Offer, Opened, Reply, Rows, Subject, Values};
use crate::dump::{Contents, Dump, Entry, Precision, TensorDump, values_of};

const BUDGET: usize = 16 << 20;

/// Runs a graph case's steps on [`ggufcheck_graph`].
pub struct OurGraph;

impl Subject for OurGraph {
    fn name(&self) -> String {
        "ggufcheck-graph".into()
    }

    fn abilities(&self) -> Result<Abilities> {
        Ok(Abilities { graph: true, matmul: Offer::Any, ..Abilities::default() })
    }

    fn matmul(&self, rows: Rows, inputs: &[f32]) -> Result<Reply<Values>> {
        let mut context = Context::new(BUDGET);
        let weights = context.new_tensor(rows.ty, &[rows.columns, rows.count()])?;
        context.write(weights, rows.bytes)?;
        let inputs = context.new_f32(&[rows.columns, inputs.len() / rows.columns], inputs)?;
        let product = context.mul_mat(weights, inputs)?;
        context.compute(&context.build_forward(&[product]))?;
        Ok(Reply::of(Values { data: values_of(context.to_f32(product)?).into(), precision: Precision::Native }))
    }

    fn graph(&self, file: &Path) -> Result<Reply<Opened>> {
        // Only a refusal by the graph is a verdict. A step that makes no sense must not pass for one.
        let computed = compute(&Gguf::open(file)?).map(Dump::Accepted);
        let dump = computed.or_else(|error| match error.is::<ggufcheck_graph::Error>() {
            true => Ok(Dump::rejected(format!("{error:#}"))),
            false => Err(error.context(file.display().to_string())),
        })?;
        Ok(Reply::of(dump.into()))
    }
}

fn compute(file: &Gguf) -> Result<Contents> {
    let mut builder = Builder { context: Context::new(BUDGET), names: HashMap::new(), outputs: Vec::new() };
    for tensor in file.tensors() {
        builder.names.insert(tensor.name().to_string(), builder.context.borrow(tensor)?);
    }
    for step in file.get(STEPS_KEY).and_then(|steps| steps.as_array()).context("the file has no steps")?.iter() {
        let step = step.as_string().context("a step is not a string")?.to_string();
        builder.step(&step.split_whitespace().collect_vec()).with_context(|| format!("`{step}`"))?;
    }
    let graph = builder.context.build_forward(&builder.outputs);
    builder.context.compute(&graph)?;
    contents(&builder.context, &graph)
}

struct Builder<'a> {
    context: Context<'a>,
    names: HashMap<String, TensorId>,
    outputs: Vec<TensorId>,
}

impl Builder<'_> {
    fn step(&mut self, words: &[&str]) -> Result<()> {
        match *words {
            ["param", a] => self.context.set_param(self.tensor(a)?)?,
            ["expand", a] => self.outputs.push(self.tensor(a)?),
            [name, "=", op, a, ref rest @ ..] => {
                let result = self.apply(op, self.tensor(a)?, rest)?;
                self.context.set_name(result, name);
                self.names.insert(name.into(), result);
            }
            _ => bail!("there is no such step"),
        }
        Ok(())
    }

    fn apply(&mut self, op: &str, a: TensorId, rest: &[&str]) -> Result<TensorId> {
        let numbers = || rest.iter().map(|word| word.parse()).collect::<Result<Vec<usize>, _>>();
        Ok(match (op, rest) {
            ("dup", []) => self.context.dup(a),
            ("cont", []) => self.context.cont(a),
            ("transpose", []) => self.context.transpose(a),
            ("add", [b]) => self.context.add(a, self.tensor(b)?),
            ("sub", [b]) => self.context.sub(a, self.tensor(b)?),
            ("mul", [b]) => self.context.mul(a, self.tensor(b)?),
            ("get_rows", [b]) => self.context.get_rows(a, self.tensor(b)?),
            ("permute", _) => self.context.permute(a, numbers()?[..].try_into()?),
            ("reshape", _) => self.context.reshape(a, &numbers()?),
            ("view", [.., offset]) if rest.len().is_multiple_of(2) => {
                let (numbers, dims) = (numbers()?, rest.len() / 2);
                self.context.view(a, &numbers[..dims], &numbers[dims..2 * dims - 1], offset.parse()?)
            }
            _ => bail!("there is no such operation"),
        }?)
    }

    fn tensor(&self, name: &str) -> Result<TensorId> {
        self.names.get(name).copied().with_context(|| format!("there is no tensor {name}"))
    }
}

fn contents(context: &Context, graph: &Graph) -> Result<Contents> {
    let name = |id: TensorId| context[id].name().expect("every step names its result");
    let list = |key: &str, ids: &[TensorId]| {
        let call = |&id: &TensorId| {
            let operands: String = context[id].sources().iter().flat_map(|&source| [" ", name(source)]).collect();
            format!("{} = {}{operands}", name(id), context[id].op())
        };
        let calls = ids.iter().map(call).collect_vec();
        let calls = calls.iter().map(|call| Value::from(call.as_str())).collect_vec();
        Entry::new(key.into(), Value::Array(Array::new(ValueType::String, &calls)))
    };
    let tensor = |&id: &TensorId| {
        let (layout, wide) = (context[id].layout(), |number: usize| number as u64);
        let values = match layout.ty().decodes_to_f32() {
            true => values_of(context.to_f32(id)?),
            false => context.to_bytes(id).into(),
        };
        Ok(TensorDump {
            name: name(id).into(),
            ty: layout.ty().name().into(),
            ne: layout.ne().map(wide).into(),
            nb: Some(layout.nb().map(wide).into()),
            n_bytes: Some(wide(layout.n_bytes())),
            values: Some(values),
            ..TensorDump::default()
        })
    };
    let used = Entry::new("used".into(), Value::U64(context.used() as u64));
    Ok(Contents {
        metadata: Some(vec![list("nodes", graph.nodes()), list("leaves", graph.leaves()), used]),
        tensors: graph.nodes().iter().chain(graph.leaves()).map(tensor).collect::<Result<_>>()?,
        ..Contents::default()
    })
}
