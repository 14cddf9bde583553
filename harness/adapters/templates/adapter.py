"""A ggufcheck adapter to copy: ggufcheck test --adapter "python3 adapter.py"

Keep `main`, and make `read` and `dequantize` call your implementation. As they stand they are a small
one, for F32 and Q8_0, that needs only the standard library.
"""

import json
import math
import mmap
import struct
import sys
from pathlib import Path
from typing import Any


def main(file: str, folder: str) -> None:
    try:
        dump = {"verdict": "ok", **read(file)}
    except ValueError as error:  # Only your refusals. Anything else should show as a crash.
        dump = {"verdict": "rejected", "reason": str(error)}
    for index, tensor in enumerate(dump.get("tensors", [])):
        values = dequantize(file, tensor)
        if values is not None:
            Path(folder, f"{index}.bin").write_bytes(values)
    Path(folder, "dump.json").write_text(json.dumps(dump))


def dequantize(file: str, tensor: dict[str, Any]) -> bytes | None:
    """Little-endian f32, such as numpy's `values.astype("<f4").tobytes()`, or None if you lack the type."""
    with open(file, "rb") as stream:
        stream.seek(tensor["offset"])
        blocks = stream.read(tensor["n_bytes"])
    if tensor["type"] == "F32":
        return blocks
    if tensor["type"] == "Q8_0":
        values = [code * scale for scale, *codes in struct.iter_unpack("<e32b", blocks) for code in codes]
        return struct.pack(f"<{len(values)}f", *values)
    return None


def read(file: str) -> dict[str, Any]:
    """Only "tensors" is required, each with "name", "type" and "ne". What else you give is compared too."""
    with open(file, "rb") as stream:
        header = Header(stream.fileno(), 0, access=mmap.ACCESS_READ)
    magic, version, n_tensors, n_keys = header.unpack("4sIQQ")
    require(magic == b"GGUF" and version in (2, 3), "not GGUF version 2 or 3")
    metadata = [header.entry() for _ in range(n_keys)]
    tensors = [header.tensor() for _ in range(n_tensors)]
    keys = {entry["key"]: entry for entry in metadata}
    require(len(keys) == n_keys and len({tensor["name"] for tensor in tensors}) == n_tensors, "a name is repeated")
    alignment = keys.get("general.alignment", {"type": "u32", "value": 32})
    require(alignment["type"] == "u32" and alignment["value"] > 0, "bad alignment")
    for tensor in tensors:
        tensor["offset"] += header.tell() + -header.tell() % alignment["value"]
        require(tensor["offset"] + tensor["n_bytes"] <= len(header), "the file ends in the data")
    return {"version": version, "metadata": metadata, "tensors": tensors}


VALUE_TYPES = ["u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "string", "array", "u64", "i64", "f64"]
VALUE_LAYOUTS = dict(zip(VALUE_TYPES, "BbHhIiI?--QqQ", strict=True))
TENSOR_TYPES = {0: ("F32", 1, 4), 8: ("Q8_0", 32, 34)}  # Name, values in a block, bytes in a block.


class Header(mmap.mmap):
    def take(self, size: int) -> bytes:
        require(size <= len(self) - self.tell(), "the file ends in the header")
        return self.read(size)

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack("<" + layout, self.take(struct.calcsize("<" + layout)))

    def value_type(self) -> str:
        index: int = self.value("u32")
        require(index < len(VALUE_TYPES), "unknown type of value")
        return VALUE_TYPES[index]

    def value(self, ty: str) -> Any:
        require(ty != "array", "an array in an array")
        if ty == "string":
            return self.take(self.value("u64")).decode()
        (value,) = self.unpack(VALUE_LAYOUTS[ty])
        return hex(value) if ty in ("f32", "f64") else value  # As bits, because JSON has no NaN.

    def entry(self) -> dict[str, Any]:
        key, ty = self.value("string"), self.value_type()
        if ty != "array":
            return {"key": key, "type": ty, "value": self.value(ty)}
        item_type = self.value_type()
        items = [self.value(item_type) for _ in range(self.value("u64"))]
        return {"key": key, "type": ty, "item_type": item_type, "value": items}

    def tensor(self) -> dict[str, Any]:
        name, ne = self.value("string"), [self.value("u64") for _ in range(self.value("u32"))]
        type_id, offset = self.unpack("IQ")
        require(type_id in TENSOR_TYPES, f"unknown tensor type {type_id}")
        ty, block_len, block_bytes = TENSOR_TYPES[type_id]
        require(math.prod(ne[:1]) % block_len == 0, "a row is not whole blocks")
        n_bytes = math.prod(ne) // block_len * block_bytes
        return {"name": name, "type": ty, "ne": ne, "offset": offset, "n_bytes": n_bytes}


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise ValueError(reason)


if __name__ == "__main__":
    main(*sys.argv[1:])
