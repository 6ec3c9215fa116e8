"""RoiAlign over the levels of a pyramid runs as one operator, with the answers of its nodes."""

import numpy as np
import pytest

from support.command import assert_same
from support.faults import change_constant, find, set_attribute
from support.graphs import f32, floats, i64, peer_outputs
from support.idioms import bundled_model, cut_out, maker_of, operators_run, side_by_side, upstream
from support.netdef import op, write_pair

FUSED = "tare.PyramidRoiAlign"
SIDES = (160, 80, 40, 20)
OFF_THE_IMAGE = f32([-300, -200, 90, 70], [600, 600, 900, 800], [-90, -90, -20, -30])
DEGENERATE = f32([50, 50, 50, 50], [40, 70, 300, 70], [300, 200, 40, 30], [90, 20, 30, 80])
NOT_NUMBERS = f32([np.nan] * 4, [10, 20, np.nan, 90], [10, 20, 30, 40])


def many_boxes(count):
    """Of sizes that reach every level."""
    random = np.random.default_rng(count)
    corners = random.uniform(0, 300, (count, 2))
    return np.float32(np.hstack([corners, corners + 2 ** random.uniform(5, 10, (count, 2))]))


def nodes_of(model, kind):
    return [node for node in model.graph.node if node.op_type == kind]


def pooling(boxes=None, rois=None, levels=None):
    """The idiom as PyTorch exported it, from one image's boxes, or from rois and their levels."""
    model = bundled_model()
    aligns, last = nodes_of(model, "RoiAlign")[:4], nodes_of(model, "ScatterElements")[3]
    images = 1 if rois is None else 2
    inputs = {
        node.input[0]: floats(images, 3, side, side + 1)
        for node, side in zip(aligns, SIDES, strict=True)
    }
    if rois is None:
        inputs[upstream(model, aligns[0].input[1], 0, 0, 1, 0)] = boxes
    else:
        inputs[upstream(model, aligns[0].input[1], 0, 0)] = rois
        inputs[find(model, "Equal", "box_roi_pool").input[0]] = levels
    return cut_out(model, inputs, last.output[0]), inputs


def two_images(levels):
    count = len(levels)
    return pooling(rois=np.float32(np.c_[np.arange(count) % 2, many_boxes(count)]), levels=levels)


@pytest.mark.parametrize("images", [1, 2])
def test_no_shape_is_left_to_the_data(each_device, images):
    case = pooling(many_boxes(9)) if images == 1 else two_images(i64(0, 1, 2))
    files = each_device.save(*case)
    assert each_device.json("plan", *files)["exact"]
    operators = operators_run(each_device, *files)
    assert (operators.count(FUSED), "RoiAlign" in operators) == (1, False)


@pytest.mark.parametrize("flags", [("--no-optimize",), ("--engine", "plain")], ids=" ".join)
def test_the_nodes_are_the_oracle(tare, flags):
    operators = operators_run(tare, *tare.save(*pooling(many_boxes(9))), *flags)
    assert (operators.count("RoiAlign"), FUSED in operators) == (4, False)


def with_attribute(case, key, value):
    for node in nodes_of(case[0], "RoiAlign"):
        set_attribute(node, key, value)
    return case


def test_it_gives_the_answers_of_the_nodes(each_device):
    model, inputs = side_by_side(
        [
            *map(pooling, [many_boxes(0), many_boxes(1), many_boxes(70), OFF_THE_IMAGE]),
            two_images(i64(3, 0, 0, 2, 1, 3)),
            two_images(i64(1, -1, 4, 2)),  # A region that has no level gets zeros.
            with_attribute(pooling(many_boxes(9)), "sampling_ratio", 0),
            with_attribute(pooling(many_boxes(9)), "coordinate_transformation_mode", "half_pixel"),
            with_attribute(pooling(many_boxes(9)), "mode", "max"),
        ]
    )
    ours = each_device.compute(model, inputs)
    assert_same(ours, each_device.compute(model, inputs, "--no-optimize"), rtol=0, atol=0)
    assert_same(ours, peer_outputs(model, inputs), atol=1e-4)


def test_degenerate_boxes_and_nans_fare_as_in_the_nodes(each_device):
    case = pooling(np.vstack([DEGENERATE, NOT_NUMBERS]))
    ours = each_device.compute(*case)
    assert_same(ours, each_device.compute(*case, "--no-optimize"), rtol=0, atol=0)
    assert ours[0][-1].any()


def test_an_image_that_is_not_there_is_an_error_that_names_the_node(each_device):
    model, inputs = pooling(rois=f32([2, 0, 0, 9, 9]), levels=i64(1))
    message = each_device.fails("run", *each_device.save(model, inputs))
    assert f"'{model.graph.node[-1].name}' ({FUSED})" in message
    assert "batch index" in message


def start_from_ones(model):
    start = maker_of(model, find(model, "ScatterElements").input[0])
    start.attribute[0].t.raw_data = f32(1).tobytes()


def corners_in_another_order(model):
    corners = maker_of(model, find(model, "RoiAlign").input[1])
    change_constant(model, corners, 1, lambda columns: columns[[1, 0, 3, 2]])


NEAR_MISSES = [
    lambda m: set_attribute(find(m, "RoiAlign"), "sampling_ratio", 1),
    lambda m: set_attribute(find(m, "ScatterElements"), "reduction", "mul"),
    lambda m: change_constant(m, find(m, "Equal"), 1, lambda level: level + 1),
    start_from_ones,
    corners_in_another_order,
]


def test_near_misses_keep_their_nodes(tare):
    cases = [pooling(many_boxes(30)) for _ in NEAR_MISSES]
    for change, (model, _) in zip(NEAR_MISSES, cases, strict=True):
        change(model)
    model, inputs = side_by_side(cases)
    assert operators_run(tare, *tare.save(model, inputs)).count("RoiAlign") >= 3 * len(cases)
    assert_same(tare.compute(model, inputs), peer_outputs(model, inputs), atol=1e-4)


def caffe2_pooling(tare, rois, order="0 1 2 3", ratios=(0, 0, 0, 0)):
    """As detectron2 exports it."""
    operators = [
        op("DistributeFpnProposals", "rois", "r0 r1 r2 r3 restore", legacy_plus_one=0),
        *(
            op(
                "RoIAlign",
                f"x{level} r{level}",
                f"y{level}",
                spatial_scale=0.25 / 2**level,
                pooled_h=3,
                pooled_w=2,
                sampling_ratio=ratio,
                aligned=1,
            )
            for level, ratio in enumerate(ratios)
        ),
        op("Concat", " ".join(f"y{level}" for level in order.split()), "joined sizes", axis=0),
        op("BatchPermutation", "joined restore", "y"),
    ]
    inputs = {f"x{level}": floats(2, 3, side, side) for level, side in enumerate(SIDES)}
    return write_pair(tare.folder, operators, inputs | {"rois": rois}, "y")


ODD_BOXES = np.vstack([many_boxes(30), OFF_THE_IMAGE, DEGENERATE, NOT_NUMBERS])


@pytest.mark.parametrize(
    "rois",
    [
        np.float32(np.c_[np.arange(len(ODD_BOXES)) % 2, ODD_BOXES]),
        many_boxes(9),
        f32().reshape(0, 5),
    ],
    ids=["two images", "four columns", "none"],
)
def test_caffe2s_form_gives_the_answers_of_its_nodes(each_device, rois):
    files = caffe2_pooling(each_device, rois)
    assert each_device.json("plan", *files)["exact"]
    expected = each_device.outputs(*files, "--no-optimize")
    assert_same(each_device.outputs(*files), expected, rtol=0, atol=0)


@pytest.mark.parametrize("change", [{"order": "1 0 2 3"}, {"ratios": (0, 0, 2, 0)}], ids=str)
def test_near_misses_of_caffe2s_form_keep_their_nodes(tare, change):
    operators = operators_run(tare, *caffe2_pooling(tare, many_boxes(9), **change))
    assert (operators.count("RoiAlign"), FUSED in operators) == (4, False)
