"""Attention's masks, as ONNX corrected them in version 1.23. Its node tests before that differ."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import floats, i64, single_node

QUERIES = floats(3, 4, 3, 8)
KEYS = floats(3, 2, 6, 8)
VALUES = floats(3, 2, 6, 5)
PLACES = np.arange(6)
ROWS = np.arange(3)[:, None]


def answers(allowed, bias=0):
    """The result and the weights, with zeros for a query that may see no key."""
    scores = QUERIES @ KEYS.repeat(2, axis=1).swapaxes(2, 3) / np.sqrt(8) + bias
    weights = np.exp(scores) * allowed
    weights /= np.maximum(weights.sum(axis=3, keepdims=True), 1e-300)
    return [(weights @ VALUES.repeat(2, axis=1)).astype(np.float32), weights.astype(np.float32)]


def attend(tare, *others, arrays=(QUERIES, KEYS, VALUES), **attributes):
    """Also holds the result to that of a node that gives no weights, which a GPU fuses."""
    options = {"opset": 24, "outputs": 4, "computed": 7, "qk_matmul_output_mode": 3} | attributes
    outputs = tare.compute(*single_node("Attention", *arrays, *others, **options))
    fused = tare.compute(*single_node("Attention", *arrays, *others, **options | {"outputs": 3}))
    assert_same(fused, outputs[:3], atol=1e-5 if arrays[0].dtype == np.float32 else 5e-3)
    return [outputs[0], outputs[3]]


@pytest.mark.parametrize("lengths", [(3, 5, 6), (0, 1, 2)], ids=["enough keys", "too few"])
@pytest.mark.parametrize("mask", [None, floats(4, 3, 6) > 0], ids=["alone", "masked"])
def test_in_a_cache_of_fixed_size_the_queries_are_the_last_valid_tokens(each_device, lengths, mask):
    allowed = ROWS + i64(*lengths).reshape(3, 1, 1, 1) - 3 >= PLACES
    outputs = attend(each_device, mask, None, None, i64(*lengths), is_causal=1)
    assert_same(outputs, answers(allowed if mask is None else allowed & mask), atol=1e-5)


@pytest.mark.parametrize("past", [0, 2])
def test_without_lengths_the_queries_come_right_after_the_past(each_device, past):
    arrays = QUERIES, KEYS[:, :, past:], VALUES[:, :, past:]
    cache = (None, KEYS[:, :, :past], VALUES[:, :, :past]) if past else ()
    outputs = attend(each_device, *cache, arrays=arrays, is_causal=1)
    assert_same(outputs, answers(ROWS + past >= PLACES), atol=1e-5)


@pytest.mark.parametrize("opset", [23, 24])
@pytest.mark.parametrize("is_causal", [0, 1])
@pytest.mark.parametrize("as_floats", [False, True])
def test_a_query_that_may_see_no_key_gives_zeros(each_device, opset, is_causal, as_floats):
    # The first row is empty only together with the causal mask, and the second by itself.
    allowed = np.array([PLACES > 0, PLACES < 0, PLACES != 1])
    bias = floats(3, 6) * as_floats
    mask = np.where(allowed, bias, -np.inf).astype(np.float32) if as_floats else allowed
    outputs = attend(each_device, mask, opset=opset, is_causal=is_causal)
    expected = answers(allowed & (ROWS >= PLACES) if is_causal else allowed, bias)
    assert_same(outputs, expected, atol=1e-5)


def test_a_length_of_zero_gives_zeros_whatever_the_cache_holds(each_device):
    keys, values = KEYS.copy(), VALUES.copy()
    keys[1] = values[1] = np.nan
    lengths = i64(4, 0, 6)
    outputs = attend(each_device, None, None, None, lengths, arrays=(QUERIES, keys, values))
    assert_same(outputs, answers(lengths.reshape(3, 1, 1, 1) > PLACES), atol=1e-5)


@pytest.mark.parametrize("opset", [23, 24])
def test_a_very_low_mask_is_still_no_empty_one(tare, opset):
    _, weights = attend(tare, np.finfo(np.float32).min, opset=opset)
    assert_same([weights], [np.full((3, 4, 3, 6), 1 / 6, np.float32)])


def test_the_weights_have_the_inputs_type_whatever_the_precision_of_softmax(each_device):
    halves = [array.astype(np.float16) for array in (QUERIES, KEYS, VALUES)]
    allowed = ROWS > PLACES
    outputs = attend(each_device, allowed, arrays=halves, softmax_precision=11)
    assert_same(outputs, [array.astype(np.float16) for array in answers(allowed)], atol=5e-3)
