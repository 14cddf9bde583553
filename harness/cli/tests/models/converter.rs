//! A converter's mistakes. `tools/converter_mistakes.py` holds the same rules against llama.cpp itself.

use std::collections::BTreeMap;

use gguf_exact::{Array, TensorType, Value, ValueType};
use ggufcheck_corpus::RawWriter;

use crate::support::*;

/// A llama with four layers, to be spoilt.
struct Llama {
    keys: BTreeMap<String, Value<'static>>,
    tensors: BTreeMap<String, (TensorType, Vec<u64>)>,
}

fn array(items: impl IntoIterator<Item = Value<'static>>) -> Value<'static> {
    let items = Vec::from_iter(items).leak();
    Value::Array(Array::new(items.first().map_or(ValueType::U32, Value::ty), items))
}

fn tokens(text: &'static str) -> Value<'static> {
    array(text.split(' ').map(Value::from))
}

impl Llama {
    fn new() -> Self {
        let mut model = Self { keys: BTreeMap::new(), tensors: BTreeMap::new() };
        let numbers =
            [("block_count", 4), ("context_length", 16), ("embedding_length", 8), ("feed_forward_length", 12)];
        for (key, number) in numbers.into_iter().chain([("attention.head_count", 4), ("attention.head_count_kv", 2)]) {
            model.key(&format!("llama.{key}"), Value::U32(number));
        }
        model
            .key("general.architecture", "llama".into())
            .key("llama.attention.layer_norm_rms_epsilon", Value::F32(1e-5));
        model.key("tokenizer.ggml.model", "llama".into()).key("tokenizer.ggml.tokens", tokens("a b c"));
        model.key("tokenizer.ggml.padding_token_id", Value::U32(u32::MAX));
        model.tensor("token_embd.weight", &[8, 3]).tensor("output_norm.weight", &[8]);
        let matrices = [("attn_q", [8, 8]), ("attn_k", [8, 4]), ("attn_v", [8, 4]), ("attn_output", [8, 8])];
        let rest = [
            ("ffn_gate", [8, 12]),
            ("ffn_up", [8, 12]),
            ("ffn_down", [12, 8]),
            ("attn_norm", [8, 1]),
            ("ffn_norm", [8, 1]),
        ];
        for (layer, (role, ne)) in
            (0..4).flat_map(|layer| matrices.into_iter().chain(rest).map(move |role| (layer, role)))
        {
            model.tensor(&format!("blk.{layer}.{role}.weight"), &ne);
        }
        model
    }

    fn key(&mut self, key: &str, value: Value<'static>) -> &mut Self {
        self.keys.insert(key.into(), value);
        self
    }

    fn tensor(&mut self, name: &str, ne: &[u64]) -> &mut Self {
        self.tensors.insert(name.into(), (TensorType::F32, ne.into()));
        self
    }

    /// Drops the keys and tensors whose names hold `part`.
    fn without(&mut self, part: &str) -> &mut Self {
        self.keys.retain(|key, _| !key.contains(part));
        self.tensors.retain(|name, _| !name.contains(part));
        self
    }

    fn file(&self) -> Folder {
        let mut writer = RawWriter::default();
        self.keys.iter().for_each(|(key, &value)| _ = writer.key(key, value));
        for (name, (ty, ne)) in &self.tensors {
            writer.tensor(name, *ty, ne, &vec![1; ne.iter().product::<u64>() as usize * ty.block_bytes()]).unwrap();
        }
        let folder = Folder::new();
        folder.model("m", &writer);
        folder
    }
}

type Change = fn(&mut Llama) -> &mut Llama;

#[test]
fn each_mistake_is_one_finding_that_names_its_place() {
    let mistakes: [(Change, &str, &str); 30] = [
        (|m| m.key("llama.attention.layer_norm_rms_epsilon", Value::F32(-1.0)), "warning key-value", "rms_epsilon"),
        (
            |m| m.key("llama.rope.dimension_count", Value::U32(2)).tensor("rope_freqs.weight", &[2]),
            "warning tensor-shape",
            "rope_freqs",
        ),
        (
            |m| {
                m.tensors.get_mut("blk.1.ffn_up.weight").unwrap().0 = TensorType::I8;
                m
            },
            "warning tensor-type",
            "blk.1.ffn_up.weight",
        ),
        (|m| m.without("context_length"), "error missing-key", "llama.context_length"),
        (|m| m.without("epsilon"), "warning missing-key", "llama.attention.layer_norm_rms_epsilon"),
        (|m| m.without("ggml.model"), "error missing-key", "tokenizer.ggml.model"),
        (|m| m.key("llama.block_count", Value::U64(4)), "error key-type", "llama.block_count"),
        (|m| m.key("llama.ssm.state_size", Value::U64(4)), "warning key-type", "llama.ssm.state_size"),
        (|m| m.key("general.architecture", "Llama".into()), "warning unknown-architecture", "general.architecture"),
        (
            |m| m.key("llama.feed_forward_length", array([Value::U32(12); 3])),
            "error array-length",
            "feed_forward_length",
        ),
        (|m| m.key("llama.rope.dimension_count", Value::U32(1)), "error key-value", "llama.rope.dimension_count"),
        (|m| m.key("llama.rope.scaling.type", "new".into()), "warning key-value", "llama.rope.scaling.type"),
        (|m| m.key("llama.expert_count", Value::U32(8)), "error key-value", "llama.expert_used_count"),
        (|m| m.key("tokenizer.ggml.tokens", tokens("a b c d")), "error tensor-shape", "token_embd.weight"),
        (|m| m.key("tokenizer.ggml.tokens", tokens("a b a")), "error repeated-token", "tokens 0 and 2"),
        (|m| m.key("tokenizer.ggml.model", "gpt2".into()), "error missing-key", "tokenizer.ggml.merges"),
        (
            |m| m.key("tokenizer.ggml.scores", array([Value::F32(0.0); 2])),
            "error array-length",
            "tokenizer.ggml.scores",
        ),
        (|m| m.key("tokenizer.ggml.scores", array([Value::I32(0); 3])), "warning key-type", "tokenizer.ggml.scores"),
        (|m| m.key("tokenizer.ggml.bos_token_id", Value::U32(3)), "warning token-id", "tokenizer.ggml.bos_token_id"),
        (|m| m.without("blk.2."), "error missing-layer", "blk.2.*"),
        (|m| m.key("llama.block_count", Value::U32(3)), "error extra-layer", "blk.3."),
        (|m| m.without("blk.1.ffn_gate"), "warning missing-tensor", "blk.1.ffn_gate.weight"),
        (|m| m.without("ffn_down"), "warning missing-tensor", "blk.0.ffn_down.weight"),
        (|m| m.without("token_embd"), "error missing-tensor", "token_embd.weight"),
        (|m| m.tensor("blk.1.attn_q_norm.weight", &[2]), "warning extra-tensor", "blk.1.attn_q_norm.weight"),
        (|m| m.tensor("lm_head.weight", &[8, 3]), "warning unknown-tensor", "lm_head.weight"),
        (|m| m.tensor("blk.2.ffn_down.weight", &[8, 12]), "warning tensor-shape", "blk.2.ffn_down.weight"),
        (|m| m.tensor("blk.2.attn_q.weight", &[8, 16]), "warning tensor-shape", "in the other layers"),
        (|m| m.key("llama.attention.head_count_kv", Value::U32(4)), "warning tensor-shape", "(and 7 more)"),
        (
            |m| {
                m.tensors.get_mut("blk.1.ffn_norm.weight").unwrap().0 = TensorType::F16;
                m
            },
            "warning tensor-type",
            "blk.1.ffn_norm.weight",
        ),
    ];
    for (change, finding, place) in mistakes {
        let folder = change(&mut Llama::new()).file();
        assert_eq!(folder.findings("m"), [finding], "{place}");
        folder.run("validate m").prints(place);
    }
}

#[test]
fn models_of_other_designs_get_no_finding() {
    let designs: [Change; 8] = [
        |m| m,
        |m| m.key("tokenizer.ggml.tokens", tokens("  c")),
        |m| m.key("llama.feed_forward_length", array([Value::I32(12); 4])),
        |m| m.tensor("blk.1.ffn_up.scale", &[1]),
        // ModernBERT's first layer, and T5's encoder.
        |m| m.tensor("token_embd_norm.weight", &[8]).without("blk.0.attn_norm"),
        |m| {
            m.keys = m.keys.iter().map(|(key, &value)| (key.replace("llama.", "t5encoder."), value)).collect();
            m.tensors = m
                .tensors
                .iter()
                .map(|(name, ne)| (name.replace("blk.", "enc.blk.").replace("attn_output", "attn_o"), ne.clone()))
                .collect();
            m.key("general.architecture", "t5encoder".into())
        },
        // Two designs of layer that take turns, and a last one that predicts further tokens.
        |m| m.without("blk.1.attn_v").without("blk.3.attn_v"),
        |m| m.key("llama.nextn_predict_layers", Value::U32(1)).without("blk.3."),
    ];
    for (index, change) in designs.into_iter().enumerate() {
        assert_eq!(change(&mut Llama::new()).file().findings("m"), [""; 0], "design {index}");
    }
}

#[test]
fn what_is_no_model_for_llama_cpp_is_named_and_sound() {
    let kinds: [(Change, &str); 8] = [
        (|m| m.without("blk.").without(".weight"), "vocabulary"),
        (|m| m.without("blk.1").key("general.type", "adapter".into()), "adapter"),
        (|m| m.without("blk.1").key("general.type", "imatrix".into()), "imatrix"),
        (|m| m.key("general.architecture", "clip".into()), "projector"),
        (|m| m.key("general.architecture", "controlvector".into()), "control-vector"),
        (|m| m.key("general.architecture", "flux".into()), "diffusion"),
        (|m| m.without("blk.1").tensor("v.blk.0.attn_q.weight", &[8]), "other"),
        (|m| m.without("tokenizer").key("general.architecture", "another".into()), "other"),
    ];
    for (change, kind) in kinds {
        let report = change(&mut Llama::new()).file().run("validate m --json").exits(0).json();
        assert_has(&report, serde_json::json!({"kind": kind, "problems": [], "llama_cpp": null}));
    }
    // A diffusion program's text encoder has llama.cpp's names, but no tokenizer.
    assert_eq!(Llama::new().without("tokenizer").file().findings("m"), ["warning missing-key"]);
}
