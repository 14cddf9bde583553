"""`write`, read back by gguf-py."""

import gguf
import numpy as np
import pytest

import gguf_exact
from gguf_exact import Blocks, GgufError, read, write
from support import assert_same, corpus, file_of, stories

TYPE = gguf.GGUFValueType


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.gguf"


def fields(path):
    found = gguf.GGUFReader(path).fields.items()
    return {key: (field.types, field.contents()) for key, field in found if not key.startswith("GGUF.")}


@pytest.mark.parametrize("case", [case for case in corpus("accept") if "split" not in case and "trailing" not in case])
def test_an_unchanged_copy_has_every_byte(out, case):
    model = read(file_of(case))
    write(out, model.metadata, model.tensors)
    assert out.read_bytes() == file_of(case).read_bytes()
    # Each value again, now by way of Python's objects.
    metadata = model.metadata.copy()
    metadata.update(model.metadata)
    write(out, metadata, {tensor.name: tensor.array() for tensor in model.tensors})
    assert out.read_bytes() == file_of(case).read_bytes()


def test_a_real_model_has_every_byte(out):
    model = read(stories())
    write(out, model.metadata, model.tensors)
    assert out.read_bytes() == stories().read_bytes()


def test_a_key_keeps_its_type_and_place(out):
    model = read(file_of("accept/everything"))
    metadata, expected = model.metadata.copy(), fields(model.paths[0])
    metadata["test.u32"], metadata["test.u16"], metadata["test.f32_array"] = 7, np.int64(8), [1, 0.5]
    metadata["test.string_array"].append("more")
    metadata.set("test.i8", 300, "u64")
    del metadata["test.bool"], expected["test.bool"]
    expected |= {
        "test.u32": ([TYPE.UINT32], 7),
        "test.u16": ([TYPE.UINT16], 8),
        "test.f32_array": ([TYPE.ARRAY, TYPE.FLOAT32], [1.0, 0.5]),
        "test.string_array": ([TYPE.ARRAY, TYPE.STRING], ["one", "", "three words here", "more"]),
        "test.i8": ([TYPE.UINT64], 300),
    }
    write(out, metadata, model.tensors)
    assert repr(fields(out)) == repr(expected)
    assert len(model.metadata["test.string_array"]) == 3


def test_a_new_key_has_the_type_that_its_value_shows(out):
    write(out, {"a": "x", "b": True, "c": np.uint16(2), "d": np.array([1.5], ">f4"), "e": ["y"], "f": [np.int8(1)]})
    assert [types[-1].name for types, _ in fields(out).values()] == [
        "STRING",
        "BOOL",
        "UINT16",
        "FLOAT32",
        "STRING",
        "INT8",
    ]
    assert [value for _, value in fields(out).values()] == ["x", True, 2, [1.5], ["y"], [1]]


@pytest.mark.parametrize("value", [7, 0.5, [1], [], ["a", True], None])
def test_a_type_is_never_guessed(out, value):
    with pytest.raises(TypeError, match="key 'k'.*metadata.copy"):
        write(out, {"k": value})


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (-1, "u32"),
        (1 << 32, "u32"),
        (1.5, "i32"),
        (1e39, "f32"),
        (2, "bool"),
        ("ab", "string[]"),
        (1, "u7"),
        (1, "u8[]"),
    ],
)
def test_a_value_that_does_not_fit_is_named(out, value, name):
    metadata = gguf_exact.MutableMetadata()
    metadata.set("k", value, name)
    with pytest.raises((TypeError, ValueError), match='key "k" cannot be written as'):
        write(out, metadata)


def test_text_that_is_not_utf8_keeps_its_bytes(out):
    model = read(file_of("disputed/text-invalid-utf8"))
    write(out, {"test.text": model.metadata["test.text"]})
    assert b"caf\xe9" in out.read_bytes()


def test_arrays_and_blocks_come_back(out):
    values = np.random.default_rng(0).normal(size=(2, 3, 32)).astype(np.float32)
    blocks = gguf.quantize(values, gguf.GGMLQuantizationType.Q4_0)
    arrays = {"f": values.T, "big": values.astype(">f2"), "i": np.arange(5, dtype=np.int64)[::2]}
    write(out, {}, arrays | {"now": Blocks("Q4_0", blocks), "later": Blocks(2, lambda: blocks, values.shape)})
    found = gguf.GGUFReader(out).tensors
    assert [tensor.tensor_type.name for tensor in found] == ["F32", "F16", "I64", "Q4_0", "Q4_0"]
    for tensor, expected in zip(found, [values.T, values.astype("f2"), arrays["i"], blocks, blocks], strict=True):
        assert_same(tensor.data, expected)


def test_shards_become_one_file(out):
    model = read(file_of("accept/split-00001-of-00003"))
    write(out, model.metadata, model.tensors)
    assert list(fields(out)) == ["general.architecture"] and len(gguf.GGUFReader(out).tensors) == 3


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("tensors", "error", "words"),
    [
        ({"n" * 64: Blocks("F32", interrupt, [1])}, GgufError, "64 bytes"),
        ({"t": np.zeros([1] * 5, np.float32)}, GgufError, "4 dimensions"),
        ({"t": np.zeros(4, np.uint8)}, TypeError, "uint8"),
        ({"t": Blocks("Q8_0", np.zeros((1, 17), np.float16))}, TypeError, "quantize"),
        ({"t": Blocks("Q8_0", lambda: np.zeros(34, np.uint8), [64])}, GgufError, "68 bytes, but 34"),
        ({"t": Blocks("F32", lambda: np.zeros((2, 3), np.float32), [3, 2])}, ValueError, "shape"),
        ({"t": Blocks("F32", interrupt)}, TypeError, "needs a shape"),
        ({"t": Blocks("F32", interrupt, [1])}, KeyboardInterrupt, None),
    ],
)
def test_a_failure_leaves_the_old_file(out, tensors, error, words):
    out.write_text("old")
    with pytest.raises(error, match=words):
        write(out, {}, tensors)
    assert out.read_text() == "old" and list(out.parent.iterdir()) == [out]


def test_a_missing_folder_is_an_os_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="out.gguf"):
        write(tmp_path / "absent" / "out.gguf", {})
