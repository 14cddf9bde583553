"""Checks a dequantizer, quantizer or matrix product of your own against the references' answers on the corpus.

Your function is called on the calling thread, and `qtype` is a name such as "Q4_K".

- A dequantizer is `function(blocks, qtype)`. `blocks` is a uint8 matrix with one block in each row. It returns the
  values in order, in any shape.
- A quantizer is `function(values, qtype)`, or for weighted cases `function(values, qtype, importance=...)` if it has
  that parameter. `values` is a float32 matrix. It returns the blocks as uint8, in any shape.
- A product is `function(weights, qtype, inputs)`. `weights` is a uint8 matrix of M rows, and `inputs` a float32 matrix
  of N rows. It returns N rows of M sums.
"""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._types import TYPES, QType, find_type

__all__ = ["Case", "Dequantizer", "Grade", "Precision", "Result", "Task", "cases", "check"]

Dequantizer: TypeAlias = Callable[[NDArray[np.uint8], str], ArrayLike]
#: What a dequantizer rounds its results to. The references' values are rounded once to the same.
Precision: TypeAlias = Literal["f32", "f16", "bf16"]
Grade: TypeAlias = Literal["exact", "close", "edge", "wrong"]
Task: TypeAlias = Literal["dequantize", "quantize", "matmul"]


class Result(str):
    """The text of a report."""

    #: Each type's worst grade, by its name.
    grades: dict[str, Grade]


def check(
    function: Callable[..., ArrayLike],
    *qtypes: QType,
    task: Task = "dequantize",
    precision: Precision = "f32",
    allow: Grade = "exact",
) -> Result:
    """Runs every case of these types, and returns the report.

    Anything worse than `allow` raises an `AssertionError`, whose `args[0]` is the report. With no type named, all of
    ggml's are tried, and the function may raise `NotImplementedError` for some.
    """
    __tracebackhide__ = True
    return _run(function, qtypes, task, precision, allow, None)


@dataclass(frozen=True)
class Case:
    """One tensor of the corpus."""

    #: Such as "values/q4_k/random".
    name: str
    qtype: str
    task: Task = "dequantize"

    def check(
        self, function: Callable[..., ArrayLike], *, precision: Precision = "f32", allow: Grade = "exact"
    ) -> Result:
        """As the module's `check`, on this case alone."""
        __tracebackhide__ = True
        return _run(function, (self.qtype,), self.task, precision, allow, self.name)

    def __str__(self) -> str:
        return self.name


def cases(*qtypes: QType, task: Task = "dequantize") -> list[Case]:
    """The cases of these types, or of all, for `pytest.mark.parametrize("case", cases(...), ids=str)`."""
    trials = _native.trials(task, _ids(qtypes or TYPES.keys(), qtypes), _ids(qtypes, qtypes))
    return [Case(name, qtype, task) for name, qtype in trials]


def _ids(qtypes: Iterable[QType], named: Iterable[QType]) -> list[int]:
    for ty in map(find_type, named):
        if ty.dtype != np.float32:
            raise ValueError(f"{ty.name} has no cases, because ggml does not turn it into float32")
    return [ty.id for ty in map(find_type, qtypes) if ty.dtype == np.float32]


def _answer(function: Callable[..., ArrayLike], task: Task, qtype: int, columns: int, first: Any, second: Any) -> Any:
    """Puts a worker's request to a function, and gives its answer as bytes, or None if it takes no importance."""
    ty = find_type(qtype)
    if task == "quantize":
        weighted = {} if second is None else {"importance": second.view(np.float32)}
        if weighted and "importance" not in inspect.signature(function).parameters:
            return None
        blocks = function(first.view(np.float32).reshape(-1, columns), ty.name, **weighted)
        return np.ascontiguousarray(blocks).ravel().view(np.uint8)
    rows = first.reshape(-1, ty.row_bytes(columns))
    inputs = () if second is None else (second.view(np.float32).reshape(-1, columns),)
    values = np.asarray(function(rows, ty.name, *inputs))
    return values.astype(np.float32, casting="same_kind").ravel().view(np.uint8)


def _run(
    function: Callable[..., ArrayLike],
    qtypes: tuple[QType, ...],
    task: Task,
    precision: Precision,
    allow: Grade,
    trial: str | None,
) -> Result:
    __tracebackhide__ = True

    def answer(qtype: int, columns: int, first: Any, second: Any) -> Any:
        try:
            return _answer(function, task, qtype, columns, first, second)
        except NotImplementedError:
            # A quantizer may well lack only the weighted cases.
            if qtypes and task != "quantize":
                raise
            return None

    name = getattr(function, "__name__", type(function).__name__)
    types, required = _ids(qtypes or TYPES.keys(), qtypes), _ids(qtypes, qtypes)
    passed, text, grades = _native.run_corpus(task, name, answer, types, required, precision, allow, trial)
    result = Result(text)
    result.grades = dict(grades)
    if not passed:
        raise AssertionError(result)
    return result
