"""An open model and its metadata."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from . import _native
from ._report import Problem, Report
from ._tensor import Tensors


class Metadata(Mapping[str, Any]):
    """The keys in file order. A value becomes an int, float, bool, str or list when it is first asked for."""

    def __init__(self, model: _native.Model) -> None:
        self._model = model
        self._indices = {key: index for index, key in enumerate(model.keys())}
        self._converted: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        if key not in self._converted:
            self._converted[key] = self._model.value(self._indices[key])
        return self._converted[key]

    def __contains__(self, key: object) -> bool:
        return key in self._indices

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __repr__(self) -> str:
        return f"<Metadata: {list(self)}>"


class Model:
    """A GGUF file, or all shards of a split model. `read` opens one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._model = _native.Model(path)

    @cached_property
    def metadata(self) -> Metadata:
        """The keys and their values, which the first shard holds."""
        return Metadata(self._model)

    @cached_property
    def tensors(self) -> Tensors:
        """The tensors, in order and by name."""
        return Tensors(self._model)

    @property
    def paths(self) -> list[Path]:
        """The shards in order, or the one file."""
        return self._model.paths()

    @property
    def data_offset(self) -> int:
        """Where the tensor data starts in the first of `paths`."""
        return self._model.data_offset()

    @cached_property
    def warnings(self) -> list[str]:
        """What is odd about the headers, and whether ggml or gguf-py refuses it."""
        return self._model.warnings()

    def check(self) -> Report:
        """Runs the checks of `ggufcheck validate`, which read all the data."""
        report = json.loads(self._model.check())
        return Report(**report | {"problems": [Problem(**problem) for problem in report["problems"]]})

    def __repr__(self) -> str:
        return f"<Model {str(self.paths[0])!r}>"


def read(path: str | os.PathLike[str]) -> Model:
    """Maps a GGUF file and, if it is any shard of a split model, the others. The files must not change meanwhile.

    Raises `OSError` if a file cannot be read, and `GgufError` if its header is bad or its data is cut short.
    """
    return Model(path)
