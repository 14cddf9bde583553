"""tinygrad's GGUF loader, on the CPU. Its metadata has no types, and so is not reported."""

import os
from pathlib import Path
from typing import Any
from unittest.mock import patch

os.environ["DEV"] = "CPU"

import numpy as np
from gguf import GGMLQuantizationType
from protocol import serve
from tinygrad import Tensor, dtypes
from tinygrad.llm import gguf


def read(file: Path, folder: Path) -> dict[str, Any]:
    source = Tensor(file)
    if file.stat().st_size > 1 << 32:  # It would copy the sparse file into memory, twice.
        mapped = np.memmap(file, mode="r")
        source = Tensor.from_blob(mapped.ctypes.data, mapped.shape, dtype=dtypes.uint8)
    try:
        # `gguf_load` is this for each shard. The spy learns the tensors' types, which the result leaves out.
        with patch.object(gguf, "ggml_data_to_tensor", wraps=gguf.ggml_data_to_tensor) as spy:
            metadata, loaded = gguf._gguf_parse(source)
    except Exception as error:  # noqa: BLE001 - it refuses a file with whatever it first trips over
        return {"verdict": "rejected", "reason": f"{type(error).__name__}: {error}"}
    tensors = []
    for index, ((name, tensor), call) in enumerate(zip(loaded.items(), spy.call_args_list, strict=False)):
        ty = GGMLQuantizationType(call.args[2]).name
        tensors.append({"name": name, "type": ty, "ne": tensor.shape[::-1]})
        widened = tensor.float() if tensor.dtype in (dtypes.float16, dtypes.bfloat16) else tensor
        (folder / f"{index}.bin").write_bytes(widened.numpy().tobytes())
    dump = {"verdict": "ok", "tensors": tensors}
    if metadata.get("split.no") == 0:
        dump["model_tensors"] = list(gguf.gguf_load(file)[1])
    return dump


if __name__ == "__main__":
    serve("read", read=read)
