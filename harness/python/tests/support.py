"""The corpus, and the comparison that all tests use."""

import os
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
    path = Path(os.environ.get("GGUFCHECK_MODELS", "")) / "stories260K.gguf"
    if not path.is_file():
        pytest.skip("stories260K.gguf is not in the folder that GGUFCHECK_MODELS names")
    return path.resolve()


def bits(values: NDArray[Any]) -> bytes:
    """The bytes, with every NaN made the same one."""
    return (np.where(np.isnan(values), np.nan, values) if values.dtype.kind == "f" else values).tobytes()


def assert_same(actual: NDArray[Any], expected: NDArray[Any]) -> None:
    __tracebackhide__ = True
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if bits(actual) != bits(expected):
        pytest.fail(f"the bits differ:\n{actual}\n{expected}")
