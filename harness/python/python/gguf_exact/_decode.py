"""Blocks as numpy arrays of values."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._types import QType, TensorType, find_type

_FLOATS = (np.dtype(np.float32), np.dtype(np.float16))
_HUGE_PAGE = 2 << 20


class BigEndianBlocks(np.ndarray[Any, np.dtype[np.uint8]]):
    """Bytes from a big-endian file. A dtype cannot say that of blocks, so this class does, in views and copies too."""


def little_endian(ty: TensorType, data: NDArray[Any]) -> NDArray[Any]:
    """The same rows, contiguous and in ggml's byte order."""
    if not data.dtype.isnative:
        return np.ascontiguousarray(data, data.dtype.newbyteorder())
    marked: object = data
    while isinstance(marked, np.ndarray) and not isinstance(marked, BigEndianBlocks):
        marked = marked.base
    if data.dtype != np.uint8 or not isinstance(marked, BigEndianBlocks):
        return np.ascontiguousarray(data)
    swapped = np.array(data, order="C")
    _native.swap(ty.id, swapped.ravel())
    return swapped


def dequantize(
    data: NDArray[Any] | bytes | bytearray | memoryview,
    qtype: QType,
    *,
    dtype: DTypeLike | None = None,
    out: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Decodes an array whose last axis holds whole blocks, as gguf-py's `dequantize` does.

    `dtype` and `out` are those of `Tensor.array`. Without them, data that needs no decoding is viewed, not copied.
    """
    ty = find_type(qtype)
    array = data if isinstance(data, np.ndarray) else np.asarray(memoryview(data))
    shape, rows = ty.shape_of(array), little_endian(ty, array)
    if dtype is None and out is None and (ty.block_len, ty.block_bytes) == (1, ty.dtype.itemsize):
        return rows.view(ty.dtype).reshape(shape)
    return decode(ty, rows.ravel().view(np.uint8), shape, dtype, out)


def decode(
    ty: TensorType, blocks: NDArray[np.uint8], shape: tuple[int, ...], dtype: DTypeLike | None, out: NDArray[Any] | None
) -> NDArray[Any]:
    """Decodes flat little-endian blocks into `out`, or else into a new array."""
    if out is not None and not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a numpy array, not {type(out).__name__}")
    wanted = np.dtype(dtype) if dtype is not None else ty.dtype if out is None else out.dtype
    if wanted != ty.dtype and wanted not in _FLOATS:
        choices = " or ".join(dict.fromkeys(map(str, (ty.dtype, *_FLOATS))))
        raise TypeError(f"{ty.name} decodes to {choices}, not {wanted}")

    if out is None:
        out = _allocate(shape, wanted)
    elif (out.shape, out.dtype) != (shape, wanted):
        raise ValueError(f"out must be {wanted} of shape {shape}, not {out.dtype} of shape {out.shape}")
    elif not out.flags.carray or np.may_share_memory(out, blocks):
        np.copyto(out, decode(ty, blocks, shape, wanted, None))
        return out

    flat = np.asarray(out).ravel()
    if wanted in _FLOATS:
        _native.decode(ty.id, blocks, flat)
    else:
        np.copyto(flat, blocks.view(wanted))
    return out


def _allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Faulting in small pages costs more than decoding, so a large array starts on a huge one, which numpy asks for."""
    n_bytes = math.prod(shape) * dtype.itemsize
    if n_bytes < _HUGE_PAGE:
        return np.empty(shape, dtype)
    memory = np.empty(n_bytes + _HUGE_PAGE, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % _HUGE_PAGE)
