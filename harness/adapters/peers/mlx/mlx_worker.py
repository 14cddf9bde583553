"""MLX's `mx.load` and `mx.dequantize`, on the CPU."""

import mmap
import struct
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gguf
import mlx.core as mx
import numpy as np
from protocol import serve

# The types that MLX keeps quantized, and their bits.
KEPT = {"Q4_0": 4, "Q4_1": 4, "Q8_0": 8}


def entry(key: str, value: Any) -> dict[str, Any]:
    if isinstance(value, str):
        return {"key": key, "type": "string", "value": value}
    if isinstance(value, list):
        return {"key": key, "type": "array", "item_type": "string", "value": value}
    array = np.array(value)
    ty = "bool" if array.dtype.kind == "b" else f"{array.dtype.kind}{8 * array.itemsize}"
    items = array.reshape(-1)
    values = list(map(hex, items.view(f"u{array.itemsize}"))) if array.dtype.kind == "f" else items.tolist()
    if array.ndim == 0:
        return {"key": key, "type": ty, "value": values[0]}
    return {"key": key, "type": "array", "item_type": ty, "value": values}


def place_and_type(file: str, name: str, n_dims: int) -> tuple[int, str]:
    """MLX gives neither, so they are looked up in the file's table."""
    start = struct.pack("<Q", len(name.encode())) + name.encode() + struct.pack("<I", n_dims)
    with open(file, "rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        place = data.find(start)
        assert place >= 0, f"the file has no tensor {name!r} of {n_dims} dimensions"
        (type_id,) = struct.unpack_from("<I", data, place + len(start) + 8 * n_dims)
    return place, gguf.GGMLQuantizationType(type_id).name


def load_renamed(file: str) -> dict[str, mx.array]:
    """MLX takes a kept tensor's name to end in ".weight", so it gets a copy of the file in which they all do."""
    tensors = gguf.GGUFReader(file).tensors
    with TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(f"{folder}/copy.gguf", "copy")
        for index, tensor in enumerate(tensors):
            writer.add_tensor(f"{index}.weight", tensor.data, raw_dtype=tensor.tensor_type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        loaded = mx.load(f"{folder}/copy.gguf")
    arrays = {}
    for index, tensor in enumerate(tensors):
        values = loaded.get(f"{index}.weight")
        if values is not None and (bits := KEPT.get(tensor.tensor_type.name)):
            # Widened first, so that only the loader can lose anything.
            parts = [values, *(loaded[f"{index}.{part}"].astype(mx.float32) for part in ("scales", "biases"))]
            values = mx.dequantize(*map(mx.atleast_2d, parts), group_size=32, bits=bits).reshape(*values.shape[:-1], -1)
        if values is not None:
            arrays[tensor.name] = values
    return arrays


def load(file: str) -> tuple[dict[str, mx.array], dict[str, Any] | None]:
    try:
        arrays, metadata = mx.load(file, format="gguf", return_metadata=True)
    except RuntimeError as error:
        if "Duplicate parameter name" not in str(error):
            raise
        return load_renamed(file), None
    any_kept = any(array.dtype == mx.uint32 for array in arrays.values())
    return load_renamed(file) if any_kept else arrays, metadata


def read(file: str, folder: Path) -> dict[str, Any]:
    try:
        arrays, metadata = load(file)
    except (RuntimeError, ValueError, MemoryError) as error:
        return {"verdict": "rejected", "reason": f"{type(error).__name__}: {error}"}
    table = sorted((*place_and_type(file, name, array.ndim), name) for name, array in arrays.items())
    tensors = []
    for index, (_, ty, name) in enumerate(table):
        values = np.array(arrays[name])
        tensor = {"name": name, "type": ty, "ne": values.shape[::-1]}
        if values.dtype == np.float16:
            values = values.astype("<f4")
            if ty != "F16":
                tensor["precision"] = "f16"
        (folder / f"{index}.bin").write_bytes(values.tobytes())
        tensors.append(tensor)
    entries = None if metadata is None else [entry(*item) for item in metadata.items()]
    return {"verdict": "ok", "metadata": entries, "tensors": tensors}


if __name__ == "__main__":
    mx.set_default_device(mx.cpu)
    serve("read", read=lambda file, folder: read(str(file), folder))
