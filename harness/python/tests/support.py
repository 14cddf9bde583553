"""The corpus, and the comparison that all tests use."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[3]
CORPUS = ROOT / "corpus" / "files"


def corpus(folder: str) -> list[str]:
    """The cases of a folder, such as "values/q4_k"."""
    cases = sorted(f"{folder}/{path.stem}" for path in (CORPUS / folder).glob("*.gguf"))
    assert cases
    return cases


def file_of(case: str) -> Path:
    return CORPUS / f"{case}.gguf"


def stories() -> Path:
    """Where `ggufcheck test` looks for it: in GGUFCHECK_MODELS, and then in the cache that it downloads to."""
    linux = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    usual = {"darwin": "~/Library/Caches", "win32": "~/AppData/Local"}.get(sys.platform, linux)
    cache = Path(os.environ.get("GGUFCHECK_CACHE") or Path(usual, "ggufcheck").expanduser())
    for folder in (Path(os.environ.get("GGUFCHECK_MODELS", "")), *cache.glob("model-*")):
        if (path := folder / "stories260K.gguf").is_file():
            return path.resolve()
    pytest.skip("stories260K.gguf is not in GGUFCHECK_MODELS or the cache; `ggufcheck test` downloads it")


def bits(values: NDArray[Any]) -> bytes:
    """The bytes, with every NaN made the same one."""
    return (np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values).tobytes()


def assert_same(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    __tracebackhide__ = True
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if bits(actual) != bits(expected):
        pytest.fail(f"the bits differ:\n{actual}\n{expected}")
