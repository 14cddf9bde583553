"""`dequantize` on the arrays that people really pass."""

import sys
import threading
from collections.abc import Callable
from typing import Any

import gguf
import numpy as np
import pytest
from numpy.typing import NDArray

from gguf_exact import dequantize
from support import assert_same

Type = gguf.GGMLQuantizationType
FLOATS = np.random.default_rng(0).normal(size=(4, 6, 64)).astype(np.float32)
BLOCKS = gguf.quantize(FLOATS, Type.Q4_0)
VALUES = gguf.dequantize(BLOCKS, Type.Q4_0)


def misaligned(data: NDArray[Any]) -> NDArray[Any]:
    return np.frombuffer(b"\0" + data.tobytes(), data.dtype, offset=1).reshape(data.shape)


LAYOUTS: dict[str, Callable[[NDArray[Any]], NDArray[Any]]] = {
    "every other row": lambda data: data[:, ::2],
    "reversed": lambda data: data[::-1],
    "swapped axes": lambda data: data.swapaxes(0, 1),
    "half of each row": lambda data: data[..., : data.shape[-1] // 2],
    "strided rows": lambda data: data.repeat(2, axis=-1)[..., ::2],
    "broadcast": lambda data: np.broadcast_to(data[0], data.shape),
    "fortran": np.asfortranarray,
    "one row": lambda data: data[1, 2],
    "misaligned": misaligned,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("qtype", [Type.Q4_0, Type.F16, Type.BF16, Type.F32], ids=lambda qtype: qtype.name)
def test_any_layout_decodes_as_in_gguf_py(layout: str, qtype: Type) -> None:
    data = LAYOUTS[layout](gguf.quantize(FLOATS, qtype))
    assert_same(dequantize(data, qtype), gguf.dequantize(data.copy(order="C"), qtype))


@pytest.mark.parametrize("qtype", [Type.Q4_0, 2, np.uint32(2), "Q4_0", "q4_0"])
def test_a_type_is_an_enum_an_id_or_a_name(qtype: Any) -> None:
    assert_same(dequantize(BLOCKS, qtype), VALUES)


def test_bytes_are_one_row() -> None:
    assert_same(dequantize(BLOCKS.tobytes(), "Q4_0"), VALUES.ravel())
    assert_same(dequantize(b"", "Q4_0"), np.empty(0, np.float32))


def test_big_endian_numbers_keep_their_values() -> None:
    assert_same(dequantize(FLOATS.astype(">f2"), "F16"), FLOATS.astype(np.float16).astype(np.float32))


def test_f32_is_viewed_as_in_gguf_py() -> None:
    assert np.shares_memory(dequantize(FLOATS, Type.F32), FLOATS)


def test_integers_stay_whole_unless_floats_are_asked_for() -> None:
    numbers = np.array([2**53 + 1, -3], np.int64)
    assert_same(dequantize(numbers, "I64"), numbers)
    assert_same(dequantize(numbers, "I64", dtype=np.float32), numbers.astype(np.float32))


def test_out_may_overlap_the_input() -> None:
    out = np.zeros(VALUES.shape, np.float32)
    data = out.reshape(-1).view(np.uint8)[: BLOCKS.size].reshape(BLOCKS.shape)
    data[...] = BLOCKS
    assert_same(dequantize(data, "Q4_0", out=out), VALUES)


def test_an_array_large_enough_for_threads_and_huge_pages() -> None:
    assert_same(dequantize(np.tile(BLOCKS, (2001, 1, 1)), "Q4_0"), np.tile(VALUES, (2001, 1, 1)))


@pytest.mark.parametrize(
    ("data", "qtype", "error", "message"),
    [
        (BLOCKS[..., :17], "Q4_0", ValueError, "17 bytes is not a whole number of Q4_0 blocks of 18"),
        (BLOCKS, "Q9_9", NotImplementedError, "'Q9_9' is unknown"),
        (BLOCKS, 4, NotImplementedError, "4 is unknown"),
        (BLOCKS, 2.0, TypeError, "float"),
        ([0] * 18, "Q4_0", TypeError, "list"),
        (np.array([None] * 9), "Q4_0", TypeError, "references|object"),
    ],
)
def test_bad_arguments_are_refused(data: Any, qtype: Any, error: type[Exception], message: str) -> None:
    with pytest.raises(error, match=message):
        dequantize(data, qtype)


def test_other_threads_run_during_a_call() -> None:
    data = np.tile(BLOCKS, (100, 1, 1))
    released, ran = threading.Event(), threading.Event()

    def run_when_released() -> None:
        released.wait()
        ran.set()

    other = threading.Thread(target=run_when_released)
    interval = sys.getswitchinterval()
    # The interpreter now never takes the GIL away, so only a call that gives it up lets the other thread run.
    sys.setswitchinterval(1000)
    try:
        other.start()
        released.set()
        for _ in range(20_000):
            if ran.is_set():
                break
            dequantize(data, "Q4_0")  # Not with `out`: numpy gives up the GIL to look for an overlap.
        assert ran.is_set()
    finally:
        sys.setswitchinterval(interval)
        other.join()
