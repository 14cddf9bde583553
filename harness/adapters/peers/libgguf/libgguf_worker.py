"""libgguf's native `dequantize_rows` and `quantize_rows`."""

import libgguf
from libgguf import GGMLQuantizationType as Type
from protocol import Array, serve


def dequantize(qtype: str, columns: int, blocks: Array) -> Array:
    values: Array = libgguf.dequantize_rows(blocks.reshape(-1, libgguf.row_size(Type[qtype], columns)), Type[qtype])
    return values


def quantize(qtype: str, rows: Array, importance: Array | None) -> Array:
    blocks: Array = libgguf.quantize_rows(rows, Type[qtype], importance)
    return blocks


if __name__ == "__main__":
    stored = [ty for ty in Type if libgguf.row_size(ty, 256)]
    blocks = ",".join(ty.name for ty in stored if libgguf.GGML_QUANT_SIZES[ty][0] > 1)
    encoded = ",".join(ty.name for ty in stored)
    serve(f"dequantize={blocks} quantize={encoded} imatrix={blocks}", dequantize, quantize)
