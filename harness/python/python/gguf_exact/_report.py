"""What `Model.check` finds. The fields are those of `ggufcheck validate --json`."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """Something wrong or odd, once for each cause."""

    severity: Literal["error", "warning"]
    #: A stable name, such as "non-finite-scale".
    kind: str
    #: The whole diagnosis in one line.
    message: str
    file: str | None
    offset: int | None
    tensor: str | None
    block: int | None
    #: How many places have it. The other fields give one of them.
    count: int
    key: str | None = None

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}"


@dataclass(frozen=True)
class Report:
    """It is true if the model is sound."""

    #: Whether no problem is an error.
    sound: bool
    #: What ggml's reader will do.
    ggml: Literal["accepts", "unknown", "refuses"]
    tensors: int
    tensors_checked: int
    #: Errors, then warnings.
    problems: list[Problem]
    #: The file, or the first shard.
    file: str = field(default="", compare=False)
    #: What it is for, such as "model" or "vocabulary".
    kind: str | None = field(default=None, compare=False)
    #: What llama.cpp's loader will make of it, if it is a whole model.
    llama_cpp: Literal["no-fault-found", "may-refuse", "refuses"] | None = field(default=None, compare=False)

    def __bool__(self) -> bool:
        return self.sound
