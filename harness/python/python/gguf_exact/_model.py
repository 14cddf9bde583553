"""An open model."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from . import _html
from ._files import Files
from ._metadata import Metadata
from ._report import Problem, Report
from ._tensor import Tensors

if TYPE_CHECKING:
    from typing_extensions import Self


class Model:
    """A GGUF file, or all shards of a split model. `read` opens one."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._files = Files(path)

    @cached_property
    def metadata(self) -> Metadata:
        """The keys and their values, which the first shard holds."""
        return Metadata(self._files)

    @cached_property
    def tensors(self) -> Tensors:
        """The tensors, in order and by name."""
        return Tensors(self._files)

    @property
    def paths(self) -> list[Path]:
        """The shards in order, or the one file."""
        return list(self._files.paths)

    @property
    def data_offset(self) -> int:
        """Where the tensor data starts in the first of `paths`."""
        return self._files.native.data_offset()

    @cached_property
    def warnings(self) -> list[str]:
        """What is odd about the headers, and whether ggml or gguf-py refuses it."""
        return self._files.native.warnings()

    def check(self) -> Report:
        """Runs the checks of `ggufcheck validate`, which read all the data."""
        report = json.loads(self._files.native.check())
        return Report(**report | {"problems": [Problem(**problem) for problem in report["problems"]]})

    def close(self) -> None:
        """Unmaps the files, as soon as no `raw` view of them is left. `with` does this too."""
        self._files.close()

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if self._files.closed:
            return f"<Model {str(self.paths[0])!r}, closed>"
        architecture = self.metadata.get("general.architecture")
        return f"<Model {str(self.paths[0])!r}: architecture {architecture!r}, {self.tensors._summary()}>"

    def _repr_html_(self) -> str:
        tables: dict[str, Metadata | Tensors] = {}
        if not self._files.closed:
            tables = {"Metadata": self.metadata, "Tensors": self.tensors}
        folds = (f"<details><summary>{name}</summary>{table._repr_html_()}</details>" for name, table in tables.items())
        return f"<p>{_html.text(repr(self)[1:-1])}</p>{''.join(folds)}"


def read(path: str | os.PathLike[str]) -> Model:
    """Maps a GGUF file and, if it is any shard of a split model, the others. The files must not change meanwhile.

    Raises `OSError` if a file cannot be read, and `GgufError` if its header is bad or its data is cut short.
    """
    return Model(path)
