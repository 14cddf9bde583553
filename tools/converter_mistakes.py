"""Plants converters' mistakes in real models, and holds what `ggufcheck validate` says against what llama.cpp does.

A model that llama.cpp refuses or aborts on must get an error or a warning that names the key or tensor. One that it
runs must get no error.
"""

import argparse
import copy
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Stored
from gguf import GGUFValueType as Type
from numpy.typing import NDArray

TOKENS = "tokenizer.ggml.tokens"


@dataclass
class Model:
    keys: dict[str, tuple[Any, list[Type]]]
    tensors: dict[str, tuple[NDArray[Any], Stored]]

    @staticmethod
    def read(path: Path) -> "Model":
        reader = gguf.GGUFReader(path)
        fields = (field for field in reader.fields.values() if not field.name.startswith("GGUF."))
        return Model(
            {field.name: (field.contents(), field.types) for field in fields},
            {tensor.name: (tensor.data, tensor.tensor_type) for tensor in reader.tensors},
        )

    def write(self, path: Path) -> None:
        writer = gguf.GGUFWriter(path, "")
        writer.kv_data[0].clear()
        for key, (value, types) in self.keys.items():
            writer.add_key_value(key, value, *types)
        for name, (data, stored) in self.tensors.items():
            writer.add_tensor(name, np.ascontiguousarray(data), raw_dtype=stored)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


# What is done, a name that the diagnosis must hold, and the doing.
Mistake = tuple[str, str, Callable[[Model], object]]


def key_is(what: str, key: str, change: Callable[[Any], Any], *types: Type, named: str = "") -> Mistake:
    def make(model: Model) -> None:
        old, old_types = model.keys.get(key, (None, []))
        model.keys[key] = change(old), list(types) or old_types

    return f"{key} {what}", named or key, make


def no_key(key: str) -> Mistake:
    return f"{key} missing", key, lambda model: model.keys.pop(key)


def tensor_is(what: str, name: str, change: Callable[[NDArray[Any]], NDArray[Any]]) -> Mistake:
    def make(model: Model) -> None:
        data, stored = model.tensors[name]
        data = change(data)
        model.tensors[name] = data, Stored.F16 if data.dtype == np.float16 else stored

    return f"{name} {what}", name, make


def no_tensors(part: str) -> Mistake:
    def make(model: Model) -> None:
        model.tensors = {name: tensor for name, tensor in model.tensors.items() if not f".{name}".count(f".{part}")}

    return f"{part} missing", part, make


def copied(name: str, like: str) -> Mistake:
    return f"{name} added", name, lambda model: model.tensors.update({name: model.tensors[like]})


def mistakes(model: Model) -> Iterator[Mistake]:
    own = model.keys["general.architecture"][0]
    layers, heads, inner = f"{own}.block_count", f"{own}.attention.head_count", f"{own}.feed_forward_length"
    width, count = f"{own}.embedding_length", model.keys[layers][0]
    epsilon = next(key for key in model.keys if key.endswith("epsilon"))
    attention = "attn_k" if "blk.0.attn_k.weight" in model.tensors else "attn_qkv"
    types, scores, merges = (f"tokenizer.ggml.{name}" for name in ("token_type", "scores", "merges"))

    yield "nothing", "", lambda _: None
    for key in ("general.architecture", layers, width, heads, inner, epsilon, f"{own}.context_length"):
        yield no_key(key)
    yield from map(no_key, ("tokenizer.ggml.model", TOKENS, types))
    yield key_is("misspelt", "general.architecture", str.upper)
    for key in (layers, heads, f"{own}.context_length", "tokenizer.ggml.eos_token_id"):
        yield key_is("as u64", key, int, Type.UINT64)
    yield key_is("as i32", width, int, Type.INT32)
    yield key_is("as f64", epsilon, float, Type.FLOAT64)
    yield key_is("as u32", f"{own}.rope.freq_base", lambda _: 10000, Type.UINT32)
    yield key_is("as u32", "tokenizer.ggml.add_bos_token", lambda _: 1, Type.UINT32)
    yield key_is("as u64, unread", f"{own}.ssm.state_size", lambda _: 16, Type.UINT64)
    yield key_is("one more", layers, lambda old: old + 1)
    yield key_is("one less", layers, lambda old: old - 1)
    yield key_is("zero", layers, lambda _: 0)
    yield key_is("doubled", width, lambda old: 2 * old)
    yield key_is("doubled", inner, lambda old: 2 * old)
    yield key_is("halved", inner, lambda old: old // 2)
    yield key_is("halved", heads, lambda old: old // 2, named="head_count")
    yield key_is("halved", f"{own}.context_length", lambda old: old // 2)
    yield key_is("is 2", f"{heads}_kv", lambda _: 2, Type.UINT32)
    yield key_is("is 5", f"{heads}_kv", lambda _: 5, Type.UINT32)
    yield key_is("is 4", f"{own}.rope.dimension_count", lambda _: 4, Type.UINT32)
    yield key_is("unknown", f"{own}.rope.scaling.type", lambda _: "dynamic", Type.STRING)
    yield key_is("with no experts", f"{own}.expert_used_count", lambda _: 2, Type.UINT32)
    yield key_is("with none used", f"{own}.expert_count", lambda _: 8, Type.UINT32)
    yield key_is("for each layer", inner, lambda old: [old] * count, Type.ARRAY, Type.INT32)
    yield key_is("for too few layers", inner, lambda old: [old] * (count - 1), Type.ARRAY, Type.UINT32)
    yield key_is("for too many layers", heads, lambda old: [old] * (count + 1), Type.ARRAY, Type.UINT32)
    yield key_is("as floats", heads, lambda old: [float(old)] * count, Type.ARRAY, Type.FLOAT32)

    yield key_is("unknown", "tokenizer.ggml.model", lambda _: "sentencepiece")
    yield key_is("unknown", "tokenizer.ggml.pre", lambda _: "no-such", Type.STRING)
    yield key_is("with one more", TOKENS, lambda old: [*old, "<added>"])
    yield key_is("with one less", TOKENS, lambda old: old[:-1])
    yield key_is("with a repeat", TOKENS, lambda old: [*old[:400], old[399], *old[401:]])
    yield key_is("with two empty", TOKENS, lambda old: [*old[:400], "", "", *old[402:]])
    yield key_is("too short", types, lambda old: old[:-1])
    yield key_is("too long", types, lambda old: [*old, 1])
    yield key_is("as u32", types, list, Type.ARRAY, Type.UINT32)
    yield key_is("out of range", "tokenizer.ggml.bos_token_id", lambda _: 1_000_000)
    if scores in model.keys:
        yield key_is("too short", scores, lambda old: old[:-1])
        yield key_is("as i32", scores, lambda old: [int(score) for score in old], Type.ARRAY, Type.INT32)
        yield key_is("as f64", scores, list, Type.ARRAY, Type.FLOAT64)
    if merges in model.keys:
        yield no_key(merges)

    parts = ("blk.2.", "blk.3.ffn_up.weight", f"blk.0.{attention}.weight", "blk.1.attn_norm.weight", "ffn_down.weight")
    yield from map(no_tensors, (*parts, "token_embd.weight", "output_norm.weight"))
    if "blk.1.ffn_up.bias" in model.tensors:
        yield no_tensors("blk.1.ffn_up.bias")
        yield tensor_is("too short", "blk.1.ffn_up.bias", lambda old: old[:-1])
        yield tensor_is("as F16", "blk.1.ffn_up.bias", lambda old: old.astype(np.float16))
    for name in ("token_embd.weight", "blk.2.ffn_down.weight", f"blk.4.{attention}.weight", "output_norm.weight"):
        yield tensor_is("too short", name, lambda old: old[:-1])
    yield tensor_is("as F16", "blk.1.attn_norm.weight", lambda old: old.astype(np.float16))
    yield tensor_is("as a column", "blk.1.ffn_norm.weight", lambda old: old.reshape(-1, 1))
    yield tensor_is("as a row", "blk.1.ffn_norm.weight", lambda old: old.reshape(1, -1))
    yield copied("blk.1.rotary_emb.inv_freq", "output_norm.weight")
    yield copied("blk.1.attn_q_norm.weight", "output_norm.weight")
    yield copied(f"blk.{count}.attn_norm.weight", "output_norm.weight")
    yield "no tensors", "vocabulary", lambda model: model.tensors.clear()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ggufcheck", type=Path, required=True)
    parser.add_argument("--llama-completion", type=Path, required=True, help="llama.cpp's program")
    parser.add_argument("models", type=Path, nargs="+", help="small models with five layers or more")
    args = parser.parse_args()
    n_wrong = 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.gguf"
        for source in args.models:
            original = Model.read(source)
            for what, name, make in mistakes(original):
                model = Model(copy.copy(original.keys), copy.copy(original.tensors))
                make(model)
                model.write(path)
                complete = [
                    args.llama_completion,
                    "-m",
                    path,
                    "-p",
                    "Once",
                    "-n",
                    "2",
                    "-c",
                    "64",
                    "-t",
                    "1",
                    "-no-cnv",
                ]
                runs = (
                    subprocess.run(complete, stdin=subprocess.DEVNULL, capture_output=True, check=False).returncode == 0
                )
                output = subprocess.run([args.ggufcheck, "validate", path, "--json"], capture_output=True, check=False)
                report = json.loads(output.stdout)
                said = [report["kind"], *(problem["message"] for problem in report["problems"])]
                is_right = report["sound"] if runs else any(name in message for message in said)
                n_wrong += not is_right
                ours = report["problems"][0]["severity"] if report["problems"] else "nothing"
                print("ok" if is_right else "WRONG", source.name, what, "runs" if runs else "refused", ours, sep="\t")
    return int(n_wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
