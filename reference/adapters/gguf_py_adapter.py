"""gguf-py's reader and dequantizers behind the adapter protocol.

adapter FILE OUTDIR   the protocol
adapter FILE -        dump.json on one line of stdout, then each supported tensor's values
adapter --types       the types that gguf-py has
adapter --quantize FILE OUTDIR   a dump whose values are the blocks that gguf-py makes of a case's weights
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import gguf
import numpy as np
from gguf.scripts.gguf_convert_endian import byteswap_tensors
from numpy.typing import NDArray

VALUES_AT_A_TIME = 1 << 18
# GGUFReader lists the version and the two counts before the file's own keys.
PSEUDO_FIELDS = 3

Type = gguf.GGMLQuantizationType
ValueType = gguf.GGUFValueType


def type_name(ty: ValueType) -> str:
    return ty.name.lower().replace("uint", "u").replace("int", "i").replace("float", "f")


def text(stored: bytes) -> str | dict[str, str]:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return {"hex": stored.hex()}


def value(ty: ValueType, parts: Iterator[NDArray[Any]]) -> Any:
    """A value from the parts that the reader cut it into, which keep what `contents()` drops."""
    first = next(parts)[0]
    if ty == ValueType.STRING:
        return text(next(parts).tobytes())
    if ty == ValueType.ARRAY:
        items, count = ValueType(first), next(parts)[0]
        return [type_name(items), *(value(items, parts) for _ in range(count))]
    if isinstance(first, np.floating):
        return "0x" + first.tobytes()[::-1].hex()
    return first.item()


def key_entry(field: gguf.ReaderField) -> dict[str, Any]:
    field.contents()  # What users call: if it fails, the file is unreadable.
    ty = field.types[0]
    entry = {"key": field.name, "type": type_name(ty), "value": value(ty, iter(field.parts[3:]))}
    if ty == ValueType.ARRAY:
        entry["item_type"] = entry["value"].pop(0)
    return entry


def little_endian(tensor: gguf.ReaderTensor, blocks: NDArray[Any]) -> NDArray[Any]:
    """The reader leaves a big-endian file's blocks as they are; gguf_convert_endian knows how to swap them."""
    if blocks.dtype != np.uint8:
        return blocks.astype(blocks.dtype.newbyteorder("<"))
    if tensor.tensor_type == Type.BF16:
        return blocks.view(np.uint16).byteswap().view(np.uint8)
    copy = SimpleNamespace(data=blocks.copy())
    swap: Callable[[Any, int], None] = byteswap_tensors[tensor.tensor_type]
    for offset in range(0, blocks.size, gguf.GGML_QUANT_SIZES[tensor.tensor_type][1]):
        swap(copy, offset)
    return np.asarray(copy.data)


def is_stored_as_is(tensor: gguf.ReaderTensor) -> bool:
    return tensor.data.dtype.kind == "i" or tensor.tensor_type == Type.F64


def values(tensor: gguf.ReaderTensor, big_endian: bool) -> Iterator[bytes]:
    block_len, block_bytes = gguf.GGML_QUANT_SIZES[tensor.tensor_type]
    data = np.asarray(tensor.data).reshape(-1)
    step = VALUES_AT_A_TIME // block_len * block_bytes // data.itemsize
    for start in range(0, data.size, step):
        blocks = data[start : start + step]
        if big_endian:
            blocks = little_endian(tensor, blocks)
        yield (blocks if is_stored_as_is(tensor) else gguf.dequantize(blocks, tensor.tensor_type)).tobytes()


def tensor_entry(tensor: gguf.ReaderTensor, big_endian: bool) -> dict[str, Any]:
    ty = tensor.tensor_type
    entry = {
        "name": tensor.name,
        "type": ty.name,
        "ne": tensor.shape.tolist(),
        "offset": tensor.data_offset,
        "n_bytes": tensor.n_bytes,
    }
    if is_stored_as_is(tensor):
        return entry
    block_len, block_bytes = gguf.GGML_QUANT_SIZES[ty]
    try:
        gguf.dequantize(np.zeros(block_bytes, np.uint8), ty)
    except NotImplementedError:
        entry["unsupported"] = "has no dequantizer for it"
    if big_endian and block_len > 1 and ty not in byteswap_tensors:
        entry["unsupported"] = "defines no big-endian layout for it"
    return entry


def write(folder: str, name: str, chunks: Iterable[bytes]) -> None:
    if folder == "-":
        sys.stdout.buffer.writelines(chunks)
        sys.stdout.buffer.flush()
    else:
        with Path(folder, name).open("wb") as file:
            file.writelines(chunks)


def dump(path: str, folder: str) -> None:
    try:
        reader = gguf.GGUFReader(path)
        metadata = [key_entry(field) for field in list(reader.fields.values())[PSEUDO_FIELDS:]]
    except Exception as error:  # noqa: BLE001 - gguf-py refuses a file with whatever it first trips over
        reason = f"{type(error).__name__}: {error}"
        write(folder, "dump.json", [json.dumps({"verdict": "rejected", "reason": reason}).encode(), b"\n"])
        return
    big_endian = reader.endianess == gguf.GGUFEndian.BIG
    tensors = [tensor_entry(tensor, big_endian) for tensor in reader.tensors]
    contents = {
        "verdict": "ok",
        "version": reader.fields["GGUF.version"].contents(),
        "alignment": int(reader.alignment),
        "data_offset": int(reader.data_offset),
        "metadata": metadata,
        "tensors": tensors,
    }
    write(folder, "dump.json", [json.dumps(contents).encode(), b"\n"])
    for index, tensor in enumerate(reader.tensors):
        if "unsupported" not in tensors[index]:
            write(folder, f"{index}.bin", values(tensor, big_endian))


def quantize_case(path: str, folder: str) -> None:
    reader = gguf.GGUFReader(path)
    ty = next((ty for ty in Type if ty == reader.fields["ggufcheck.quantize"].contents()), None)
    if ty is None:
        write(folder, "dump.json", [b'{"verdict": "rejected", "reason": "unknown type"}'])
        return
    weights = [tensor for tensor in reader.tensors if not tensor.name.endswith(".importance")]
    tensors = [{"name": tensor.name, "type": ty.name, "ne": tensor.shape.tolist()} for tensor in weights]
    for index, tensor in enumerate(weights):
        try:
            if len(weights) < len(reader.tensors):
                tensors[index]["unsupported"] = "takes no importance"
                continue
            blocks = gguf.quantize(np.array(tensor.data), ty)
            # Which of +0 and -0 numpy takes for the larger or the smaller depends on the CPU.
            if np.signbit(tensor.data[tensor.data == 0]).any():
                tensors[index]["unsupported"] = (
                    "is no standard for blocks with -0, whose scale it may give the other sign"
                )
            else:
                write(folder, f"{index}.bin", [blocks.tobytes()])
        except NotImplementedError:
            tensors[index]["unsupported"] = "has no quantizer for it"
    write(folder, "dump.json", [json.dumps({"verdict": "ok", "tensors": tensors}).encode()])


def print_types() -> None:
    types = [
        {"id": ty.value, "name": ty.name, "block_len": block_len, "block_bytes": block_bytes}
        for ty, (block_len, block_bytes) in gguf.GGML_QUANT_SIZES.items()
    ]
    print(json.dumps({"version": version("gguf"), "types": types}))


if __name__ == "__main__":
    np.seterr(all="ignore")  # Infinite and NaN scales are tested on purpose.
    if sys.argv[1:] == ["--types"]:
        print_types()
    elif sys.argv[1] == "--quantize":
        quantize_case(*sys.argv[2:])
    else:
        dump(*sys.argv[1:])
