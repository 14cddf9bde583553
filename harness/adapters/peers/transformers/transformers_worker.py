"""transformers's own dequantizers in torch, into f32 on the CPU. Types go by id, as they would from a file."""

import torch
from protocol import Array, serve
from transformers.integrations.gguf import dequant


def dequantize(qtype: str, _columns: int, blocks: Array) -> Array:
    values: Array = dequant.dequantize(torch.from_numpy(blocks), int(qtype)).numpy()
    return values


if __name__ == "__main__":
    torch.set_num_threads(1)
    serve("dequantize=" + ",".join(map(str, dequant.GGML_BLOCK)), dequantize)
