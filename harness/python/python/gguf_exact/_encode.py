"""Numpy arrays of values as blocks."""

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._tensor import Tensor
from ._types import QType, TensorType, find_type

_KEPT_AS_FLOATS = {"F32": np.float32, "F16": np.float16}
#: Values at a time: enough for each core to be worth its thread.
_PIECE = min(os.cpu_count() or 1, 64) << 20


def quantize(data: ArrayLike, qtype: QType, importance: ArrayLike | None = None) -> NDArray[Any]:
    """Turns rows of whole blocks into the bytes that ggml makes of them, as gguf-py's `quantize` does.

    The result is uint8, with a row's bytes along the last axis; for F32 and F16 it is float32 and float16.
    `importance` has a number for each column, or for each column of each matrix, as `read_imatrix` gives them.
    """
    ty = find_type(qtype)
    if not _native.can_quantize(ty.id):
        # Callers of gguf-py's `quantize` catch this class.
        raise NotImplementedError(f"ggml has no quantizer for {ty.name}")
    values = data if isinstance(data, Tensor) else _real(data)
    *outer, columns = values.shape or (1,)
    if columns % ty.block_len:
        raise ValueError(f"a row of {columns} values is not a whole number of {ty.name} blocks of {ty.block_len}")
    weights = None if importance is None else np.require(_real(importance), np.float32, ["C", "A"]).ravel()
    if weights is not None and weights.size not in (columns, math.prod(outer[:-1]) * columns):
        raise ValueError(f"{weights.size} importances fit neither a row of {columns} values nor a row of each matrix")
    out = np.empty((*outer, ty.row_bytes(columns)), np.uint8)
    if out.size:
        _fill(ty, values, columns, weights, out.reshape(-1, out.shape[-1]))
    return out.view(_KEPT_AS_FLOATS[ty.name]).reshape(values.shape) if ty.name in _KEPT_AS_FLOATS else out


def _fill(
    ty: TensorType,
    values: Tensor | NDArray[Any],
    columns: int,
    importance: NDArray[np.float32] | None,
    out: NDArray[np.uint8],
) -> None:
    """Goes through the rows in pieces, so that no float32 copy of them all is made, and Ctrl-C is heard."""
    source = values if isinstance(values, Tensor) else values.reshape(-1, columns)
    matrices: Sequence[Any] = [None] if importance is None else list(importance.reshape(-1, columns))
    height = len(out) // len(matrices)
    buffer = np.empty((min(height, max(_PIECE // columns, 1)), columns), np.float32)
    for matrix, weights in enumerate(matrices):
        for first in range(matrix * height, (matrix + 1) * height, len(buffer)):
            rows = slice(first, min(first + len(buffer), (matrix + 1) * height))
            piece = buffer[: rows.stop - first]
            if isinstance(source, Tensor):
                source.array(rows, out=piece)
            elif source.dtype == np.float32 and source.flags.c_contiguous and source.flags.aligned:
                piece = source[rows]
            else:
                piece[...] = source[rows]
            _native.quantize(ty.id, piece.ravel(), columns, weights, out[rows].ravel(), first)


def read_imatrix(path: str | os.PathLike[str]) -> dict[str, NDArray[np.float32]]:
    """Each tensor's importances, as `llama-quantize` takes them from a file of `llama-imatrix` in either format."""
    return dict(_native.read_imatrix(path))


def _real(data: ArrayLike) -> NDArray[Any]:
    array = np.asarray(data)
    if array.dtype.kind in "cSUO":
        raise TypeError(f"only real numbers can be quantized, not {array.dtype}")
    return array
