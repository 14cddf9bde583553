"""The rate and the memory of each command on a model of several GB."""

import math
import os
import re
import subprocess
import time
from pathlib import Path

import gguf_exact
from timing import duration, print_table

# With gpt2, 3 GB in Q4_K_M and 8 GB in F16.
COPIES = 32


def repeat(model: Path, out: Path) -> Path:
    """A large model with the same weights many times over."""
    tensors = gguf_exact.read(model).tensors
    gguf_exact.write(out, {}, {f"{copy}.{tensor.name}": tensor for copy in range(COPIES) for tensor in tensors})
    return out


def private_memory(process: int) -> int:
    """In KiB, with its children's. Mapped files do not count, since the system can drop their pages."""
    try:
        own = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
        children = Path(f"/proc/{process}/task/{process}/children").read_text().split()
    except OSError:
        return 0
    return sum(map(int, own)) + sum(private_memory(int(child)) for child in children)


def watch(*command: str | Path, status: int = 0) -> tuple[float, int]:
    """The seconds of one run, and the most memory that it was seen to have."""
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, private_memory(process.pid))
            time.sleep(0.005)
    if process.returncode != status:
        raise RuntimeError(f"{command} exited with {process.returncode}")
    return time.perf_counter() - start, peak


def print_large(ggufcheck: Path, original: Path, model: Path, folder: Path) -> None:
    original, model = repeat(original, folder / "large-original.gguf"), repeat(model, folder / "large.gguf")
    weights = sum(math.prod(tensor.shape) for tensor in gguf_exact.read(model).tensors)
    os.sync()
    runs = {
        "`validate`": watch(ggufcheck, "validate", model),
        "`validate --original`": watch(ggufcheck, "validate", model, "--original", original),
        "`diff` against F16": watch(ggufcheck, "diff", original, model, status=1),
        "`verify`, with both references": watch(ggufcheck, "verify", model),
    }
    original.unlink()
    runs["`export` as bf16"] = watch(ggufcheck, "export", model, "-o", folder / "large.safetensors", "--dtype", "bf16")
    title = f"{weights / 1e9:.1f} billion weights in {model.stat().st_size / 1e9:.1f} GB"
    rows = (
        [job, duration(seconds), f"{weights / seconds / 1e6:,.0f}", f"{peak / 1024:.0f} MiB"]
        for job, (seconds, peak) in runs.items()
    )
    print_table([title, "Time", "Million weights a second", "Peak memory"], rows)
