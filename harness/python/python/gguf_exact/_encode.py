"""Numpy arrays of values as blocks."""

import math
import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._types import QType, find_type

_KEPT_AS_FLOATS = {"F32": np.float32, "F16": np.float16}


def quantize(data: ArrayLike, qtype: QType, importance: ArrayLike | None = None) -> NDArray[Any]:
    """Turns rows of whole blocks into the bytes that ggml makes of them, as gguf-py's `quantize` does.

    The result is uint8, with a row's bytes along the last axis; for F32 and F16 it is float32 and float16.
    `importance` has a number for each column, or for each column of each matrix, as `read_imatrix` gives them.
    """
    ty = find_type(qtype)
    if not _native.can_quantize(ty.id):
        # Callers of gguf-py's `quantize` catch this class.
        raise NotImplementedError(f"ggml has no quantizer for {ty.name}")
    values = _floats(data)
    *outer, columns = values.shape or (1,)
    if columns % ty.block_len:
        raise ValueError(f"a row of {columns} values is not a whole number of {ty.name} blocks of {ty.block_len}")
    weights = None if importance is None else _floats(importance).ravel()
    if weights is not None and weights.size not in (columns, math.prod(outer[:-1]) * columns):
        raise ValueError(f"{weights.size} importances fit neither a row of {columns} values nor a row of each matrix")
    out = np.empty((*outer, ty.row_bytes(columns)), np.uint8)
    if out.size:
        _native.quantize(ty.id, values.ravel(), columns, weights, out.ravel())
    return out.view(_KEPT_AS_FLOATS[ty.name]).reshape(values.shape) if ty.name in _KEPT_AS_FLOATS else out


def read_imatrix(path: str | os.PathLike[str]) -> dict[str, NDArray[np.float32]]:
    """Each tensor's importances, as `llama-quantize` takes them from a file of `llama-imatrix` in either format."""
    return dict(_native.read_imatrix(path))


def _floats(data: ArrayLike) -> NDArray[np.float32]:
    array = np.asarray(data)
    if array.dtype.kind in "cSUO":
        raise TypeError(f"only real numbers can be quantized, not {array.dtype}")
    return np.require(array, np.float32, ["C", "A"])
