"""Holds single nodes to ONNX Runtime's answers, over grids of attributes."""

import itertools

import numpy as np
import pytest
from onnx import helper, numpy_helper

from support.command import assert_same
from support.graphs import peer_outputs, single_node


def grid(**choices):
    combinations = itertools.product(*choices.values())
    cases = [dict(zip(choices, values, strict=True)) for values in combinations]
    return pytest.mark.parametrize("case", cases, ids=lambda case: str(list(case.values())))


def behind_convolution(model, channels):
    """Puts an exact 1x1 Conv in front, so that the node gets its input channels-last."""
    identity = np.eye(channels, dtype=np.float32)[:, :, None, None]
    model.graph.initializer.append(numpy_helper.from_array(identity, "identity"))
    model.graph.node[0].input[0] = "channels_last"
    model.graph.node.insert(0, helper.make_node("Conv", ["x0", "identity"], ["channels_last"]))
    return model


def check(tare, op, *arrays, atol=1e-5, **options):
    """With the tuned engines, the plain ones, and for images in both layouts."""
    model, inputs = single_node(op, *arrays, **options)
    expected = peer_outputs(model, inputs)
    assert_same(tare.compute(model, inputs), expected, atol=atol)
    assert_same(tare.compute(model, inputs, "--engine", "plain"), expected, atol=atol)
    if arrays[0].ndim == 4 and arrays[0].dtype == np.float32:
        model = behind_convolution(model, arrays[0].shape[1])
        assert_same(tare.compute(model, inputs), expected, atol=atol)
