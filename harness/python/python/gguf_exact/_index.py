"""Splitting a numpy index in two: the rows and blocks to decode, and what to pick from their values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._types import TensorType


def narrow(
    ty: TensorType, raw: NDArray[np.uint8], shape: tuple[int, ...], index: Any
) -> tuple[NDArray[np.uint8], tuple[Any, ...]]:
    """The part of `raw` that an index touches, and the index that picks the same values from that part."""
    # Items of no size cost no memory, and numpy raises its own errors.
    np.empty(shape, dtype=[])[index]
    parts = list(index) if isinstance(index, tuple) else [index]
    axis = 0
    for place, part in enumerate(parts):
        if part is None:
            continue
        if part is Ellipsis:
            axis = len(shape) - sum(map(_axes_taken, parts[place + 1 :]))
            continue
        if isinstance(part, slice):
            picked: Any = range(shape[axis])[part]
        elif (numbers := np.asarray(part)).dtype.kind in "iu" and numbers.size:
            picked = numbers.astype(np.intp) % max(shape[axis], 1)
        else:
            axis += _axes_taken(part)
            continue
        if axis < len(shape) - 1:
            raw, parts[place] = _outer(raw, axis, part, picked)
        elif (not isinstance(picked, range) or picked) and not ty.row_header_bytes:
            raw, parts[place] = _columns(ty, raw, picked)
        axis += 1
    return raw, tuple(parts)


def _axes_taken(part: Any) -> int:
    if part is None:
        return 0
    return np.ndim(part) if not isinstance(part, slice) and np.asarray(part).dtype == bool else 1


def _outer(raw: NDArray[np.uint8], axis: int, part: Any, picked: Any) -> tuple[NDArray[np.uint8], Any]:
    before: tuple[Any, ...] = (slice(None),) * axis
    if isinstance(picked, range):
        return raw[(*before, part)], slice(None)
    if np.ndim(picked) == 0:
        return raw[(*before, slice(picked, picked + 1))], 0
    distinct, places = np.unique(picked, return_inverse=True)
    return raw[(*before, distinct)], places.reshape(picked.shape)


def _columns(ty: TensorType, raw: NDArray[np.uint8], picked: Any) -> tuple[NDArray[np.uint8], Any]:
    ends = np.array([picked[0], picked[-1]]) if isinstance(picked, range) else picked
    first, last = int(ends.min()) // ty.block_len, int(ends.max()) // ty.block_len
    raw, skipped = raw[..., first * ty.block_bytes : (last + 1) * ty.block_bytes], first * ty.block_len
    if not isinstance(picked, range):
        return raw, picked - skipped
    stop = picked.stop - skipped
    return raw, slice(picked.start - skipped, stop if stop >= 0 else None, picked.step)
