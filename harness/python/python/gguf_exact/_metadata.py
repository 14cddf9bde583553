"""Keys, their values, and their GGUF types, which Python's own values do not show."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import numpy as np

from . import _html
from ._files import Files

_SPLIT_KEYS = ("split.no", "split.count", "split.tensors.count")


class Metadata(Mapping[str, Any]):
    """The keys in file order. A value becomes an int, float, bool, str or list when it is first asked for."""

    def __init__(self, files: Files | None = None) -> None:
        self._files = files
        keys = files.native.key_types() if files else []
        self._types = dict(keys)
        self._indices = {key: index for index, (key, _) in enumerate(keys)}
        self._values: dict[str, Any] = {}

    def type(self, key: str) -> str:
        """A key's GGUF type, such as "u32", "f32", "bool" or "string", or "string[]" for an array."""
        return self._types[key]

    def copy(self) -> "MutableMetadata":
        """A copy to change and give to `write`. That of a split model lacks the keys that tie its shards together."""
        return MutableMetadata(self)

    def __getitem__(self, key: str) -> Any:
        if key not in self._values:
            index = self._indices[key]
            assert self._files is not None
            self._values.setdefault(key, self._files.native.value(index))
        return self._values[key]

    def __contains__(self, key: object) -> bool:
        return key in self._types

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {list(self)}>"

    def _repr_html_(self) -> str:
        return _html.table(
            ("Key", "Type", "Value"), list(self), lambda key: (key, self.type(key), _html.brief(self[key]))
        )


class MutableMetadata(Metadata, MutableMapping[str, Any]):
    """Keys to write. A key keeps its type when it gets a new value.

    A new key takes its type from a str, a bool, a numpy number or array, or a list of those. Python's int and float
    have no width, and llama.cpp refuses a key of the wrong one, so those need `set`.
    """

    def __init__(self, keys: Mapping[str, Any] | None = None) -> None:
        super().__init__()
        if not isinstance(keys, Metadata):
            self.update(keys or {})
            return
        self._files, self._types, self._indices = keys._files, dict(keys._types), dict(keys._indices)
        self._values = {key: list(value) if isinstance(value, list) else value for key, value in keys._values.items()}
        if self._files and len(self._files.paths) > 1:
            for key in self._indices.keys() & _SPLIT_KEYS:
                del self[key]

    def set(self, key: str, value: Any, type: str) -> None:
        """Gives a key a value and a type, named as by `Metadata.type`."""
        self._types[key], self._values[key] = type, value
        self._indices.pop(key, None)

    def __setitem__(self, key: str, value: Any) -> None:
        self.set(key, value, self._types.get(key) or _type_of(key, value))

    def __delitem__(self, key: str) -> None:
        del self._types[key]
        self._values.pop(key, None)
        self._indices.pop(key, None)

    def _changes(self) -> list[tuple[str, str, Any]]:
        """Each key that was set, and each list that was handed out and so may have been changed in place."""
        changed = (key for key in self if key not in self._indices or isinstance(self._values.get(key), list))
        return [(key, self._types[key], self._values[key]) for key in changed]


def _type_of(key: str, value: Any) -> str:
    if isinstance(value, str | bytes):
        return "string"
    if isinstance(value, bool | np.bool_):
        return "bool"
    if isinstance(value, np.generic | np.ndarray) and value.dtype.kind in "iuf":
        return f"{value.dtype.kind}{8 * value.itemsize}" + "[]" * value.ndim
    if isinstance(value, list | tuple | np.ndarray) and len(types := {_type_of(key, item) for item in value}) == 1:
        return types.pop() + "[]"
    raise TypeError(
        f"key {key!r}: a Python {type(value).__name__} does not show its GGUF type. Start from `model.metadata.copy()`, "
        'which keeps the types, or give one: `np.uint32(7)`, or `metadata.set(key, 7, "u32")`'
    )
