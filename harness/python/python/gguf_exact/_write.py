"""Writing a model, one tensor at a time."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._decode import little_endian
from ._metadata import MutableMetadata
from ._tensor import Tensor
from ._types import TYPES, QType, TensorType, find_type

_PLAIN = {"float32": "F32", "float16": "F16", "bfloat16": "BF16", "float64": "F64"}
_PLAIN |= {f"int{bits}": f"I{bits}" for bits in (8, 16, 32, 64)}


@dataclass(frozen=True, eq=False)
class Blocks:
    """The data of a tensor of any type, as `quantize` gives it, for `write`."""

    qtype: QType
    #: An array, or a function that makes it when its turn comes, so that only one is in memory at a time.
    data: NDArray[Any] | Callable[[], NDArray[Any]]
    #: Of the values, with the row length last. A function needs it.
    shape: Sequence[int] | None = None


def write(
    path: str | os.PathLike[str],
    metadata: Mapping[str, Any],
    tensors: Iterable[Tensor] | Mapping[str, Tensor | Blocks | NDArray[Any]] = (),
    *,
    allow_fork_types: bool = False,
) -> None:
    """Writes a GGUF file, which appears whole or not at all. Tensors of an open model are copied a piece at a time.

    Raises `GgufError`, before any data is made, if ggml or llama.cpp's loader would refuse the header.
    A type that only a fork of ggml has is written only with `allow_fork_types`.
    """
    keys = MutableMetadata(metadata)
    named = tensors.items() if isinstance(tensors, Mapping) else [(tensor.name, tensor) for tensor in tensors]
    source = keys._files.native if keys._files else None
    removed = [key for key, _ in source.key_types() if key not in keys] if source else []
    plans = [(name, _plan(name, data)) for name, data in named]
    _native.write(path, source, removed, keys._changes(), plans, allow_fork_types)


def _plan(name: str, data: Tensor | Blocks | NDArray[Any]) -> "_native.Copied | _native.Made":
    if isinstance(data, Tensor):
        return data._files.native, data._place
    if not isinstance(data, Blocks):
        if not isinstance(data, np.ndarray | np.generic) or data.dtype.name not in _PLAIN:
            given = getattr(data, "dtype", type(data).__name__)
            raise TypeError(f"tensor {name!r} is {given}, not a Tensor, Blocks, or an array of {', '.join(_PLAIN)}")
        data = Blocks(_PLAIN[data.dtype.name], data, data.shape)
    ty, given, shape = find_type(data.qtype), data.data, data.shape
    if shape is None:
        if callable(given):
            raise TypeError(f"tensor {name!r}: data that is made on demand needs a shape")
        shape = ty.shape_of(given)
    return ty.id, list(shape)[::-1], lambda: _flat(name, ty, tuple(shape), given() if callable(given) else given)


def _flat(name: str, ty: TensorType, shape: tuple[int, ...], data: NDArray[Any]) -> NDArray[np.uint8]:
    if data.dtype != np.uint8 and TYPES.get(_PLAIN.get(data.dtype.name, "")) != ty:
        raise TypeError(f"tensor {name!r}: {data.dtype} is not the data of {ty.name}; `quantize` makes that")
    if data.ndim > 1 and ty.shape_of(data) != shape:
        raise ValueError(f"tensor {name!r}: its data has the shape {ty.shape_of(data)}, not {shape}")
    return little_endian(ty, data).ravel().view(np.uint8)
