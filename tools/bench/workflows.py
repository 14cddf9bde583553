"""Times whole jobs, ours beside the tool that people use for each today, and prints Markdown tables.

The two sides take turns, their outputs must agree, and each side's best time counts. Files are in the page cache.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import gguf_exact
import numpy as np
from large import print_large
from numpy.typing import NDArray
from timing import Times, mean_of, print_table, race, row, timed

CORPUS = Path(__file__).resolve().parents[2] / "corpus" / "files" / "values"


def run(*command: str | Path, status: int = 0) -> bytes:
    result = subprocess.run(command, capture_output=True, check=False)
    if result.returncode != status:
        raise RuntimeError(f"{command} exited with {result.returncode}:\n{result.stderr.decode(errors='replace')}")
    return result.stdout


def same_bits(ours: NDArray[Any], peer: NDArray[Any]) -> bool:
    return ours.shape == peer.shape and np.array_equal(ours.view(np.uint32), peer.view(np.uint32))


def decoded_by_us(path: Path) -> Iterator[NDArray[Any]]:
    return (tensor.array() for tensor in gguf_exact.read(path).tensors)


def decoded_by_gguf_py(path: Path) -> Iterator[NDArray[Any]]:
    return (gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in gguf.GGUFReader(path).tensors)


def time_inspect(ggufcheck: Path, model: Path) -> Times:
    def agree(ours: bytes, peer: bytes) -> bool:
        words = {word for tensor in gguf_exact.read(model).tensors for word in (tensor.name, tensor.type)}
        return all(word.encode() in ours and word.encode() in peer for word in words)

    return race(
        lambda: run(ggufcheck, "inspect", model, "--tensors"),
        lambda: run(sys.executable, "-m", "gguf.scripts.gguf_dump", model),
        agree,
        seconds=8,
    )


def time_validate(ggufcheck: Path, model: Path) -> Times:
    def checked_everything(ours: bytes, _: object) -> bool:
        report = json.loads(ours)
        return bool(report["sound"] and report["tensors_checked"] == report["tensors"] > 0)

    return race(
        lambda: run(ggufcheck, "validate", model, "--json"),
        lambda: subprocess.run(["cat", model], stdout=subprocess.DEVNULL, check=True),
        checked_everything,
        seconds=2,
    )


def time_original(ggufcheck: Path, llama_quantize: Path, original: Path, model: Path, folder: Path) -> Times:
    def all_exact(ours: bytes, _: object) -> bool:
        return all(tensor["grade"] == "exact" for tensor in json.loads(ours)["original"]["tensors"])

    return race(
        lambda: run(ggufcheck, "validate", model, "--original", original, "--json"),
        lambda: run(llama_quantize, original, folder / "again.gguf", "Q4_K_M"),
        all_exact,
        seconds=10,
    )


def time_statistics(ggufcheck: Path, folder: Path) -> Times:
    """On 2^27 bell-shaped values of F32, a third of which are distinct."""
    values, path = np.random.default_rng(0).standard_normal((1 << 13, 1 << 14), np.float32) / 50, folder / "one.gguf"
    writer = gguf.GGUFWriter(path, "bench")
    writer.add_tensor("w", values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

    def peer() -> tuple[float, float, NDArray[Any], int]:
        return float(values.mean()), float(values.std()), np.histogram(values, 21)[0], len(np.unique(values))

    def agree(ours: bytes, peer: tuple[float, float, NDArray[Any], int]) -> bool:
        found = json.loads(ours)["statistics"]
        # numpy works in f32, and we in f64.
        return bool(
            np.allclose([found["mean"], found["standard_deviation"]], peer[:2], rtol=1e-4, atol=1e-8)
            and np.allclose(found["histogram"]["counts"], peer[2], rtol=1e-4, atol=2)
            and found["distinct"]["count"] == peer[3]
        )

    times = race(lambda: run(ggufcheck, "inspect", path, "--tensor", "w", "--json"), peer, agree, seconds=15)
    path.unlink()
    return times


def errors_by_numpy(original: Path, model: Path) -> dict[str, list[float]]:
    """The RMS, relative and largest error of each tensor that differs."""
    originals = {tensor.name: tensor for tensor in gguf.GGUFReader(original).tensors}
    errors = {}
    for tensor in gguf.GGUFReader(model).tensors:
        a, b = (gguf.dequantize(side.data, side.tensor_type) for side in (originals[tensor.name], tensor))
        difference = a - b
        if largest := float(np.abs(difference).max()):
            rms, size = (math.sqrt(np.square(values).mean(dtype=np.float64)) for values in (difference, a))
            errors[tensor.name] = [rms, rms / size, largest]
    return errors


def time_diff(ggufcheck: Path, original: Path, model: Path) -> Times:
    def agree(ours: bytes, peer: dict[str, list[float]]) -> bool:
        found = {tensor["name"]: tensor["errors"] for tensor in json.loads(ours)["tensors"]}
        figures = [[found[name][figure] for figure in ("rms", "relative", "largest")] for name in peer]
        # numpy subtracts and squares in f32, and we in f64.
        return found.keys() == peer.keys() and np.allclose(figures, list(peer.values()), rtol=1e-6, atol=0)

    return race(
        lambda: run(ggufcheck, "diff", original, model, "--json", status=1),
        lambda: errors_by_numpy(original, model),
        agree,
        seconds=15,
    )


def write_plainly(path: Path, n_bytes: int) -> None:
    """Writes that many bytes to one new file, from all cores."""
    piece, cores = os.urandom(1 << 20), os.cpu_count() or 1
    offsets = range(0, n_bytes, len(piece))
    share = -(-len(offsets) // cores)
    with path.open("wb") as file, ThreadPoolExecutor(cores) as pool:

        def write(core: int) -> int:
            return sum(os.pwrite(file.fileno(), piece, offset) for offset in offsets[core * share :][:share])

        list(pool.map(write, range(cores)))


def time_export(ggufcheck: Path, llama_quantize: Path, model: Path, folder: Path) -> tuple[Times, Times]:
    """Beside llama-quantize, and beside a plain write of as many bytes."""

    def ours(out: Path) -> object:
        return run(ggufcheck, "export", model, "-o", out)

    def peer(out: Path) -> object:
        return run(llama_quantize, "--allow-requantize", model, out, "F32")

    def agree(our_file: Path, peer_file: Path) -> bool:
        file = np.memmap(our_file, np.uint8, "r")
        start = 8 + int.from_bytes(file[:8].tobytes(), "little")
        written = {
            name: file[start:][slice(*entry["data_offsets"])].view(np.float32).reshape(entry["shape"])
            for name, entry in json.loads(file[8:start].tobytes()).items()
            if name != "__metadata__"
        }
        tensors = gguf.GGUFReader(peer_file).tensors
        return len(written) == len(tensors) and all(same_bits(written[tensor.name], tensor.data) for tensor in tensors)

    # Not a `race`, because deleting the last turn's output must not be timed.
    our_file, peer_file, turns = folder / "ours.safetensors", folder / "peer.gguf", []
    for turn in range(5):
        times = [timed(partial(ours, our_file))[0], timed(partial(peer, peer_file))[0]]
        if turn == 0 and not agree(our_file, peer_file):
            raise RuntimeError("the exported values differ")
        n_bytes = our_file.stat().st_size
        our_file.unlink()
        peer_file.unlink()
        turns.append([*times, timed(partial(write_plainly, peer_file, n_bytes))[0]])
        peer_file.unlink()
    our_best, peer_best, plain_best = map(min, zip(*turns, strict=True))
    return Times(our_best, peer_best), Times(our_best, plain_best)


def time_decoding_all_kept(model: Path) -> Times:
    return race(
        lambda: list(decoded_by_us(model)),
        lambda: list(decoded_by_gguf_py(model)),
        lambda ours, peer: all(same_bits(*pair) for pair in zip(ours, peer, strict=True)),
        seconds=10,
    )


def time_decoding_one_at_a_time(model: Path) -> Times:
    return race(
        lambda: [values.flat[-1] for values in decoded_by_us(model)],
        lambda: [values.flat[-1] for values in decoded_by_gguf_py(model)],
        list.__eq__,
        seconds=10,
    )


def time_dequantize(n_rows: int, row_len: int, seconds: float) -> Times:
    """The geometric mean over the types that gguf-py decodes. Its F32, like ours, is only a view."""
    each = []
    for qtype in gguf.GGMLQuantizationType:
        ty = gguf_exact.TYPES[qtype.name]
        blocks = gguf_exact.read(CORPUS / f"{ty.name.lower()}.gguf").tensors["ordinary"].raw
        data = np.resize(blocks, (n_rows, row_len // ty.block_len * ty.block_bytes))
        ours, peer = (partial(dequantize, data, qtype) for dequantize in (gguf_exact.dequantize, gguf.dequantize))
        try:
            gguf.dequantize(data[0], qtype)
        except NotImplementedError:
            continue
        each.append(race(ours, peer, same_bits, seconds))
    return mean_of(each)


def time_vocabulary(vocabulary: Path) -> Times:
    key = "tokenizer.ggml.tokens"
    return race(
        lambda: gguf_exact.read(vocabulary).metadata[key],
        lambda: gguf.GGUFReader(vocabulary).fields[key].contents(),
        list.__eq__,
        seconds=0,
    )


def time_quantize(n_rows: int, row_len: int, seconds: float) -> Times:
    """The geometric mean over the block types that gguf-py makes."""
    values = np.random.default_rng(0).standard_normal((n_rows, row_len), np.float32) / 50
    each = []
    for name in ("Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "TQ1_0", "TQ2_0"):
        ours, peer = (
            partial(it, values, gguf.GGMLQuantizationType[name]) for it in (gguf_exact.quantize, gguf.quantize)
        )
        each.append(race(ours, peer, np.array_equal, seconds))
    return mean_of(each)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ggufcheck", type=Path, required=True, help="a release build")
    parser.add_argument("--model", type=Path, required=True, help="a quantized model")
    parser.add_argument("--original", type=Path, required=True, help="the same model as F16")
    parser.add_argument("--vocabulary", type=Path, required=True, help="a file with a large vocabulary")
    parser.add_argument("--llama-quantize", type=Path, required=True, help="llama.cpp's program")
    args = parser.parse_args()
    ggufcheck, model, original = args.ggufcheck.resolve(), args.model, args.original
    columns = ["Ours", "Peer", "Ratio"]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        exported, written = time_export(ggufcheck, args.llama_quantize, model, folder)
        compared = time_original(ggufcheck, args.llama_quantize, original, model, folder)
        commands = [
            row("`inspect --tensors`", "`gguf-dump`", time_inspect(ggufcheck, model)),
            row("`inspect --tensor`, 134 million F32 values", "numpy", time_statistics(ggufcheck, folder)),
            row("`validate`", "`cat` to /dev/null", time_validate(ggufcheck, model)),
            row("`validate --original`", "`llama-quantize`", compared),
            row("`diff` against F16", "gguf-py and numpy", time_diff(ggufcheck, original, model)),
            row("`export` as f32", "`llama-quantize`", exported),
            row("`export` as f32", "a plain parallel write of as many bytes", written),
        ]
        print_table(["Command", *columns], commands)

    if sys.platform == "linux":
        with tempfile.TemporaryDirectory() as temporary:
            print_large(ggufcheck, original, model, Path(temporary))
    else:
        print("The large model is skipped, because its memory is read from Linux's /proc.\n")

    mean = "geometric mean over types"
    jobs = [
        ("Open, and decode each tensor in turn", time_decoding_one_at_a_time(model)),
        ("Open, and keep all tensors decoded", time_decoding_all_kept(model)),
        (f"`dequantize`, 1 x 4096 values, {mean}", time_dequantize(1, 4096, seconds=0.05)),
        (f"`dequantize`, 64 x 4096 values, {mean}", time_dequantize(64, 4096, seconds=0.1)),
        (f"`dequantize`, 1024 x 4096 values, {mean}", time_dequantize(1024, 4096, seconds=0.5)),
        (f"`quantize`, 1 x 4096 values, {mean}", time_quantize(1, 4096, seconds=0.05)),
        (f"`quantize`, 1024 x 4096 values, {mean}", time_quantize(1024, 4096, seconds=0.5)),
        ("Open the vocabulary, and list its tokens", time_vocabulary(args.vocabulary)),
    ]
    print_table(["From Python", *columns], (row(job, "gguf-py", times) for job, times in jobs))


if __name__ == "__main__":
    main()
