"""Checks a dequantizer of your own against the values that ggml and gguf-py give on the corpus.

It is called as `function(blocks, qtype)`, on the calling thread. `blocks` is a uint8 matrix with one block in each
row, and `qtype` is a name such as "Q4_K". It returns the values in order, in any shape.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._types import TYPES, QType, find_type

__all__ = ["Case", "Dequantizer", "Precision", "cases", "check"]

Dequantizer: TypeAlias = Callable[[NDArray[np.uint8], str], ArrayLike]
#: What the function rounds its results to. The references' values are rounded once to the same.
Precision: TypeAlias = Literal["f32", "f16", "bf16"]


def check(function: Dequantizer, *qtypes: QType, precision: Precision = "f32") -> str:
    """Runs every case of these types, and returns the report. A failure raises it as an `AssertionError`.

    With no type named, all are tried, and the function may raise `NotImplementedError` for some.
    """
    __tracebackhide__ = True
    return _run(function, qtypes, precision, None)


@dataclass(frozen=True)
class Case:
    """One tensor of the corpus."""

    #: Such as "values/q4_k/random".
    name: str
    qtype: str

    def check(self, function: Dequantizer, *, precision: Precision = "f32") -> str:
        """As the module's `check`, on this case alone."""
        __tracebackhide__ = True
        return _run(function, (self.qtype,), precision, self.name)

    def __str__(self) -> str:
        return self.name


def cases(*qtypes: QType) -> list[Case]:
    """The cases of these types, or of all, for `pytest.mark.parametrize("case", cases(...), ids=str)`."""
    return [Case(name, qtype) for name, qtype in _native.trials(_ids(qtypes))]


def _ids(qtypes: Iterable[QType]) -> list[int]:
    named = [find_type(qtype) for qtype in qtypes]
    for ty in named:
        if ty.dtype != np.float32:
            raise ValueError(f"{ty.name} has no cases, because ggml does not turn it into float32")
    return [ty.id for ty in named or TYPES.values() if ty.dtype == np.float32]


def _run(function: Dequantizer, qtypes: tuple[QType, ...], precision: Precision, trial: str | None) -> str:
    __tracebackhide__ = True

    def flat(blocks: NDArray[np.uint8], type_id: int) -> NDArray[np.float32] | None:
        ty = find_type(type_id)
        try:
            values = function(blocks.reshape(-1, ty.block_bytes), ty.name)
        except NotImplementedError:
            if qtypes:
                raise
            return None
        return np.asarray(values).astype(np.float32, casting="same_kind").ravel()

    name = getattr(function, "__name__", type(function).__name__)
    passed, report = _native.run_corpus(name, flat, _ids(qtypes), precision, trial)
    if not passed:
        raise AssertionError(report)
    return report
