"""A Conv with computed weights takes a tuned engine if the model says enough of their shape."""

import pytest
from onnx import numpy_helper

from support.command import assert_same
from support.graphs import floats, peer_outputs, single_node


@pytest.mark.parametrize("axes", [1, 2])
@pytest.mark.parametrize(("key", "count"), [("strides", 1), ("dilations", 1), ("pads", 2)])
def test_the_rank_follows_from_any_list(each_device, axes, key, count):
    x, weights = floats(1, 2, *[20] * axes), floats(5, 2, *[3] * axes)
    case = single_node("Conv", x, weights, computed=2, **{key: [2] * count * axes})
    assert_same(each_device.compute(*case), peer_outputs(*case))
    if not each_device.flags:
        assert "(Conv, direct)" in each_device.succeeds("plan", *each_device.save(*case), "--steps")


def test_weights_of_another_rank_are_refused(tare):
    case = single_node("Conv", floats(1, 2, 9), floats(5, 2, 3), computed=2, strides=[1, 1])
    assert "under_test" in tare.fails("run", *tare.save(*case))


def with_filters_as_an_input(declared, default=None):
    model, inputs = single_node(
        "Conv", floats(2, 8, 6, 6), floats(8, 1, 3, 3), computed=2, group=8, kernel_shape=[3, 3]
    )
    for axis, size in zip(model.graph.input[1].type.tensor_type.shape.dim, declared, strict=True):
        if size:
            axis.dim_value = size
    if default is not None:
        model.graph.initializer.append(numpy_helper.from_array(default, "x1"))
    return model, inputs


@pytest.mark.parametrize(("filters", "engine"), [(8, "depthwise"), (None, "direct")])
@pytest.mark.parametrize("given", [("x0",), ("x0", "x1")])
def test_an_input_of_a_fixed_shape_can_be_depthwise(each_device, filters, engine, given):
    model, inputs = with_filters_as_an_input((filters, 1, 3, 3), floats(8, 1, 3, 3, seed=1))
    case = model, {name: inputs[name] for name in given}
    assert f"(Conv, {engine})" in each_device.succeeds("plan", *each_device.save(*case), "--steps")
    assert_same(each_device.compute(*case), peer_outputs(*case))


def test_a_default_of_another_shape_is_not_taken_for_depthwise(tare):
    default = floats(16, 1, 3, 3)
    model, inputs = with_filters_as_an_input((8, 1, 3, 3), default)
    expected = peer_outputs(with_filters_as_an_input((16, 1, 3, 3))[0], inputs | {"x1": default})
    assert_same(tare.compute(model, {"x0": inputs["x0"]}), expected)
