"""The tensor types, as the Rust library describes them."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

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
    #: Bytes in front of each row's blocks. None of ggml's own types has any.
    row_header_bytes: int = 0

    def row_bytes(self, columns: int) -> int:
        """Bytes in a row of this many values."""
        return self.row_header_bytes + columns // self.block_len * self.block_bytes

    def shape_of(self, data: NDArray[Any]) -> tuple[int, ...]:
        """The shape of the values in an array whose last axis holds a row's data."""
        *outer, items = data.shape or (1,)
        n_blocks, rest = divmod(items * data.itemsize - self.row_header_bytes, self.block_bytes)
        if rest or n_blocks < 0:
            whole = f"a whole number of {self.name} blocks of {self.block_bytes}"
            raise ValueError(f"a row of {items * data.itemsize} bytes is not {whole}")
        columns = n_blocks * self.block_len
        return () if data.ndim == 0 and columns == 1 else (*outer, columns)


#: Every type, by name.
TYPES: Mapping[str, TensorType] = MappingProxyType(
    {
        name: TensorType(name, type_id, block_len, block_bytes, np.dtype(dtype), row_header_bytes)
        for name, type_id, block_len, block_bytes, dtype, row_header_bytes in _native.types()
    }
)
_BY_ID = {ty.id: ty for ty in TYPES.values()}


def find_type(qtype: QType) -> TensorType:
    ty = TYPES.get(qtype.upper()) if isinstance(qtype, str) else _BY_ID.get(operator.index(qtype))
    if ty is None:
        # Callers of gguf-py's `dequantize` catch this class.
        raise NotImplementedError(f"tensor type {qtype!r} is unknown; the types are {', '.join(TYPES)}")
    return ty
