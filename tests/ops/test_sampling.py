"""GridSample, against ONNX Runtime."""

import numpy as np

from support.command import assert_same
from support.graphs import f32, floats, iota, single_node
from support.sweeps import sweep


@sweep(
    mode=["linear", "nearest", "cubic"],
    padding_mode=["zeros", "border", "reflection"],
    align_corners=[0, 1],
)
def test_points_inside_and_far_outside(hold, case):
    points = floats(2, 6, 7, 2)
    if (case["mode"], case["padding_mode"]) == ("cubic", "border"):
        points = np.tanh(points) * 0.7  # Outside, tare follows PyTorch and not ONNX Runtime.
    hold("GridSample", floats(2, 3, 5, 4), points, computed=2, **case)
    if case["mode"] != "cubic":
        hold("GridSample", floats(2, 2, 3, 5, 4), floats(2, 2, 3, 4, 3), **case)


def test_points_that_are_not_finite_read_nothing(each_device):
    points = f32([np.inf, 0], [0, -1e30], [np.nan, 0]).reshape(1, 1, 3, 2)
    model = single_node("GridSample", iota(1, 1, 2, 2) + 1, points, computed=2)
    assert_same(each_device.compute(*model), [np.zeros((1, 1, 1, 3), np.float32)])
