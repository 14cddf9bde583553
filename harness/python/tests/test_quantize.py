"""`quantize`, against gguf-py and against blocks that ggml made."""

import gguf
import numpy as np
import pytest

from gguf_exact import TYPES, GgufError, quantize, read, read_imatrix, write
from support import ROOT, assert_same, file_of

VALUES = np.random.default_rng(0).normal(size=(2, 3, 512)).astype(np.float32)
IMPORTANCE = np.random.default_rng(1).random((2, 512), np.float32) ** 4
INPUTS = ROOT / "corpus" / "inputs"


@pytest.mark.parametrize("name", ["F32", "F16", "BF16", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "TQ2_0", "MXFP4"])
def test_it_replaces_gguf_pys(name):
    qtype = gguf.GGMLQuantizationType[name]
    for data in (VALUES, VALUES[0, 0], VALUES[:, ::-2, ::2], VALUES.astype(">f4"), VALUES.astype(np.float16)):
        assert_same(quantize(data, qtype), gguf.quantize(np.ascontiguousarray(data, np.float32), qtype))


@pytest.mark.parametrize("name", ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "NVFP4"])
def test_real_weights_get_the_bytes_that_ggml_gave(name):
    weights = np.fromfile(INPUTS / "gpt2-slice.bin", "<f4").reshape(-1, 768)
    assert quantize(weights, name).tobytes() == (INPUTS / "real" / f"{name.lower()}.bin").read_bytes()


def test_each_matrix_may_have_its_own_importances():
    apart = np.stack(
        [quantize(matrix, "Q4_K", importance) for matrix, importance in zip(VALUES, IMPORTANCE, strict=True)]
    )
    assert_same(quantize(VALUES, "Q4_K", IMPORTANCE), apart)
    assert_same(quantize(VALUES, "Q4_K", IMPORTANCE.ravel()), apart)
    shared = quantize(VALUES, "Q4_K", importance=IMPORTANCE[0])
    assert np.array_equal(shared[0], apart[0]) and not np.array_equal(shared[1], apart[1])


def test_pieces_do_not_show(tmp_path, monkeypatch):
    halves = VALUES.astype(np.float16)
    write(tmp_path / "m.gguf", {}, {"w": halves})
    whole = quantize(halves.astype(np.float32), "Q4_K", IMPORTANCE)
    monkeypatch.setattr("gguf_exact._encode._PIECE", 2 * 512)
    for data in (halves, halves.astype(np.float32), read(tmp_path / "m.gguf").tensors["w"]):
        assert_same(quantize(data, "Q4_K", IMPORTANCE), whole)


def test_no_values_give_no_bytes():
    assert quantize(np.zeros((0, 256)), "Q4_K").shape == (0, TYPES["Q4_K"].block_bytes)


def spoilt(place):
    values = VALUES.copy()
    values[place] = np.nan
    return values


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((VALUES[..., :100], "Q4_0"), ValueError, "100 values"),
        ((spoilt((0, 2, 77)), "Q8_0"), ValueError, "row 2, column 77"),
        ((spoilt((1, 2, 77)), "Q4_K", IMPORTANCE), ValueError, "element 2637 .row 5, column 77"),
        ((VALUES, "Q4_K", IMPORTANCE[0, :256]), ValueError, "256 importances"),
        ((VALUES, "Q4_K", -IMPORTANCE), ValueError, "importance"),
        ((VALUES, "IQ2_XXS"), ValueError, "importance"),
        ((VALUES * 1j, "Q8_0"), TypeError, "complex"),
        ((VALUES, "I32"), NotImplementedError, "I32"),
    ],
)
def test_bad_input_is_named(arguments, error, words):
    with pytest.raises(error, match=words):
        quantize(*arguments)


def test_an_imatrix_gives_each_experts_mean_squares(tmp_path):
    sums, counts = IMPORTANCE * np.float32([[4], [0]]), np.float32([[4], [0]])
    write(tmp_path / "imatrix.gguf", {"general.type": "imatrix"}, {"w.in_sum2": sums, "w.counts": counts})
    (name, importance), *others = read_imatrix(tmp_path / "imatrix.gguf").items()
    assert (name, others) == ("w", [])
    assert_same(importance, np.concatenate([IMPORTANCE[0], np.ones(512, np.float32)]))
    with pytest.raises(GgufError, match="not a usable imatrix"):
        read_imatrix(file_of("accept/plain"))
    with pytest.raises(FileNotFoundError):
        read_imatrix(tmp_path / "absent")
