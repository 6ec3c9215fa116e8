"""torchvision picks each mask by its label. That is one operator, and then a Sigmoid."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from support.command import assert_same
from support.faults import change_constant, find
from support.graphs import floats, i64, peer_outputs
from support.idioms import bundled_model, cut_out, operators_run, side_by_side, upstream

FUSED = "tare.PickMasks"


def picking(labels, detections=None, channels_last=False):
    """The idiom as PyTorch exported it, and its inputs."""
    model = bundled_model()
    logits = find(model, "Sigmoid", position=-1).input[0]
    inputs = {logits: floats(len(labels) if detections is None else detections, 4, 5, 6)}
    inputs["labels"] = labels
    part = cut_out(model, inputs, upstream(model, find(model, "Loop").input[0], 0, 0, 0, 0, 0))
    if channels_last:
        identity = np.eye(4, dtype=np.float32)[:, :, None, None]
        part.graph.initializer.append(numpy_helper.from_array(identity, "identity"))
        part.graph.node.insert(0, helper.make_node("Conv", ["x", "identity"], [logits]))
        part.graph.input[0].name = "x"
        inputs["x"] = inputs.pop(logits)
    return part, inputs


@pytest.mark.parametrize("detections", [3, 100])
def test_it_is_two_launches_for_any_number_of_detections(each_device, detections):
    files = each_device.save(*picking(np.arange(detections) % 4))
    assert operators_run(each_device, *files) == [FUSED, "Sigmoid"]


def test_it_gives_the_answers_of_the_nodes(each_device):
    model, inputs = side_by_side(
        [
            picking(*case, channels_last=channels_last)
            for channels_last in (False, True)
            for case in [
                (i64(), 0),
                (np.arange(70) * 3 % 4, 70),
                (i64(-1, 5, -2), 3),  # These reach into their neighbours.
                (i64(2), 3),
                (i64([2], [1]), 3),
                (i64([2, 0, 3], [1, 1, 0]), 3),
                (i64(3, 0, 1), 1),
            ]
        ]
    )
    ours = each_device.compute(model, inputs)
    assert_same(ours, each_device.compute(model, inputs, "--no-optimize"))
    assert_same(ours, peer_outputs(model, inputs))


@pytest.mark.parametrize("label", [4, -21, 2**63 - 1])
def test_a_label_out_of_range_is_an_error_that_names_the_node(each_device, label):
    model, inputs = picking(i64(0, 1, label))
    message = each_device.fails("run", *each_device.save(model, inputs))
    assert f"'{model.graph.node[-1].name}' ({FUSED}): a label is out of range" in message


def test_counting_from_another_number_keeps_the_nodes(tare):
    model, inputs = picking(i64(1), 3)
    change_constant(model, find(model, "Range"), 0, lambda start: start + 1)
    assert FUSED not in operators_run(tare, *tare.save(model, inputs))
    assert_same(tare.compute(model, inputs), peer_outputs(model, inputs))
