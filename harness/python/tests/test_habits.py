"""What a Python programmer tries first: threads, processes, indexing, `with` and notebooks."""

import json
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import sysconfig
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import gguf
import numpy as np
import pytest

import gguf_exact
from support import assert_same, file_of

Q8_0 = gguf.GGMLQuantizationType.Q8_0


def model_of(path, shape):
    blocks = gguf.quantize(np.random.default_rng(0).normal(size=shape).astype(np.float32), Q8_0)
    gguf_exact.write(path, {}, {"w": gguf_exact.Blocks("Q8_0", blocks)})
    return gguf_exact.read(path), gguf.dequantize(blocks, Q8_0)


def test_threads_share_a_tensor(tmp_path):
    model, values = model_of(tmp_path / "m.gguf", (8, 512, 512))
    tensor = model.tensors["w"]
    jobs = [tensor.array, lambda: tensor[...], lambda: gguf_exact.dequantize(tensor.raw, "Q8_0")] * 20
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda job: np.array_equal(job(), values), jobs))


def test_spawned_workers_take_models_and_tensors(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, values = model_of("m.gguf", (4, 512, 64))
    tensor = model.tensors["w"]
    assert len(pickle.dumps([model, tensor])) < 2000
    monkeypatch.chdir(tmp_path.parent)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(pool.submit(np.asarray, tensor).result(60), values)
        assert pool.submit(gguf_exact.Model.check, model).result(60).sound
        assert (
            pool.submit(dict, gguf_exact.read(file_of("accept/plain")).metadata).result(60)["test.after"] == 0x01020304
        )


def test_a_pickle_notices_that_its_file_was_replaced(tmp_path):
    with model_of(tmp_path / "m.gguf", (2, 32))[0] as model:
        pickled = pickle.dumps(model.tensors["w"])
    model_of(tmp_path / "m.gguf", (4, 32))
    with pytest.raises(gguf_exact.GgufError, match="has changed"):
        pickle.loads(pickled).array()


def random_part(rng, length):
    def number():
        return int(rng.integers(-length - 1, length + 1))

    def end():
        return number() if rng.random() < 0.7 else None

    return [
        number,
        lambda: slice(end(), end()),
        lambda: slice(end(), end(), int(rng.choice([-33, -2, -1, 2, 40]))),
        lambda: [number(), number()],
        lambda: np.array([[number()], [number()]]),
        lambda: rng.random(length) < 0.5,
        lambda: [None, ..., [], True, np.int8(1), np.array(0), np.ones((3, 4), bool), 1.5][rng.integers(8)],
    ][rng.integers(7)]()


@pytest.mark.parametrize("shape", [(96,), (5, 96), (3, 4, 64), (3, 4, 2, 64)])
def test_indexing_is_numpys(tmp_path, shape):
    (model, values), rng, compared = model_of(tmp_path / "m.gguf", shape), np.random.default_rng(1), 0
    for _ in range(1500):
        parts = [random_part(rng, length) for length in (*shape, 2)[: rng.integers(len(shape) + 2)]]
        index = parts[0] if len(parts) == 1 else tuple(parts)
        try:
            expected = values[index]
        except IndexError:
            with pytest.raises(IndexError):
                model.tensors[0][index]
        else:
            actual, compared = model.tensors[0][index], compared + 1
            assert type(actual) is type(expected) and np.array_equal(actual, expected), index
    assert compared > 500


@pytest.mark.parametrize("index", [3, slice(2, 3), [5], (..., slice(32)), (slice(None), 7)], ids=str)
def test_indexing_decodes_only_its_part(tmp_path, index):
    model, values = model_of(tmp_path / "m.gguf", (32, 32, 1024))
    tracemalloc.start()
    part = model.tensors[0][index]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(part, values[index]) and peak < values.nbytes / 8


@pytest.mark.parametrize("case", ["accept/shape-none", "accept/shape-zero", "accept/shape-zero-rows", "values/i64"])
def test_numpy_takes_a_tensor_for_its_values(case):
    for tensor in gguf_exact.read(file_of(case)).tensors:
        assert tensor
        assert_same(np.asarray(tensor), tensor.array())
        assert_same(tensor[...], tensor.array())
        assert_same(np.array(tensor, np.float64), tensor.array().astype(np.float64))


@pytest.mark.parametrize("kind", ["blocks", "numbers"])
def test_big_endian_bytes_stay_marked(tmp_path, kind):
    big, little = (gguf_exact.read(file_of(f"disputed/{order}-endian-{kind}")) for order in ("big", "little"))
    stored = big.paths[0].read_bytes()
    for swapped, plain in zip(big.tensors, little.tensors, strict=True):
        raw = swapped.raw
        assert raw.tobytes() == stored[swapped.offset :][: swapped.n_bytes]
        for same in (raw, raw.copy(), np.asarray(raw), np.ascontiguousarray(raw[:]), pickle.loads(pickle.dumps(raw))):
            assert_same(gguf_exact.dequantize(same, swapped.type), plain.array())
        assert_same(gguf_exact.dequantize(raw[1], swapped.type), plain[1])
        assert_same(swapped[1, 1:], plain[1, 1:])
    gguf_exact.write(tmp_path / "m", big.metadata, {it.name: gguf_exact.Blocks(it.type, it.raw) for it in big.tensors})
    assert (tmp_path / "m").read_bytes() == little.paths[0].read_bytes()


def test_with_closes_the_files_but_not_a_view(tmp_path):
    path = shutil.copy(file_of("accept/plain"), tmp_path)
    with gguf_exact.read(path) as model:
        tensor = model.tensors.get("after")
        raw, stored = tensor.raw, tensor.raw.tobytes()
        assert model.tensors.get("absent") is None and model.tensors.get("absent", 7) == 7
    with pytest.raises(ValueError, match="closed"):
        tensor.array()
    assert raw.tobytes() == stored and "closed" in repr(model)
    del raw
    if sys.platform == "linux":
        with open("/proc/self/maps") as maps:
            assert os.fspath(path) not in maps.read()


def test_a_keys_type_is_the_files():
    path = file_of("accept/everything")
    metadata = gguf_exact.read(path).metadata
    for key, field in list(gguf.GGUFReader(path).fields.items())[3:]:
        name = field.types[-1].name.lower().replace("uint", "u").replace("int", "i").replace("float", "f")
        assert metadata.type(key) == name + "[]" * (len(field.types) - 1)


def test_a_model_shows_what_it_is_and_text_stays_text():
    model = gguf_exact.read(file_of("accept/text-markup"))
    assert repr(model).endswith("architecture 'ggufcheck', 18 values in 2 F32 tensors>")
    page = model._repr_html_()
    assert "<script>" not in page and "<b>" not in page and "&lt;b&gt;" in page and "(3, 5)" in page
    assert "caf" in gguf_exact.read(file_of("disputed/name-invalid-utf8"))._repr_html_().encode().decode()


def test_weights_have_their_scale_and_their_shape(tmp_path):
    stored, scales = np.arange(24, dtype=np.float32).reshape(2, 3, 4), np.float32([0.5, 3])
    tensors = {"blk.0.ffn_up_exps.weight": stored, "blk.0.ffn_up_exps.scale": scales, "w": stored}
    gguf_exact.write(tmp_path / "m.gguf", {"comfy.gguf.orig_shape.w": np.int32([6, 4])}, tensors)
    scaled, _, reshaped = gguf_exact.read(tmp_path / "m.gguf").tensors
    assert_same(scaled.weights(), stored * scales[:, None, None])
    assert_same(scaled.array(), stored)
    assert_same(reshaped.weights(), stored.reshape(6, 4))


@pytest.mark.parametrize(("case", "status"), [("accept/plain", 0), ("reject/ends-in-data", 1), ("absent", 2)])
def test_the_command_is_installed(case, status):
    program = shutil.which("ggufcheck", path=sysconfig.get_path("scripts"))
    ran = subprocess.run([program, "validate", "--json", file_of(case)], capture_output=True, check=False)
    assert ran.returncode == status
    assert b"absent.gguf" in ran.stderr if status == 2 else json.loads(ran.stdout)["sound"] == (status == 0)
