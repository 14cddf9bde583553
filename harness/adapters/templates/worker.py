"""A ggufcheck worker to copy: ggufcheck test --worker "python3 worker.py"

Declare your types in HELLO, and make `dequantize` call your implementation. As it stands it decodes Q8_0 in numpy.
"""

import sys

import numpy as np
from numpy.typing import NDArray

HELLO = "dequantize=Q8_0"


def dequantize(qtype: str, data: NDArray[np.uint8], columns: int) -> NDArray[np.floating]:
    """`data` is whole rows of `columns` values."""
    blocks = data.reshape(-1, 34)
    return blocks[:, :2].view(np.float16).astype(np.float32) * blocks[:, 2:].view(np.int8)


def answer(task: str, *fields: str) -> str:
    if task == "hello":
        return f"@ok {HELLO}"
    qtype, columns, source, target = fields
    dequantize(qtype, np.fromfile(source, np.uint8), int(columns)).astype("<f4").tofile(target)
    return "@ok"


if __name__ == "__main__":
    np.seterr(all="ignore")  # Infinite and NaN scales are tested on purpose.
    for line in sys.stdin:
        try:
            print(answer(*line.rstrip("\n").split("\t")), flush=True)
        except Exception as error:  # noqa: BLE001 - it costs only this request
            print(f"@error {error!r}", flush=True)
