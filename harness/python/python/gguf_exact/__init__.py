"""A fast GGUF reader whose numpy arrays have the same bits as ggml's.

`read` opens a model, `dequantize` decodes bare blocks, and `gguf_exact.testing` checks a dequantizer of your own.
"""

from . import testing
from ._decode import dequantize
from ._model import Metadata, Model, read
from ._native import VERSION, GgufError
from ._report import Problem, Report
from ._tensor import Tensor, Tensors
from ._types import TYPES, TensorType

__version__ = VERSION
__all__ = [
    "TYPES",
    "GgufError",
    "Metadata",
    "Model",
    "Problem",
    "Report",
    "Tensor",
    "TensorType",
    "Tensors",
    "dequantize",
    "read",
    "testing",
]
