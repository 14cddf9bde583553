"""gguf-py as a contender.

Each request on stdin is a line, `TYPE_ID N_BYTES CALLS WANTS_VALUES`, and then the blocks. The answer is a line with
the seconds that one call took, or `nan`, and then the values if they are wanted.
"""

import sys
import time

import gguf
import numpy as np

while line := sys.stdin.buffer.readline():
    type_id, n_bytes, calls, wants_values = map(int, line.split())
    blocks = np.frombuffer(sys.stdin.buffer.read(n_bytes), np.uint8)
    try:
        qtype = gguf.GGMLQuantizationType(type_id)
        # In rows, as tensors are: gguf-py works through a few of them at a time.
        block_len, block_bytes = gguf.GGML_QUANT_SIZES[qtype]
        rows = blocks.reshape(-1, 4096 // block_len * block_bytes)
        start = time.perf_counter()
        for _ in range(calls):
            values = gguf.dequantize(rows, qtype)
        seconds = (time.perf_counter() - start) / calls
    except (ValueError, NotImplementedError):
        values = blocks
    # F32 comes back as a view, which is no decoding either.
    if np.may_share_memory(values, blocks):
        sys.stdout.buffer.write(b"nan\n")
    else:
        sys.stdout.buffer.write(f"{seconds}\n".encode() + (values.tobytes() if wants_values else b""))
    sys.stdout.buffer.flush()
