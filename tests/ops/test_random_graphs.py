"""Seeded random graphs give one answer: optimised or not, on the CPU or on CUDA."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import peer_outputs
from support.random_graphs import random_graph


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        assert_same([ours], [theirs], rtol=0, atol=1e-4 * np.abs(theirs).max(initial=1))


@pytest.mark.parametrize(
    "seed",
    [
        *range(20),
        *(pytest.param(seed, marks=pytest.mark.slow_if_sanitized) for seed in range(20, 100)),
        *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(100, 400)),
    ],
)
def test_every_way_to_run_a_graph_agrees(tare, each_device, seed):
    model, inputs = random_graph(seed)
    arguments = tare.save(model, inputs)
    expected = tare.outputs(*arguments, "--no-optimize", "--engine", "plain")
    assert_close(expected, peer_outputs(model, inputs))
    assert_close(each_device.outputs(*arguments), expected)
    assert_close(each_device.outputs(*arguments, "--no-optimize"), expected)
