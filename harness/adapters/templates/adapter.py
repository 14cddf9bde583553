"""A ggufcheck adapter to copy: ggufcheck test --adapter "python3 adapter.py"

Keep `main`, and make `read` and `dequantize` call your implementation. As they stand they are a small
one that decodes F32 and Q8_0, and needs only the standard library.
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
# Id, name, values in a block, bytes in a block.
TYPES = """
0:F32:1:4 1:F16:1:2 2:Q4_0:32:18 3:Q4_1:32:20 6:Q5_0:32:22 7:Q5_1:32:24 8:Q8_0:32:34 9:Q8_1:32:36 10:Q2_K:256:84
11:Q3_K:256:110 12:Q4_K:256:144 13:Q5_K:256:176 14:Q6_K:256:210 15:Q8_K:256:292 16:IQ2_XXS:256:66
17:IQ2_XS:256:74 18:IQ3_XXS:256:98 19:IQ1_S:256:50 20:IQ4_NL:32:18 21:IQ3_S:256:110 22:IQ2_S:256:82
23:IQ4_XS:256:136 24:I8:1:1 25:I16:1:2 26:I32:1:4 27:I64:1:8 28:F64:1:8 29:IQ1_M:256:56 30:BF16:1:2
34:TQ1_0:256:54 35:TQ2_0:256:66 39:MXFP4:32:17 40:NVFP4:64:36 41:Q1_0:128:18 42:Q2_0:64:18 43:F8_E4M3:1:1
"""
TENSOR_TYPES = {int(id): (name, int(n), int(size)) for id, name, n, size in (ty.split(":") for ty in TYPES.split())}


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
