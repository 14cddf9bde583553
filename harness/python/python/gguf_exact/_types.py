"""The tensor types, as the Rust library describes them."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from . import _native

#: A type's name in any letter case, its id, or a member of gguf-py's `GGMLQuantizationType`.
QType: TypeAlias = str | SupportsIndex


@dataclass(frozen=True)
class TensorType:
    """A ggml type. Plain types have blocks of one value."""

    name: str
    id: int
    block_len: int
    block_bytes: int
    #: What holds its values without loss: float32, except for the integer types and F64.
    dtype: np.dtype[Any]


#: Every type, by name.
TYPES: Mapping[str, TensorType] = MappingProxyType(
    {
        name: TensorType(name, type_id, block_len, block_bytes, np.dtype(dtype))
        for name, type_id, block_len, block_bytes, dtype in _native.types()
    }
)
_BY_ID = {ty.id: ty for ty in TYPES.values()}


def find_type(qtype: QType) -> TensorType:
    ty = TYPES.get(qtype.upper()) if isinstance(qtype, str) else _BY_ID.get(operator.index(qtype))
    if ty is None:
        # Callers of gguf-py's `dequantize` catch this class.
        raise NotImplementedError(f"tensor type {qtype!r} is unknown; the types are {', '.join(TYPES)}")
    return ty
