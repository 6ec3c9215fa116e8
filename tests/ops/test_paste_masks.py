"""torchvision's loop that pastes masks runs as one operator, with the answers of its nodes."""

import numpy as np
import pytest
from onnx import helper

from support.command import assert_same
from support.faults import all_nodes, change_constant, find, set_attribute
from support.graphs import f32, floats, i64, peer_outputs
from support.idioms import bundled_model, cut_out, maker_of, operators_run, side_by_side, upstream

FUSED = "tare.PasteMasks"
INSIDE = f32([2.3, 1.6, 19.2, 14.9], [0, 0, 31, 22], [8.5, 9.5, 11, 10.1])
OVER_THE_EDGES = f32([-7.5, -3, 9, 8], [20, 12, 47.7, 30], [-40, -50, 90, 70], [30.9, 21.9, 31, 22])
OUTSIDE = f32([-20, 3, -6, 9], [3, -20, 9, -6], [40, 3, 55, 9], [3, 30, 9, 55], [33, 24, 90, 90])
DEGENERATE = f32([5, 5, 5, 5], [4, 7.2, 20, 7.3], [9, 3, 8, 12], [20, 15, 4, 3], [0, 0, 0, 0])


def pasting(boxes, size=(22, 31), mask=(6, 6)):
    """The idiom as PyTorch exported it, and its inputs."""
    model = bundled_model()
    loop = find(model, "Loop")
    sizes = upstream(model, loop.input[2], 0)
    inputs = {
        upstream(model, loop.input[0], 0, 0, 0): floats(len(boxes), 1, *mask),
        model.graph.output[0].name: boxes,
        upstream(model, sizes, 1, 0): np.array(size[0]),
        upstream(model, sizes, 2, 0): np.array(size[1]),
    }
    part = cut_out(model, inputs, loop.output[0])
    for name in list(inputs)[2:]:  # As in the model, they follow from a shape.
        known = helper.make_node("Size", [f"{name} long"], [name])
        part.graph.node.insert(0, known)
        inputs[known.input[0]] = np.zeros(inputs.pop(name), np.float32)
    return cut_out(part, inputs, loop.output[0]), inputs


def many_boxes(count):
    random = np.random.default_rng(count)
    corners = random.uniform(-10, 30, (count, 2))
    return np.float32(np.hstack([corners, corners + random.uniform(0, 25, (count, 2))]))


def test_the_loop_and_what_leads_to_it_are_one_launch(each_device):
    assert operators_run(each_device, *each_device.save(*pasting(INSIDE))) == [FUSED]


@pytest.mark.parametrize("flags", [("--no-optimize",), ("--engine", "plain")], ids=" ".join)
def test_the_nodes_are_the_oracle(each_device, flags):
    operators = operators_run(each_device, *each_device.save(*pasting(INSIDE)), *flags)
    assert ("Loop" in operators, FUSED in operators) == (True, False)


def test_it_gives_the_answers_of_the_nodes(each_device):
    model, inputs = side_by_side(
        [
            *map(pasting, [INSIDE, OVER_THE_EDGES, OUTSIDE, DEGENERATE, many_boxes(0)]),
            pasting(many_boxes(40), size=(24, 32)),
            pasting(INSIDE * 9, size=(300, 7), mask=(28, 28)),
            pasting(INSIDE, mask=(3, 9)),
            pasting(INSIDE, size=(1, 1), mask=(1, 1)),
        ]
    )
    ours = each_device.compute(model, inputs)
    assert_same(ours, each_device.compute(model, inputs, "--no-optimize"))
    assert_same(ours, peer_outputs(model, inputs), atol=1e-5)


def test_nan_in_a_box_is_cast_to_zero_as_by_the_nodes(each_device):
    case = pasting(f32([np.nan] * 4, [np.nan, 3, 9, 12], [2, 3, 9, np.nan]))
    assert_same(each_device.compute(*case), each_device.compute(*case, "--no-optimize"))


def test_a_box_too_large_for_the_nodes_is_pasted_all_the_same(each_device):
    model, inputs = pasting(f32([-1e9, -1e9, 1e9, 1e9], [-np.inf, 0, np.inf, 1e30]), mask=(5, 5))
    (pasted,) = each_device.compute(model, inputs)
    masks = next(iter(inputs.values()))
    np.testing.assert_allclose(pasted[0], masks[0, 0, 2, 2], atol=1e-5)
    assert np.isfinite(pasted[1]).all()


def test_older_exports_resize_a_single_pixel_from_the_first_place(each_device):
    model, inputs = pasting(np.vstack([INSIDE, DEGENERATE]))
    set_attribute(find(model, "Resize"), "coordinate_transformation_mode", "pytorch_half_pixel")
    assert operators_run(each_device, *each_device.save(model, inputs)) == [FUSED]
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs), atol=1e-5)


def in_the_loop(model, op, position=0):
    nodes = all_nodes(helper.get_attribute_value(find(model, "Loop").attribute[0]))
    return [node for node in nodes if node.op_type == op][position]


def swap_inputs(node, one=0, other=1):
    node.input[one], node.input[other] = node.input[other], node.input[one]


def fill_with_ones(node):
    set_attribute(node, "value", helper.make_tensor("value", 1, [1], [1]))


def grow_the_boxes_less(model):
    change_constant(model, find(model, "Mul"), 1, lambda half: half * 0.9)


def pad_by_reflection(model):
    set_attribute(find(model, "Pad"), "mode", "reflect")


def test_another_way_to_grow_masks_and_boxes_stays_in_front_of_it(each_device):
    cases = [pasting(many_boxes(9)), pasting(many_boxes(9))]
    grow_the_boxes_less(cases[0][0])
    pad_by_reflection(cases[1][0])
    model, inputs = side_by_side(cases)
    operators = operators_run(each_device, *each_device.save(model, inputs))
    assert (operators.count("Pad"), operators.count(FUSED)) == (2, 2)
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs), atol=1e-5)


def stretch_by_one_more(model):
    one = maker_of(model, in_the_loop(model, "Add").input[1])
    one.attribute[0].t.raw_data = i64(2).tobytes()


def start_with_an_image(model):
    sizes = maker_of(model, upstream(model, find(model, "Loop").input[2], 0))
    change_constant(model, sizes, 0, lambda count: count + 1)


NEAR_MISSES = [
    lambda m: set_attribute(find(m, "Resize"), "mode", "nearest"),
    lambda m: set_attribute(find(m, "Resize"), "coordinate_transformation_mode", "asymmetric"),
    stretch_by_one_more,
    lambda m: fill_with_ones(in_the_loop(m, "ConstantOfShape", -1)),
    lambda m: swap_inputs(in_the_loop(m, "Concat", -1)),
    lambda m: swap_inputs(in_the_loop(m, "Concat", -2), 0, 2),
    lambda m: change_constant(m, find(m, "Loop"), 1, lambda _: False),
    start_with_an_image,
]


def test_near_misses_stay_loops(tare):
    cases = [pasting(INSIDE) for _ in NEAR_MISSES]
    for change, (model, _) in zip(NEAR_MISSES, cases, strict=True):
        change(model)
    model, inputs = side_by_side(cases)
    operators = operators_run(tare, *tare.save(model, inputs))
    assert (operators.count("Loop"), FUSED in operators) == (len(cases), False)
    assert_same(tare.compute(model, inputs), peer_outputs(model, inputs), atol=1e-5)


def test_too_few_boxes_are_an_error_that_names_the_node(each_device):
    model, inputs = pasting(INSIDE)
    inputs[list(inputs)[1]] = INSIDE[:2]
    message = each_device.fails("run", *each_device.save(model, inputs))
    assert f"'{find(model, 'Loop').name}'" in message
    assert "expected boxes of shape [3, 4], but got [2, 4]" in message
