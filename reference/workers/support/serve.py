"""The worker protocol, around the numpy functions that define one format."""

import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Function = Callable[[NDArray[Any]], NDArray[Any]]


def serve(
    name: str,
    *,
    type_id: int,
    block_len: int,
    block_bytes: int,
    row_header_bytes: int = 0,
    dequantize: Function,
    quantize: Function | None = None,
) -> None:
    """`dequantize` turns a matrix of uint8, a row to a line, into float32 values. `quantize` does the reverse."""

    def answer(task: str, fields: list[str]) -> str:
        if task == "hello":
            sizes = f"sizes={name}:{type_id}:{block_len}:{block_bytes}:{row_header_bytes}"
            return f"@ok dequantize={name} {sizes}" + (f" quantize={name}" if quantize else "")
        columns = int(fields[1])
        row_bytes = row_header_bytes + columns // block_len * block_bytes
        if task == "quantize" and quantize:
            convert(quantize, fields[2], np.float32, columns, fields[-1], np.uint8, row_bytes)
        else:
            convert(dequantize, fields[2], np.uint8, row_bytes, fields[-1], np.float32, columns)
        return "@ok"

    # The corpus is full of infinities and NaN.
    np.seterr(all="ignore")
    for line in sys.stdin:
        task, *fields = line.rstrip("\r\n").split("\t")
        try:
            print(answer(task, fields), flush=True)
        except Exception as error:  # noqa: BLE001 - any failure is the answer to one request
            traceback.print_exc()
            print(f"@error {error!r}", flush=True)


def convert(function: Function, source: str, given: type, width: int, target: str, wanted: type, length: int) -> None:
    rows: NDArray[Any] = np.fromfile(source, given).reshape(-1, width)
    result = function(rows)
    # Casting here would hide arithmetic that numpy has widened to float64, which rounds differently.
    if result.dtype != wanted or result.size != len(rows) * length:
        expected = f"{len(rows) * length} {np.dtype(wanted)}"
        raise ValueError(f"{function.__name__} must give {expected}, not {result.size} {result.dtype}")
    result.tofile(target)
