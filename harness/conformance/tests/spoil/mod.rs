//! The least that can be wrong with a dump, for the property tests of each way to run a subject.

use std::path::Path;

use gguf_exact::SimdLevel;
use ggufcheck_conformance::compare::Dtype;
use ggufcheck_conformance::{Dump, Ours, Subject};

pub const KINDS: usize = 13;

/// Our reader, with one thing wrong in one case.
pub struct Spoilt {
    pub case: &'static str,
    pub kind: usize,
    /// Picks the tensor, the key and the bit.
    pub seed: usize,
}

impl Subject for Spoilt {
    fn name(&self) -> String {
        "spoilt".into()
    }

    fn dump(&self, file: &Path) -> anyhow::Result<Dump> {
        let mut dump = Ours(SimdLevel::best()).dump(file)?;
        if file.with_extension("").ends_with(self.case) {
            spoil(&mut dump, self.kind, self.seed);
        }
        Ok(dump)
    }
}

pub fn spoil(dump: &mut Dump, kind: usize, seed: usize) {
    let Dump::Accepted(contents) = dump else { panic!("the file is sound") };
    let (keys, at) = (contents.metadata.as_mut().unwrap(), seed % contents.tensors.len());
    let (key, tensor) = (seed % keys.len(), &mut contents.tensors[at]);
    let (mut values, dtype) = (tensor.values.as_ref().unwrap().to_vec(), Dtype::of(tensor.known_type()));
    match kind {
        0 => {
            let (right, bit) = (dtype.canonical(&values), seed % (8 * values.len()));
            values[bit / 8] ^= 1 << (bit % 8);
            // One NaN is as good as another.
            if dtype.canonical(&values) == right {
                values[bit / 8 / dtype.bytes * dtype.bytes..][..dtype.bytes].fill(0);
            }
        }
        1 => values.truncate(values.len() - dtype.bytes),
        2 => values.extend([0; 8]),
        3 => tensor.ty = "BANANA".into(),
        4 => tensor.ne.insert(0, 2),
        5 => tensor.name.0.push(b'x'),
        6 => tensor.offset = tensor.offset.map(|offset| offset + 32),
        7 => keys[key].key.0.push(b'x'),
        8 => keys[key].value = serde_json::json!("spoilt"),
        _ => {}
    }
    tensor.values = (kind != 9).then(|| values.into());
    match kind {
        10 => drop(contents.tensors.remove(at)),
        11 => contents.tensors.push(contents.tensors[at].clone()),
        12 => *dump = Dump::rejected("no"),
        _ => {}
    }
}
