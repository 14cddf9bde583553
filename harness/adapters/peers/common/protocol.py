"""The worker protocol, for the peers in Python."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def serve(
    hello: str,
    dequantize: Callable[[str, int, Array], Array] | None = None,
    quantize: Callable[[str, Array, Array | None], Array] | None = None,
    read: Callable[[Path, Path], dict[str, Any]] | None = None,
) -> None:
    """`dequantize` gets a type, a row's length and bytes; `quantize` a type, rows and the columns' importance.

    `read` gets a file and a folder for its values, and gives the dump.
    """

    def answer(request: list[str]) -> str:
        match request:
            case ["hello", *_]:
                return hello
            case ["dequantize", qtype, columns, source, target] if dequantize:
                dequantize(qtype, int(columns), np.fromfile(source, np.uint8)).astype("<f4").tofile(target)
            case ["quantize", qtype, columns, source, importance, target] if quantize:
                rows = np.fromfile(source, "<f4").reshape(-1, int(columns))
                quantize(qtype, rows, None if importance == "-" else np.fromfile(importance, "<f4")).tofile(target)
            case ["read", file, folder, _] if read:
                Path(folder, "dump.json").write_text(json.dumps(read(Path(file), Path(folder))))
            case _:
                raise ValueError("unknown request")
        return ""

    np.seterr(all="ignore")
    for line in sys.stdin:
        try:
            print("@ok", answer(line.rstrip("\n").split("\t")), flush=True)
        except Exception as error:  # noqa: BLE001 - it costs only this request
            print("@error", repr(error), flush=True)
