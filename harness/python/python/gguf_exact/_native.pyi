"""The calls into Rust. Arrays are flat and contiguous, and a place is a shard and an index in its table."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

__all__ = ["VERSION", "GgufError", "Model", "decode", "run_corpus", "trials", "types"]

VERSION: str

class GgufError(ValueError):
    """A file is not sound GGUF, or a tensor cannot be decoded."""

@final
class Model:
    def __new__(cls, path: str | os.PathLike[str]) -> Self: ...
    def paths(self) -> list[Path]: ...
    def data_offset(self) -> int: ...
    def keys(self) -> list[str]: ...
    def value(self, index: int) -> Any:
        """The value of the key at this index."""

    def table(self) -> list[tuple[str, list[int], str, int, int | None, tuple[int, int]]]:
        """Each tensor's name, `ne`, type, offset, size and place."""

    def data(self, place: tuple[int, int]) -> NDArray[np.uint8]:
        """A tensor's bytes as stored."""

    def blocks(self, place: tuple[int, int], start: int, stop: int) -> NDArray[np.uint8]:
        """The little-endian blocks of a range of a tensor's values."""

    def warnings(self) -> list[str]: ...
    def check(self) -> str:
        """What `ggufcheck validate --json` prints."""

def types() -> list[tuple[str, int, int, int, str]]:
    """Each type's name, id, values and bytes in a block, and the dtype that holds its values without loss."""

def decode(type_id: int, blocks: NDArray[np.uint8], out: NDArray[np.float32] | NDArray[np.float16]) -> None: ...
def trials(type_ids: Sequence[int]) -> list[tuple[str, str]]:
    """The name and type of each trial of these types' values."""

def run_corpus(
    name: str,
    function: Callable[[NDArray[np.uint8], int], NDArray[np.float32] | None],
    type_ids: Sequence[int],
    precision: str,
    trial: str | None,
) -> tuple[bool, str]:
    """Whether the function passed, and the report. It gives None for a type that it does not support."""
