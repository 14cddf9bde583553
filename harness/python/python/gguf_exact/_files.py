"""The open files that a model, its metadata and its tensors share."""

import os
from pathlib import Path
from typing import Any

from . import _native


class Files:
    """It can be closed, and it pickles as its path, to be opened again where it is next used."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._open: _native.Model | None = _native.Model(path)
        self.closed = False
        self.paths = self._open.paths()
        self._absolute = [shard.absolute() for shard in self.paths]
        self._stamps = _stamps(self._absolute)

    @property
    def native(self) -> _native.Model:
        if self.closed:
            raise ValueError(f"{self.paths[0]}: the model is closed")
        model = self._open
        if model is None:
            model = _native.Model(self._absolute[0])
            if _stamps(self._absolute) != self._stamps:
                raise _native.GgufError(f"{self.paths[0]}: the model has changed since it was read")
            self._open = model
        return model

    def close(self) -> None:
        self.closed, self._open = True, None

    def __getstate__(self) -> dict[str, Any]:
        # An error while unpickling would hang a process pool, so nothing is opened until it is needed.
        return self.__dict__ | {"_open": None}


def _stamps(paths: list[Path]) -> list[tuple[int, int]]:
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, paths)]
