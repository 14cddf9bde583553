"""The examples of docs/python.md, as they stand there."""

import shutil
import subprocess
import sys

import gguf
import numpy as np
import pytest

from gguf_exact import Blocks, read, write
from support import ROOT, stories

PAGE = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")


def example(heading, language="python"):
    return PAGE.split(f"\n## {heading}\n")[1].split(f"```{language}\n")[1].split("```")[0]


def run(code, folder, *arguments):
    return subprocess.check_output([sys.executable, "-X", "utf8", "-c", code, *arguments], cwd=folder, encoding="utf-8")


def test_reading_prints_what_it_shows():
    assert run(example("Read a model"), stories().parent) == example("Read a model", "text")


def test_changing_a_key_changes_only_its_bytes(tmp_path):
    shutil.copy(stories(), tmp_path)
    run(example("Change a key"), tmp_path)
    key = b"llama.context_length\x04\0\0\0"
    expected = stories().read_bytes().replace(key + (2048).to_bytes(4, "little"), key + (512).to_bytes(4, "little"))
    assert (tmp_path / "shorter.gguf").read_bytes() == expected != stories().read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_changing_a_key_takes_little_memory(tmp_path):
    tensors = {"large": np.ones((96, 1 << 20), np.int8)}
    write(tmp_path / "stories260K.gguf", {"llama.context_length": np.uint32(1)}, tensors)
    status = run(example("Change a key") + "print(open('/proc/self/status').read())", tmp_path)
    assert int(status.split("VmHWM:")[1].split()[0]) < 64 << 10
    assert read(tmp_path / "shorter.gguf").metadata["llama.context_length"] == 512


def test_quantizing_makes_the_model_that_gguf_py_would(tmp_path):
    rng = np.random.default_rng(0)
    types = {"a": "Q4_0", "norm": "F32", "b": "Q8_0", "c": "Q5_1", "kept": "F16"}
    values = {name: rng.normal(size=(3, 5, 64)).astype(np.float16) for name in types}
    made = {name: gguf.quantize(values[name].astype("f4"), gguf.GGMLQuantizationType[ty]) for name, ty in types.items()}
    write(tmp_path / "f16", {}, values)
    for file, change in [("expected", np.copy), ("like", np.zeros_like)]:
        tensors = {name: Blocks(ty, change(made[name])) for name, ty in types.items()}
        write(tmp_path / file, {"general.file_type": np.uint32(2)}, tensors)
    assert len(example("Quantize").splitlines()) < 25
    run(example("Quantize"), tmp_path, "f16", "like", "out")
    assert (tmp_path / "out").read_bytes() == (tmp_path / "expected").read_bytes()

    write(tmp_path / "imatrix", {}, {"a.in_sum2": rng.random((3, 64), np.float32), "a.counts": np.ones((3, 1), "f4")})
    run(example("Quantize"), tmp_path, "f16", "like", "weighted", "imatrix")
    weighted = read(tmp_path / "weighted").tensors
    assert [name for name in types if weighted[name].raw.tobytes() != made[name].tobytes()] == ["a"]
