"""libgguf's quantizers as a contender.

The arguments are a file of f32 rows and a file with the importance of their columns. Each request on stdin is a line,
`TYPE_ID HAS_IMPORTANCE FIRST_ROW END_ROW`. The answer is a line with the seconds that it took, or `nan`.
"""

import sys
import time

import libgguf
import numpy as np

values, importance = (np.fromfile(path, np.float32) for path in sys.argv[1:])
columns, out = len(importance), bytearray(values.nbytes)
for line in sys.stdin:
    type_id, has_importance, first, end = map(int, line.split())
    rows, weights = values[first * columns : end * columns], importance if has_importance else None
    try:
        start = time.perf_counter()
        libgguf.quantize_rows_into_raw(type_id, rows, out, end - first, columns, weights)
        print(time.perf_counter() - start, flush=True)
    except ValueError:
        print("nan", flush=True)
