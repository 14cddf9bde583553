//! Tensors that are missing or left over, by what the other layers have.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use gguf_exact::Tensor;
use itertools::Itertools;

use super::{Loader, in_layer};
use crate::{Text, llama_cpp};

const LAYERS: &str = "%s.block_count";

/// A layer's tensors, by their names within it.
type Layer<'a> = BTreeMap<&'a [u8], Tensor<'a>>;

pub fn check(loader: &mut Loader) {
    let mut layers = BTreeMap::<u64, Layer>::new();
    for tensor in loader.model.tensors() {
        if llama_cpp::tensor(tensor.name()).is_none() {
            let what = "the pinned llama.cpp knows no such name, and refuses a model with tensors left over";
            loader.in_tensor(false, "unknown-tensor", tensor.name(), what);
        } else if let Some((layer, role)) = in_layer(tensor.name()) {
            // Only the tensors of some types have these.
            if !role.ends_with(b"scale") {
                layers.entry(layer).or_default().insert(role, tensor);
            }
        }
    }
    check_count(loader, &layers);
    layers.split_off(&loader.trunk());
    check_siblings(loader, &layers);
    check_partners(loader, &layers);
}

fn check_count(loader: &mut Loader, layers: &BTreeMap<u64, Layer>) {
    let Some(count) = loader.number(LAYERS).filter(|&count| count > 0) else { return };
    let is_certain = loader.is("plain-layers") && loader.get("%s.nextn_predict_layers").is_none();
    let key = loader.name(LAYERS);
    if let Some(tensor) = layers.range(count..).find_map(|(_, layer)| layer.values().next()) {
        loader.in_tensor(is_certain, "extra-layer", tensor.name(), format!("\"{key}\" gives the model {count} layers"));
    }
    // Where a key gives each layer its own width, that may be zero.
    let may_be_empty = |layer| loader.per_layer("%s.feed_forward_length").1.get(layer as usize) == Some(&0);
    // Others keep their layers under other names, or run each several times.
    let stored = layers.keys().last().map_or(0, |last| last.saturating_add(1));
    let has_layers = is_certain || stored > 0 && (stored == count || !count.is_multiple_of(stored));
    if let Some(layer) =
        (0..loader.trunk()).find(|layer| has_layers && !layers.contains_key(layer) && !may_be_empty(*layer))
    {
        loader.in_key(
            is_certain,
            "missing-layer",
            LAYERS,
            format!("it is {count}, but there is no tensor \"blk.{layer}.*\""),
        );
    }
}

/// Layers of several designs may take turns, so only one that is like no other is taken to be wrong.
fn check_siblings(loader: &mut Loader, layers: &BTreeMap<u64, Layer>) {
    let designs = layers.iter().into_group_map_by(|(_, layer)| layer.keys().collect_vec());
    let designs =
        designs.into_values().sorted_by_key(|alike| (Reverse(alike.len()), Reverse(alike[0].1.len()), alike[0].0));
    let designs = designs.collect_vec();
    let first_beyond =
        |layer: &Layer, other: &Layer| layer.keys().find(|role| !other.contains_key(*role)).map(|role| role.to_vec());
    let has_own_widths = ["%s.feed_forward_length", "%s.attention.head_count", "%s.attention.head_count_kv"]
        .iter()
        .any(|key| loader.per_layer(key).1.iter().dedup().count() > 1);
    let has_embedding_norm = loader.tensor("token_embd_norm.weight").is_some();
    for (rank, alike) in designs.iter().enumerate().filter(|_| !has_own_widths) {
        if let [(number, layer)] = alike[..] {
            for (sibling, usual) in designs[..rank].iter().map(|alike| alike[0]) {
                let name = |role: &[u8]| [format!("blk.{number}.").as_bytes(), role].concat();
                match (first_beyond(usual, layer), first_beyond(layer, usual)) {
                    // The embedding's own norm may stand in for the first.
                    (Some(role), None) if *number == 0 && role.starts_with(b"attn_norm.") && has_embedding_norm => {}
                    (Some(role), None) => {
                        let what = format!("it is missing, though layer {sibling}, which is otherwise alike, has it");
                        loader.in_tensor(false, "missing-tensor", &name(&role), what);
                    }
                    // The first layer often prepares something for the rest.
                    (None, Some(role)) if rank == 1 && *number > 0 => {
                        loader.in_tensor(false, "extra-tensor", &name(&role), "no other layer has its like");
                    }
                    _ => continue,
                }
                break;
            }
        }
        for role in alike[0].1.keys() {
            let shapes = alike.iter().map(|(_, layer)| layer[role]).into_group_map_by(|tensor| {
                tensor.ne().iter().copied().rev().skip_while(|&length| length == 1).collect_vec()
            });
            if let Some((odd, usual)) = shapes.values().sorted_by_key(|tensors| tensors.len()).collect_tuple()
                && let ([odd], [usual, _, ..]) = (&odd[..], &usual[..])
                && !loader.problems.iter().any(|problem| problem.kind == "tensor-shape")
            {
                let what = format!("its shape is {:?}, but in the other layers it is {:?}", odd.ne(), usual.ne());
                loader.in_tensor(false, "tensor-shape", odd.name(), what);
            }
        }
    }
}

/// Tensors that are of no use without another, which finds those that every layer lacks.
fn check_partners(loader: &mut Loader, layers: &BTreeMap<u64, Layer>) {
    const PARTNERS: [(&str, &[&str]); 12] = [
        ("blk.%d.attn_q.weight", &["blk.%d.attn_output.weight"]),
        ("blk.%d.attn_qkv.weight", &["blk.%d.attn_output.weight", "blk.%d.ssm_out.weight"]),
        ("blk.%d.attn_k.weight", &["blk.%d.attn_q.weight", "blk.%d.attn_q_a.weight"]),
        ("blk.%d.attn_v.weight", &["blk.%d.attn_k.weight"]),
        ("blk.%d.ffn_gate.weight", &["blk.%d.ffn_up.weight"]),
        ("blk.%d.ffn_up.weight", &["blk.%d.ffn_down.weight"]),
        ("blk.%d.ffn_down.weight", &["blk.%d.ffn_up.weight"]),
        ("blk.%d.ffn_down_exps.weight", &["blk.%d.ffn_gate_inp.weight"]),
        ("blk.%d.ffn_norm.weight", &["blk.%d.attn_norm.weight", "blk.%d.ffn_up.weight", "blk.%d.ffn_down_exps.weight"]),
        ("blk.%d.attn_norm.bias", &["blk.%d.attn_norm.weight"]),
        ("blk.%d.attn_norm.weight", &["output_norm.weight", "token_embd_norm.weight", "enc.output_norm.weight"]),
        ("blk.%d.ffn_norm.bias", &["output_norm.bias"]),
    ];
    if loader.problems.iter().any(|problem| problem.kind == "missing-tensor") {
        return;
    }
    let Some(layer) = layers.keys().next().map(u64::to_string) else { return };
    for (name, partners) in PARTNERS {
        let [name, partner] = [name, partners[0]].map(|name| name.replace("%d", &layer));
        if loader.tensor(&name).is_some()
            && partners.iter().all(|name| loader.tensor(name.replace("%d", &layer)).is_none())
        {
            let what = format!("it is missing, though the model has \"{}\"", Text::new(name.as_bytes()));
            loader.in_tensor(false, "missing-tensor", partner.as_bytes(), what);
        }
    }
}
