"""diffusers's `dequantize_gguf_tensor`, on the CPU. Its reader is gguf-py."""

import torch
from diffusers.quantizers.gguf.utils import SUPPORTED_GGUF_QUANT_TYPES, GGUFParameter, dequantize_gguf_tensor
from gguf import GGMLQuantizationType as Type
from protocol import Array, serve


def dequantize(qtype: str, _columns: int, blocks: Array) -> Array:
    parameter = GGUFParameter(torch.from_numpy(blocks), quant_type=Type[qtype])
    values: Array = dequantize_gguf_tensor(parameter).float().numpy()
    return values


if __name__ == "__main__":
    torch.set_num_threads(1)
    serve("dequantize=" + ",".join(ty.name for ty in SUPPORTED_GGUF_QUANT_TYPES), dequantize)
