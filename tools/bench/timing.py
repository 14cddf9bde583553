"""Taking turns, and printing the times as Markdown."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import geometric_mean
from typing import TypeVar

Ours = TypeVar("Ours")
Peer = TypeVar("Peer")


@dataclass(frozen=True)
class Times:
    """In seconds."""

    ours: float
    peer: float


def timed(job: Callable[[], Ours]) -> tuple[float, Ours]:
    start = time.perf_counter()
    result = job()
    return time.perf_counter() - start, result


def race(
    ours: Callable[[], Ours], peer: Callable[[], Peer], agree: Callable[[Ours, Peer], bool], seconds: float
) -> Times:
    """Takes turns for about this long, after a first turn whose outputs are compared."""
    (our_best, our_output), (peer_best, peer_output) = timed(ours), timed(peer)
    if not agree(our_output, peer_output):
        raise RuntimeError(f"the outputs of {ours} and {peer} differ")
    del our_output, peer_output
    deadline = time.perf_counter() + seconds
    while True:
        our_best = min(our_best, *(timed(ours)[0] for _ in range(3)))
        if time.perf_counter() + peer_best > deadline:
            return Times(our_best, peer_best)
        peer_best = min(peer_best, timed(peer)[0])


def mean_of(each: list[Times]) -> Times:
    return Times(geometric_mean(times.ours for times in each), geometric_mean(times.peer for times in each))


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def row(job: str, peer: str, times: Times) -> list[str]:
    ratio = times.peer / times.ours
    shown = f"{ratio:.0f}x" if ratio >= 10 else f"{ratio:.2f}x"
    return [job, duration(times.ours), f"{duration(times.peer)}, {peer}", shown]


def print_table(columns: list[str], rows: Iterable[list[str]]) -> None:
    for cells in (columns, ["---"] * len(columns), *rows):
        print("|", " | ".join(cells), "|")
    print(flush=True)
