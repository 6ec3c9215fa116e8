"""The operators that carry a decoder's state, past what ONNX's node tests reach."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support.command import assert_same
from support.graphs import floats, i64, single_node


def node_of(op, *arrays, **attributes):
    outputs = 1 if op == "TensorScatter" else 2
    return single_node(op, *arrays, opset=27, outputs=outputs, computed=9, **attributes)


def check(tare, op, *arrays, **attributes):
    model, inputs = node_of(op, *arrays, **attributes)
    assert_same(tare.compute(model, inputs), ReferenceEvaluator(model).run(None, inputs), atol=1e-5)


@pytest.mark.parametrize(("decays", "betas"), [(3, 3), (15, 1)])
def test_linear_attention_with_more_columns_than_one_job_takes(each_device, decays, betas):
    arrays = [floats(2, 7, 30), floats(2, 7, 15) / 3, floats(2, 7, 111), floats(2, 3, 5, 37)]
    gates = [-abs(floats(2, 7, decays)), abs(floats(2, 7, betas, seed=1)) / 2]
    check(each_device, "LinearAttention", *arrays, *gates, q_num_heads=6, kv_num_heads=3)


@pytest.mark.parametrize("length", [2, 90])
def test_a_causal_convolution_shorter_or_longer_than_its_state(each_device, length):
    arrays = [floats(2, 120, length), floats(120, 1, 5), floats(120), floats(2, 120, 4)]
    check(each_device, "CausalConvWithState", *arrays, activation="silu")


@pytest.mark.parametrize(("mode", "starts"), [("linear", i64(0, 6)), ("circular", i64(8, 31))])
def test_a_cache_is_written_where_each_sample_says(each_device, mode, starts):
    arrays = [floats(2, 3, 9, 40), floats(2, 3, 3, 40), starts]
    check(each_device, "TensorScatter", *arrays, mode=mode)


@pytest.mark.parametrize("start", [-1, 7, 2**63 - 1])
def test_a_write_outside_the_cache_is_an_error(each_device, start):
    model, inputs = node_of("TensorScatter", floats(1, 9, 400), floats(1, 3, 400), i64(start))
    assert "outside the cache" in each_device.fails("run", *each_device.save(model, inputs))


HEADS = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "message"),
    [
        ("TensorScatter", [(1, 2, 4), (1, 3, 4)], {}, "cannot write [1, 3, 4] into [1, 2, 4]"),
        ("TensorScatter", [(2, 4), (2, 4)], {}, "that of the batch"),
        ("CausalConvWithState", [(1, 2, 4), (3, 1, 2)], {}, "weights of [2, 1, taps]"),
        ("CausalConvWithState", [(1, 2, 4), (2, 1, 2), (2,), (1, 2, 2)], {}, "state of [1, 2, 1]"),
        ("LinearAttention", [(1, 2, 4), (1, 2, 4), (1, 3, 4)], HEADS, "value to be [1, 2, 4]"),
        ("LinearAttention", [(1, 2, 4)] * 3, HEADS | {"kv_num_heads": 0}, "positive multiple"),
        ("LinearAttention", [(1, 2, 4)] * 3, HEADS | {"update_rule": "gated"}, "takes a decay"),
    ],
)
def test_what_does_not_fit_together_is_refused(tare, op, shapes, attributes, message):
    model, inputs = node_of(op, *(np.ones(shape, np.float32) for shape in shapes), **attributes)
    assert message in tare.fails("run", *tare.save(model, inputs))
