//! A worker's answer to `hello`.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use gguf_exact::TensorType;

use crate::dump::{Precision, named_type};
use crate::subject::{Abilities, Offer, Reads};

/// What a worker declared.
#[derive(Clone, Debug)]
pub struct Hello {
    /// The tasks that it takes.
    pub abilities: Abilities,
    /// What it dequantizes into.
    pub precision: Precision,
    /// Each type as it was spelt under each word.
    spellings: HashMap<(String, TensorType), String>,
}

impl Hello {
    /// Reads what follows `@ok`.
    pub fn parse(answer: &str) -> Result<Self> {
        let mut hello = Self { abilities: Abilities::default(), precision: Precision::F32, spellings: HashMap::new() };
        let Abilities { read, dequantize, quantize, imatrix, matmul, unknown, .. } = &mut hello.abilities;
        for word in answer.split_whitespace() {
            let (task, list, offer) = match word.split_once('=') {
                Some((task @ "dequantize", list)) => (task, list, &mut *dequantize),
                Some((task @ "quantize", list)) => (task, list, &mut *quantize),
                Some((task @ "imatrix", list)) => (task, list, &mut *imatrix),
                Some((task @ "matmul", list)) => (task, list, &mut *matmul),
                Some(("precision", name)) => {
                    hello.precision = serde_json::from_value(name.to_lowercase().into()).context("its precision")?;
                    continue;
                }
                None if word == "read" => {
                    *read = Some(Reads::Chosen);
                    continue;
                }
                _ => {
                    // After `dequantize=Q4_K, Q8_0`, going on would pass a type by that was meant to be tested.
                    let is_type = word.split(',').any(|name| named_type(name).is_some());
                    ensure!(!is_type, "{word:.40?} stands alone: a list of types has commas and no spaces");
                    unknown.push(word.into());
                    continue;
                }
            };
            for name in list.split(',').filter(|name| !name.is_empty()) {
                let Some(ty) = named_type(name) else {
                    unknown.push(format!("{task}={name}"));
                    continue;
                };
                hello.spellings.insert((task.into(), ty), name.into());
                match offer {
                    Offer::Declared(types) => types.push(ty),
                    _ => *offer = Offer::Declared(vec![ty]),
                }
            }
        }
        ensure!(
            read.is_some() || !hello.spellings.is_empty(),
            "it declares nothing that can be tested: {answer:.200?}, where `dequantize=Q4_K,Q8_0` would do"
        );
        Ok(hello)
    }

    /// A type as the worker spelt it, if it declared it for this task.
    pub fn spelling(&self, task: &str, ty: TensorType) -> Option<&str> {
        self.spellings.get(&(task.into(), ty)).map(String::as_str)
    }
}
