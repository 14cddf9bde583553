"""The tensors of an open model."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _html
from ._decode import BigEndianBlocks, decode, little_endian
from ._files import Files
from ._index import narrow
from ._types import TYPES

_Default = TypeVar("_Default")


@dataclass(frozen=True, eq=False)
class Tensor:
    """One tensor. It keeps its file mapped, and indexing it decodes only the part that is picked."""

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
    _files: Files = field(repr=False)
    _place: tuple[int, int] = field(repr=False)

    @property
    def raw(self) -> NDArray[np.uint8]:
        """A read-only view of the bytes as stored, with a row's bytes along the last axis."""
        data, is_big_endian = self._files.native.data(self._place)
        *outer, row_len = self.shape or (1,)
        # Reshaped after it is marked, so that `np.asarray` of it has a marked base.
        data = data.view(BigEndianBlocks) if is_big_endian else data
        return data.reshape(*outer, TYPES[self.type].row_bytes(row_len))

    def array(
        self, rows: slice | range | None = None, *, dtype: DTypeLike | None = None, out: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """Decodes the values into a new array, or into `out`, which must have their shape.

        `rows` picks adjacent rows, counted over all outer axes, and gives a matrix. `dtype` is float32 or float16.
        Without it, the result has the dtype of `out`, or else the one in `TYPES`, which loses nothing.
        """
        *outer, row_len = self.shape or (1,)
        picked = _pick(rows, math.prod(outer))
        raw = self._decodable()
        raw = raw.reshape(math.prod(outer), raw.shape[-1])[picked.start : picked.stop]
        return self._decode(raw, self.shape if rows is None else (len(picked), row_len), dtype, out)

    def weights(self) -> NDArray[Any]:
        """The values that the model means, as `ggufcheck export` gives them.

        They are those of `array`, times the tensor's `.scale` sibling where llama.cpp applies one, and in the shape
        that ComfyUI's converter noted, if it did.
        """
        ne, scaled = self._files.native.weights(self._place)
        return (self.array() if scaled is None else scaled).reshape(ne[::-1])

    def __getitem__(self, index: Any) -> Any:
        if not self.shape:
            return self.array()[index]
        raw = self._decodable()
        raw, rest = narrow(TYPES[self.type], raw, self.shape, index)
        return self._decode(raw, TYPES[self.type].shape_of(raw), None, None)[rest]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a tensor's values are decoded into new memory; `raw` is the view of its bytes")
        return np.asarray(self.array(), dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor of no dimensions has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True

    def _decodable(self) -> NDArray[np.uint8]:
        self._files.native.check_decodable(self._place)
        return self.raw

    def _decode(
        self, raw: NDArray[np.uint8], shape: tuple[int, ...], dtype: DTypeLike | None, out: NDArray[Any] | None
    ) -> NDArray[Any]:
        ty = TYPES[self.type]
        return decode(ty, little_endian(ty, raw).ravel(), shape, dtype, out)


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

    def __init__(self, files: Files) -> None:
        self._in_order = [
            Tensor(name, tuple(reversed(ne)), ty, offset, n_bytes, files.paths[place[0]], files, place)
            for name, ne, ty, offset, n_bytes, place in files.native.table()
        ]
        self._by_name = {tensor.name: tensor for tensor in self._in_order}

    @overload
    def get(self, name: str) -> Tensor | None: ...
    @overload
    def get(self, name: str, default: _Default) -> Tensor | _Default: ...
    def get(self, name: str, default: object = None) -> object:
        """The tensor of this name, or else `default`."""
        return self._by_name.get(name, default)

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
        return f"<Tensors: {self._summary()}>"

    def _repr_html_(self) -> str:
        heading = ("Tensor", "Type", "Shape", "Bytes")
        return _html.table(heading, self._in_order, lambda it: (it.name, it.type, it.shape, it.n_bytes))

    def _summary(self) -> str:
        types = ", ".join(f"{count} {ty}" for ty, count in Counter(tensor.type for tensor in self).most_common())
        return f"{sum(math.prod(tensor.shape) for tensor in self):,} values in {types or 'no'} tensors"
