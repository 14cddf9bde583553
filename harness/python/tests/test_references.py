"""Every file of the corpus, and stories260K, against gguf-py itself and against the dumps recorded from ggml."""

import hashlib
import json
from pathlib import Path

import gguf
import pytest

import gguf_exact
from support import ROOT, assert_same, bits, corpus, file_of, stories

# The types that gguf-py cannot decode, such as Q8_K, are left to ggml. It takes Q8_1 blocks for 40 bytes.
GGUF_PY_DECODES = {"F32", "F16", "F64", "I8", "I16", "I32", "I64", *(ty.name for ty in gguf.quants._type_traits)}
WHOLE_FILES = [case for case in corpus("accept") if "split" not in case]


def assert_reads_as_gguf_py(path: Path) -> None:
    ours, theirs = gguf_exact.read(path), gguf.GGUFReader(path)
    metadata = {key: field.contents() for key, field in theirs.fields.items() if not key.startswith("GGUF.")}
    # `repr` tells 1 from True and 1.0, and 0.0 from -0.0, and makes a NaN equal to itself.
    assert repr(dict(ours.metadata)) == repr(metadata)
    assert ours.data_offset == theirs.data_offset
    for tensor, reference in zip(ours.tensors, theirs.tensors, strict=True):
        qtype, data = reference.tensor_type, reference.data
        assert (tensor.name, tensor.type) == (reference.name, qtype.name)
        assert (tensor.offset, tensor.n_bytes) == (reference.data_offset, reference.n_bytes)
        assert tensor.raw.tobytes() == data.tobytes()
        expected = data if data.dtype.kind == "i" or data.dtype == "f8" else gguf.dequantize(data, qtype)
        assert tensor.shape == expected.shape
        assert_same(tensor.array(), expected)
        assert_same(gguf_exact.dequantize(data, qtype), expected)
        assert_same(gguf_exact.dequantize(tensor.raw, tensor.type).reshape(tensor.shape), expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning:gguf")
@pytest.mark.parametrize("case", WHOLE_FILES + [f"values/{name.lower()}" for name in sorted(GGUF_PY_DECODES)])
def test_corpus_reads_as_in_gguf_py(case: str) -> None:
    assert_reads_as_gguf_py(file_of(case))


def test_stories_reads_as_in_gguf_py() -> None:
    assert_reads_as_gguf_py(stories())


@pytest.mark.parametrize("name", gguf_exact.TYPES)
def test_values_have_the_recorded_digests(name: str) -> None:
    case = f"values/{name.lower()}"
    recorded: dict[str, str] = {}
    for path in ROOT.glob(f"reference/dumps/*/{case}.json"):
        tensors = json.loads(path.read_bytes())["dump"].get("tensors", [])
        recorded |= {tensor["name"]: tensor["sha256"] for tensor in tensors if "sha256" in tensor}
    tensors = gguf_exact.read(file_of(case)).tensors
    assert {tensor.name: hashlib.sha256(bits(tensor.array())).hexdigest() for tensor in tensors} == recorded


@pytest.mark.parametrize("case", corpus("reject"))
def test_bad_files_are_refused_by_name(case: str) -> None:
    with pytest.raises(gguf_exact.GgufError, match=file_of(case).name):
        gguf_exact.read(file_of(case))


@pytest.mark.parametrize("kind", ["blocks", "numbers"])
def test_big_endian_files_give_the_values_of_their_twins(kind: str) -> None:
    big, little = (gguf_exact.read(file_of(f"disputed/{order}-endian-{kind}")) for order in ("big", "little"))
    for swapped, plain in zip(big.tensors, little.tensors, strict=True):
        assert_same(swapped.array(), plain.array())
