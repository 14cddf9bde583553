"""`gguf_exact.testing` passes right functions, and says what is wrong with the others."""

import threading

import gguf
import numpy as np
import pytest
from numpy.typing import NDArray

from gguf_exact import dequantize, quantize, testing

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def gguf_py(blocks: NDArray[np.uint8], qtype: str) -> NDArray[np.float32]:
    if qtype not in gguf.GGMLQuantizationType.__members__:
        raise NotImplementedError
    return gguf.dequantize(blocks, gguf.GGMLQuantizationType[qtype])


def q8_0(blocks: NDArray[np.uint8], qtype: str) -> NDArray[np.float32]:
    return blocks[:, :2].view(np.float16).astype(np.float32) * blocks[:, 2:].view(np.int8)


def unsigned_q8_0(blocks: NDArray[np.uint8], qtype: str) -> NDArray[np.float32]:
    return blocks[:, :2].view(np.float16).astype(np.float32) * blocks[:, 2:]


def unsupported(blocks: NDArray[np.uint8], qtype: str) -> NDArray[np.float32]:
    raise NotImplementedError(qtype)


@pytest.mark.parametrize("case", testing.cases("Q8_0"), ids=str)
def test_a_right_function_passes_each_case(case: testing.Case) -> None:
    assert "ok: 1 passed" in case.check(q8_0)


def test_gguf_py_passes_in_one_call_and_what_it_lacks_is_listed() -> None:
    (lacking,) = (line for line in testing.check(gguf_py).splitlines() if line.startswith("Unsupported:"))
    assert "Q8_K" in lacking and "Q4_K" not in lacking


def test_a_wrong_function_gets_the_diagnosis() -> None:
    with pytest.raises(AssertionError, match="(?s)unsigned_q8_0.*Q8_0: .*block = .*FAILED") as raised:
        testing.check(unsigned_q8_0, gguf.GGMLQuantizationType.Q8_0)
    assert "\x1b" not in str(raised.value)
    with pytest.raises(AssertionError, match="FAILED: 1 failed"):
        testing.Case("values/q8_0/random", "Q8_0").check(unsigned_q8_0)


def test_too_few_values_fail() -> None:
    with pytest.raises(AssertionError, match="the answer takes 128 bytes"):
        testing.check(lambda blocks, qtype: q8_0(blocks[:1], qtype), "Q8_0")


def test_rounded_results_pass_only_if_declared() -> None:
    def halves(blocks: NDArray[np.uint8], qtype: str) -> NDArray[np.float16]:
        return q8_0(blocks, qtype).astype(np.float16)

    assert "declared as f16" in testing.check(halves, "Q8_0", precision="f16")
    with pytest.raises(AssertionError, match="FAILED"):
        testing.check(halves, "Q8_0")


def test_comparing_nothing_is_no_pass() -> None:
    with pytest.raises(AssertionError, match="nothing was compared"):
        testing.check(unsupported)
    with pytest.raises(NotImplementedError, match="Q8_0"):
        testing.check(unsupported, "Q8_0")
    with pytest.raises(ValueError, match="I32 has no cases"):
        testing.cases("I32")


def test_the_function_runs_on_this_thread_and_its_exception_ends_the_run() -> None:
    callers = []

    def interrupted(blocks: NDArray[np.uint8], qtype: str) -> NDArray[np.float32]:
        callers.append(threading.current_thread())
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        testing.check(interrupted, "Q8_0", "Q4_0")
    assert callers == [threading.current_thread()]


def test_grades_say_what_a_difference_costs():
    def no_negative_zero(blocks, qtype):
        return q8_0(blocks, qtype) + np.float32(0)

    assert testing.check(q8_0, "Q8_0").grades == {"Q8_0": "exact"}
    assert testing.check(no_negative_zero, "Q8_0", allow="close").grades == {"Q8_0": "close"}
    for function, allow, grade in [(no_negative_zero, "exact", "close"), (unsigned_q8_0, "edge", "wrong")]:
        with pytest.raises(AssertionError) as raised:
            testing.check(function, "Q8_0", allow=allow)
        assert raised.value.args[0].grades == {"Q8_0": grade}


def test_a_quantizer_is_checked():
    assert testing.check(quantize, "Q4_0", task="quantize").grades == {"Q4_0": "exact"}
    with pytest.raises(AssertionError) as raised:
        testing.check(lambda values, qtype: quantize(values[:, ::-1], qtype), "Q4_0", task="quantize", allow="edge")
    assert raised.value.args[0].grades == {"Q4_0": "wrong"}


def test_a_product_is_checked():
    def product(weights, qtype, inputs):
        return inputs.astype(np.float64) @ dequantize(weights, qtype).T

    assert testing.check(product, "Q8_0", task="matmul").grades == {"Q8_0": "exact"}
    with pytest.raises(AssertionError) as raised:
        testing.check(lambda rows, qtype, inputs: product(rows, qtype, inputs[:, ::-1]), "Q8_0", task="matmul")
    assert raised.value.args[0].grades == {"Q8_0": "wrong"}


@pytest.mark.parametrize("seed", range(12))
def test_any_single_spoiling_fails(seed):
    random, calls = np.random.default_rng(seed), []
    chosen = random.integers(len(testing.cases("Q8_0")))

    def spoilt(blocks, qtype):
        values = q8_0(blocks, qtype).ravel()
        calls.append(qtype)
        if len(calls) - 1 != chosen:
            return values
        if seed % 3 == 0:
            return values[:-1]
        if seed % 3 == 1:
            raise NotImplementedError
        at = random.integers(values.size)
        values[at] = np.nextafter(values[at], np.float32(np.inf)) if np.isfinite(values[at]) else 0
        return values

    with pytest.raises(AssertionError, match="FAILED"):
        testing.check(lambda blocks, qtype: spoilt(blocks, qtype) if qtype == "Q8_0" else unsupported(blocks, qtype))


def exactly(weights, qtype, inputs):
    return inputs.astype(np.float64) @ dequantize(weights, qtype).astype(np.float64).T


def backwards_from_q8_0(weights, qtype, inputs):
    padded = np.pad(inputs, ((0, 0), (0, -inputs.shape[1] % 32)))
    coarse = gguf_py(gguf.quantize(padded, gguf.GGMLQuantizationType.Q8_0), "Q8_0")[:, : inputs.shape[1]]
    values = dequantize(weights, qtype)
    return [np.cumsum((values * row)[:, ::-1], axis=1, dtype=np.float32)[:, -1] for row in coarse]


@pytest.mark.parametrize("product", [exactly, backwards_from_q8_0])
def test_right_products_are_exact_for_every_type(product):
    grades = testing.check(product, task="matmul").grades
    assert len(grades) > 25 and set(grades.values()) == {"exact"}
