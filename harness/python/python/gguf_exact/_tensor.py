"""The tensors of an open model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native
from ._decode import decode
from ._types import TYPES


@dataclass(frozen=True, eq=False)
class Tensor:
    """One tensor. It keeps its file mapped."""

    name: str
    #: In numpy's order, with the row length last: the reverse of ggml's `ne`.
    shape: tuple[int, ...]
    #: Such as "Q4_K", or "unknown id 99".
    type: str
    #: Where the data starts, from the start of `path`.
    offset: int
    #: None if the type is unknown.
    n_bytes: int | None
    #: The file or shard that holds it.
    path: Path = field(repr=False)
    _model: _native.Model = field(repr=False)
    _place: tuple[int, int] = field(repr=False)

    @property
    def raw(self) -> NDArray[np.uint8]:
        """A read-only view of the bytes as stored, with a row's bytes along the last axis."""
        data, ty = self._model.data(self._place), TYPES[self.type]
        *outer, row_len = self.shape or (1,)
        return data.reshape(*outer, row_len // ty.block_len * ty.block_bytes)

    def array(
        self, rows: slice | range | None = None, *, dtype: DTypeLike | None = None, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """Decodes the values into a new array, or into `out`, which must have their shape.

        `rows` picks adjacent rows, counted over all outer axes, and gives a matrix. `dtype` is float32 or float16.
        Without it, the result has the dtype of `out`, or else the one in `TYPES`, which loses nothing.
        """
        *outer, row_len = self.shape or (1,)
        picked = _pick(rows, math.prod(outer))
        blocks = self._model.blocks(self._place, picked.start * row_len, picked.stop * row_len)
        return decode(TYPES[self.type], blocks, self.shape if rows is None else (len(picked), row_len), dtype, out)


def _pick(rows: slice | range | None, n_rows: int) -> range:
    """A slice is cut to fit, as everywhere in Python. A range names its rows, so they must exist."""
    if rows is None:
        return range(n_rows)
    picked = range(n_rows)[rows] if isinstance(rows, slice) else rows
    if not isinstance(picked, range):
        raise TypeError(f"rows must be a slice or a range, not {type(rows).__name__}")
    if picked.step != 1:
        raise ValueError(f"rows must be adjacent, but the step is {picked.step}")
    if picked and (picked.start < 0 or picked.stop > n_rows):
        raise IndexError(f"rows {picked.start}..{picked.stop} are not within 0..{n_rows}")
    return picked or range(0)


class Tensors:
    """The tensors of all shards in file order. Indexing and `in` also take a name."""

    def __init__(self, model: _native.Model) -> None:
        paths = model.paths()
        self._in_order = [
            Tensor(name, tuple(reversed(ne)), ty, offset, n_bytes, paths[place[0]], model, place)
            for name, ne, ty, offset, n_bytes, place in model.table()
        ]
        self._by_name = {tensor.name: tensor for tensor in self._in_order}

    @overload
    def __getitem__(self, key: int | str) -> Tensor: ...
    @overload
    def __getitem__(self, key: slice) -> list[Tensor]: ...
    def __getitem__(self, key: int | str | slice) -> Tensor | list[Tensor]:
        return self._by_name[key] if isinstance(key, str) else self._in_order[key]

    def __contains__(self, item: object) -> bool:
        return item in (self._by_name if isinstance(item, str) else self._in_order)

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self._in_order)

    def __len__(self) -> int:
        return len(self._in_order)

    def __repr__(self) -> str:
        return f"<Tensors: {len(self)}>"
