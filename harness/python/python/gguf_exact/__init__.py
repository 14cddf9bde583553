"""A fast GGUF reader whose numpy arrays have the same bits as ggml's.

`read` opens a model and `write` makes one. `dequantize` and `quantize` turn bare blocks into values and back, and
`gguf_exact.testing` checks kernels of your own.
"""

from . import testing
from ._decode import dequantize
from ._encode import quantize, read_imatrix
from ._metadata import Metadata, MutableMetadata
from ._model import Model, read
from ._native import VERSION, GgufError
from ._report import Problem, Report
from ._tensor import Tensor, Tensors
from ._types import TYPES, TensorType
from ._write import Blocks, write

__version__ = VERSION
__all__ = [
    "TYPES",
    "Blocks",
    "GgufError",
    "Metadata",
    "Model",
    "MutableMetadata",
    "Problem",
    "Report",
    "Tensor",
    "TensorType",
    "Tensors",
    "dequantize",
    "quantize",
    "read",
    "read_imatrix",
    "testing",
    "write",
]
