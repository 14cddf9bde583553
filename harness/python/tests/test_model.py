"""`read`, and what it gives."""

import gc
import multiprocessing
import pickle
import shutil
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import pytest
from numpy.typing import NDArray

import gguf_exact
from support import assert_same, file_of

Q8_0 = gguf.GGMLQuantizationType.Q8_0
BLOCKS = gguf.quantize(np.random.default_rng(0).normal(size=(2, 3, 64)).astype(np.float32), Q8_0)
VALUES = gguf.dequantize(BLOCKS, Q8_0)


def write(path: Path, blocks: NDArray[Any]) -> Path:
    writer = gguf.GGUFWriter(path, "test")
    writer.add_tensor("weights", blocks, raw_dtype=Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return write(tmp_path / "model.gguf", BLOCKS)


@pytest.fixture
def tensor(path: Path) -> gguf_exact.Tensor:
    return gguf_exact.read(path).tensors["weights"]


def test_tensors_are_found_by_index_and_by_name() -> None:
    path = file_of("accept/everything")
    tensors, names = gguf_exact.read(str(path)).tensors, [tensor.name for tensor in gguf.GGUFReader(path).tensors]
    assert [tensors[name] for name in names] == list(tensors) == tensors[:]
    assert tensors[-1].name == names[-1]
    assert names[0] in tensors and tensors[0] in tensors and "absent" not in tensors
    with pytest.raises(KeyError, match="absent"):
        tensors["absent"]


def test_metadata_is_a_mapping_that_converts_once() -> None:
    metadata = gguf_exact.read(file_of("accept/array-string")).metadata
    assert metadata["general.architecture"] == "ggufcheck"
    assert metadata.get("absent", 7) == 7 and "absent" not in metadata
    assert all(metadata[key] is metadata[key] for key in metadata)


def test_text_that_is_not_utf8_keeps_its_bytes() -> None:
    model = gguf_exact.read(file_of("disputed/text-invalid-utf8"))
    assert model.metadata["test.text"].encode(errors="surrogateescape") == b"caf\xe9"
    (warning,) = model.warnings
    assert "text-invalid-utf8.gguf: invalid-utf8" in warning
    assert "caf\udce9" in gguf_exact.read(file_of("disputed/name-invalid-utf8")).tensors


def test_any_shard_opens_the_whole_model() -> None:
    shards = [file_of(f"accept/split-0000{number}-of-00003") for number in (1, 2, 3)]
    expected = [(shard, tensor) for shard in shards for tensor in gguf.GGUFReader(shard).tensors]
    model = gguf_exact.read(shards[1])
    assert model.paths == shards and model.metadata["split.no"] == 0
    for ours, (shard, theirs) in zip(model.tensors, expected, strict=True):
        assert (ours.name, ours.path, ours.offset) == (theirs.name, shard, theirs.data_offset)
        assert_same(ours.array(), gguf.dequantize(theirs.data, theirs.tensor_type))


def test_errors_are_ordinary_exceptions_that_name_the_cause(tmp_path: Path, path: Path) -> None:
    with pytest.raises(FileNotFoundError, match="absent.gguf"):
        gguf_exact.read(tmp_path / "absent.gguf")
    with pytest.raises(OSError, match="not a regular file"):
        gguf_exact.read(tmp_path)
    with pytest.raises(gguf_exact.GgufError, match="shard 2 of 3 is missing"):
        gguf_exact.read(shutil.copy(file_of("accept/split-00001-of-00003"), tmp_path))
    path.write_text("<!doctype html><title>404</title>")
    with pytest.raises(ValueError, match="it is an HTML page") as raised:
        gguf_exact.read(path)
    assert isinstance(pickle.loads(pickle.dumps(raised.value)), gguf_exact.GgufError)


def test_a_tensor_of_unknown_type_is_listed_but_not_decoded() -> None:
    tensor = gguf_exact.read(file_of("disputed/type-removed")).tensors[0]
    assert (tensor.type, tensor.n_bytes) == ("unknown id 4", None)
    with pytest.raises(gguf_exact.GgufError, match="Ollama"):
        tensor.array()
    with pytest.raises(gguf_exact.GgufError, match="Ollama"):
        _ = tensor.raw


@pytest.mark.parametrize("rows", [slice(2, 5), slice(-2, None), slice(4, 99), slice(5, 2), range(1, 6), range(0)])
def test_rows_count_over_all_outer_axes(tensor: gguf_exact.Tensor, rows: slice | range) -> None:
    assert_same(tensor.array(rows), VALUES.reshape(6, 64)[rows])


@pytest.mark.parametrize(
    ("rows", "error"),
    [(range(7), IndexError), (range(-1, 2), IndexError), (slice(0, 4, 2), ValueError), (3, TypeError)],
)
def test_bad_rows_are_refused(tensor: gguf_exact.Tensor, rows: Any, error: type[Exception]) -> None:
    with pytest.raises(error, match="rows"):
        tensor.array(rows)


def test_f16_is_the_exact_value_rounded_once(tensor: gguf_exact.Tensor) -> None:
    assert_same(tensor.array(dtype=np.float16), VALUES.astype(np.float16))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("order", ["C", "F"])
def test_out_is_filled_and_returned(tensor: gguf_exact.Tensor, dtype: Any, order: Any) -> None:
    out = np.zeros(VALUES.shape, dtype, order)
    assert tensor.array(out=out) is out
    assert_same(out, VALUES.astype(dtype))


def test_a_bad_out_is_refused(tensor: gguf_exact.Tensor) -> None:
    with pytest.raises(ValueError, match=r"shape \(2, 3, 64\), not float32 of shape \(64, 3, 2\)"):
        tensor.array(out=np.zeros((64, 3, 2), np.float32))
    with pytest.raises(TypeError, match="float32 or float16, not float64"):
        tensor.array(out=np.zeros(VALUES.shape))
    with pytest.raises(ValueError, match="read-only"):
        tensor.array(out=np.frombuffer(bytes(VALUES.nbytes), np.float32).reshape(VALUES.shape))


def test_an_array_is_the_callers_own() -> None:
    tensor = gguf_exact.read(file_of("accept/plain")).tensors[0]
    values = tensor.array()
    assert tensor.type == "F32" and values.flags.writeable and not np.shares_memory(values, tensor.raw)


def test_raw_is_read_only_and_outlives_the_model(path: Path) -> None:
    raw = gguf_exact.read(path).tensors[0].raw
    gc.collect()
    assert_same(raw, BLOCKS)
    with pytest.raises(ValueError, match="read-only"):
        raw[0] = 1
    for view in (raw, raw.base):
        assert isinstance(view, np.ndarray)
        with pytest.raises(ValueError, match="WRITEABLE"):
            view.flags.writeable = True


def test_check_finds_a_nan_scale(path: Path, tmp_path: Path) -> None:
    assert gguf_exact.read(path).check() == gguf_exact.Report(True, "accepts", 1, 1, [])
    blocks = BLOCKS.reshape(12, 34).copy()
    blocks[5, :2] = np.array([np.nan], np.float16).view(np.uint8)
    damaged = write(tmp_path / "damaged.gguf", blocks)
    report = gguf_exact.read(damaged).check()
    (problem,) = report.problems
    assert not report
    assert (problem.kind, problem.tensor, problem.block) == ("non-finite-scale", "weights", 5)
    assert problem.offset == gguf.GGUFReader(damaged).data_offset + 5 * 34


def is_sound(path: Path) -> bool:
    return gguf_exact.read(path).check().sound


@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_check_works_before_and_after_a_fork(path: Path) -> None:
    assert is_sound(path)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(is_sound, [path]).get(timeout=60)
