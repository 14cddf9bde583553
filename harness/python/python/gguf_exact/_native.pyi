"""The calls into Rust. Arrays are flat and contiguous, and a place is a shard and an index in its table."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

VERSION: str

class GgufError(ValueError):
    """A file is not sound GGUF, or a tensor cannot be decoded."""

@final
class Model:
    def __new__(cls, path: str | os.PathLike[str]) -> Self: ...
    def paths(self) -> list[Path]: ...
    def data_offset(self) -> int: ...
    def key_types(self) -> list[tuple[str, str]]:
        """Each key and its type."""

    def value(self, index: int) -> Any:
        """The value of the key at this index."""

    def table(self) -> list[tuple[str, list[int], str, int, int | None, tuple[int, int]]]:
        """Each tensor's name, `ne`, type, offset, size and place."""

    def data(self, place: tuple[int, int]) -> tuple[NDArray[np.uint8], bool]:
        """A tensor's bytes as stored, and whether they are big-endian."""

    def check_decodable(self, place: tuple[int, int]) -> None: ...
    def weights(self, place: tuple[int, int]) -> tuple[list[int], NDArray[np.float32] | None]:
        """A tensor's `ne` from before conversion and, if it has a separate scale, its values times that."""

    def warnings(self) -> list[str]: ...
    def check(self) -> str:
        """What `ggufcheck validate --json` prints."""

def types() -> list[tuple[str, int, int, int, str, int]]:
    """Each type's name, id, values and bytes in a block, the dtype that loses nothing, and a row header's bytes."""

def swap(type_id: int, blocks: NDArray[np.uint8]) -> None:
    """Changes the byte order, in place."""

#: A tensor of an open model.
Copied: TypeAlias = tuple[Model, tuple[int, int]]
#: A type id, `ne`, and a function that gives the bytes.
Made: TypeAlias = tuple[int, list[int], Callable[[], NDArray[np.uint8]]]

def write(
    path: str | os.PathLike[str],
    source: Model | None,
    removed: Sequence[str],
    changes: Sequence[tuple[str, str, Any]],
    tensors: Sequence[tuple[str, Copied | Made]],
    allow_fork_types: bool,
) -> None:
    """Writes the keys of `source` but for those `removed`, and with each change: a key, its type and its value."""

def decode(type_id: int, blocks: NDArray[np.uint8], out: NDArray[np.float32] | NDArray[np.float16]) -> None: ...
def can_quantize(type_id: int) -> bool: ...
def quantize(
    type_id: int,
    values: NDArray[np.float32],
    columns: int,
    importance: NDArray[np.float32] | None,
    out: NDArray[np.uint8],
    first_row: int,
) -> None:
    """Errors count the rows from `first_row`."""

def read_imatrix(path: str | os.PathLike[str]) -> list[tuple[str, NDArray[np.float32]]]: ...
def command(arguments: Sequence[str]) -> int:
    """Runs `ggufcheck`, and gives its exit status."""

def trials(task: str, types: Sequence[int], required: Sequence[int]) -> list[tuple[str, str]]:
    """The name and type of each trial of these types in a task. A fork's type has trials only if it is required."""

def run_corpus(
    task: str,
    name: str,
    function: Callable[[int, int, NDArray[np.uint8], NDArray[np.uint8] | None], NDArray[np.uint8] | None],
    types: Sequence[int],
    required: Sequence[int],
    precision: str,
    allow: str,
    trial: str | None,
) -> tuple[bool, str, list[tuple[str, Literal["exact", "close", "edge", "wrong"]]]]:
    """Whether one trial or all pass, the report, and each type's grade. `function` answers as a worker does."""
