"""torchvision's nodes that make and choose boxes run as single operators, with the same answers."""

import numpy as np
import pytest
from onnx import helper

from support.command import assert_same
from support.faults import all_nodes, change_constant, find, set_attribute
from support.graphs import f32, floats, peer_outputs
from support.idioms import bundled_model, cut_out, operators_run, side_by_side, upstream

ODD_BOXES = f32(
    [5, 5, 5, 5],
    [5, 5, 5, 5],
    [9, 3, 2, 12],
    [2, 3, 2.005, 12],
    [-30, -30, 4, 4],
    [np.nan, 1, 8, 8],
    [1, 1, 8, np.nan],
)


def of(node):
    return f"{node}_output_0"


def part(inputs, *outputs):
    return cut_out(bundled_model(), inputs, *outputs), inputs


def named(model, name):
    return next(node for node in all_nodes(model.graph) if node.name == name)


def some_boxes(*shape, grid=0.25):
    """On a grid, so that many overlaps are equal, and some are just at a threshold."""
    random = np.random.default_rng(shape)
    corners = random.uniform(0, 60, (*shape, 2))
    boxes = np.concatenate([corners, corners + random.uniform(0, 40, (*shape, 2))], -1)
    return np.float32(np.round(boxes / grid) * grid)


def tied_scores(*shape):
    return np.float32(np.random.default_rng(shape).integers(-4, 21, shape) / 20)


def anchors(height, width):
    inputs = {}
    for node in bundled_model().graph.node:
        if node.op_type == "Shape" and "anchor" in node.name and "anchor" not in node.input[0]:
            stride = 4 << len(inputs.keys() - {node.input[0]}) if "fpn" in node.input[0] else 1
            shape = (1, 1, -(-height // stride), -(-width // stride))
            inputs.setdefault(node.input[0], np.zeros(shape, np.float32))
    return part(inputs, of("/rpn/anchor_generator/Concat_20"))


def decoding(boxes, deltas):
    inputs = {of("/roi_heads/Cast"): boxes, of("/roi_heads/Reshape"): deltas}
    return part(inputs, of("/roi_heads/Concat_1"))


def clipping(boxes):
    image = upstream(bundled_model(), of("/rpn/Cast_22"), 0, 0, 0)
    inputs = {of("/roi_heads/Slice_4"): boxes, image: np.zeros((1, 30, 50), np.float32)}
    return part(inputs, of("/roi_heads/Reshape_2"))


def top_of_each_level(scores, sizes):
    inputs = {of("/rpn/Reshape_24"): scores, of("/rpn/Reshape_23"): some_boxes(*scores.shape)}
    model = bundled_model()
    for level, size in enumerate(sizes):  # As in the model, each follows from a shape.
        name = of(f"/rpn/Mul_{2 * level + 1}")
        maker = named(model, name.removesuffix("_output_0"))
        maker.CopyFrom(helper.make_node("Size", [f"level {level}"], [name]))
        inputs[maker.input[0]] = np.zeros(size, np.float32)
    outputs = (of(f"/rpn/Reshape_{number}") for number in (32, 34, 36))
    return cut_out(model, inputs, *outputs), inputs


def proposing(boxes, scores, groups=5):
    names = map(of, ["/rpn/Reshape_37", "/rpn/Squeeze_1", "/rpn/Squeeze_2"])
    arrays = boxes, scores, np.arange(len(boxes)) % groups
    return part(dict(zip(names, arrays, strict=True)), of("/rpn/Gather_79"))


DETECTIONS = [of("/roi_heads/Gather_19"), "scores", "labels"]


def detecting(boxes, scores):
    logits = find(bundled_model(), "Softmax").input[0]
    inputs = {of("/roi_heads/Reshape_2"): boxes, of("/roi_heads/Slice_5"): scores, logits: scores}
    return part(inputs, *DETECTIONS)


def unfiltered(boxes, scores, groups=3):
    names = (of(f"/roi_heads/Gather_{number}") for number in (16, 17, 18))
    arrays = boxes, scores, np.arange(len(boxes)) % groups
    return part(dict(zip(names, arrays, strict=True)), *DETECTIONS)


def at_opset_11(case):
    """It has no GreaterOrEqual, so the exporter writes "not less"."""
    model, inputs = case
    for node in [node for node in model.graph.node if node.op_type == "GreaterOrEqual"]:
        less = helper.make_node("Less", node.input, [f"{node.name} less"])
        model.graph.node.insert(list(model.graph.node).index(node), less)
        node.CopyFrom(helper.make_node("Not", less.output, node.output))
    return model, inputs


def changed(case, *changes):
    """Each change is a node's name, and then an input's position or an attribute, and a value."""
    model, inputs = case
    for name, place, value in changes:
        node = find(model, "NonMaxSuppression") if name == "NMS" else named(model, name)
        if isinstance(place, str):
            set_attribute(node, place, value)
        elif isinstance(value, str):
            node.input[place] = value
        else:
            change_constant(model, node, place, lambda _, new=value: new)
            # As a node, since ONNX does not rename an initializer where a branch reads it.
            made = model.graph.initializer.pop()
            model.graph.node.insert(0, helper.make_node("Constant", [], [made.name], value=made))
    return model, inputs


def check(tare, cases, operators, peer=True):
    """The plain nodes give the same bits. `operators` is all that each case may launch."""
    model, inputs = side_by_side(cases)
    files = tare.save(model, inputs)
    assert set(operators_run(tare, *files)) == set(operators)
    assert not any(name.startswith("tare.") for name in operators_run(tare, *files, *ORACLE))
    ours = tare.outputs(*files)
    assert_same(ours, tare.outputs(*files, *ORACLE), rtol=0, atol=0)
    if peer:
        assert_same(ours, peer_outputs(model, inputs), atol=1e-4)
    return ours


ORACLE = ("--engine", "plain")
SUPPRESSION = ["tare.SuppressBoxes", "tare.TakeRows"]


def test_anchors(each_device):
    check(each_device, [anchors(128, 192), anchors(70, 33), anchors(1, 1)], ["tare.GridAnchors"])


def test_decoding(each_device):
    wild = f32([0, 0, 90, -90], [np.nan, 0, 0, 0], [0, 0, np.nan, 0], [np.inf, 0, 0, -np.inf])
    cases = [
        decoding(some_boxes(700), floats(700, 12) * 9),
        decoding(some_boxes(9), floats(9, 4)),
        decoding(some_boxes(0), floats(0, 8)),
        decoding(some_boxes(1), floats(5, 8)),
        decoding(floats(5, 6), floats(1, 8)),
        decoding(ODD_BOXES, floats(len(ODD_BOXES), 8)),
        decoding(some_boxes(4), wild),
        changed(
            decoding(some_boxes(9), floats(9, 8) * 9),
            ("/roi_heads/Div_1", 1, 3),
            ("/roi_heads/Clip", 2, 0.5),
            ("/roi_heads/Clip_1", 2, 0.5),
        ),
    ]
    check(each_device, cases, ["tare.DecodeBoxes"])


def test_clipping(each_device):
    cases = [some_boxes(300, 3) - 20, some_boxes(0, 3), ODD_BOXES[None], floats(2, 3, 6) * 50]
    check(each_device, list(map(clipping, cases)), ["tare.ClipBoxes"])


def test_the_top_of_each_level(each_device):
    cases = [
        top_of_each_level(tied_scores(1, 1500), [1000, 300, 101, 98, 1]),
        top_of_each_level(floats(3, 410), [200, 100, 50, 40, 20]),
        top_of_each_level(np.zeros((1, 305), np.float32), [300, 2, 1, 1, 1]),
    ]
    check(each_device, cases, ["tare.TopOfEachLevel"])


def test_the_top_of_each_level_ranks_nan_highest(each_device):
    scores = tied_scores(2, 400)
    scores[:, ::7], scores[:, 3::11], scores[:, 5::13] = np.nan, -np.inf, -0.0
    case = top_of_each_level(scores, [250, 0, 120, 30, 0])
    check(each_device, [case], ["tare.TopOfEachLevel"], peer=False)


def with_odd_boxes(count):
    return np.vstack([ODD_BOXES, some_boxes(count - len(ODD_BOXES))])


def test_suppression_of_proposals(each_device):
    unlimited = ("/rpn/Slice_11", 2, [2**63 - 1])
    cases = [
        proposing(some_boxes(500), tied_scores(500)),
        changed(proposing(some_boxes(1500, grid=4), tied_scores(1500), groups=2), unlimited),
        changed(proposing(with_odd_boxes(60), np.ones(60, np.float32)), unlimited),
        # Far below zero, the groups are moved into one another.
        changed(proposing(some_boxes(400) - 95, tied_scores(400)), unlimited),
        # So far out, moving a group rounds its boxes.
        changed(proposing(some_boxes(400) + 3e6, tied_scores(400)), unlimited),
        changed(proposing(some_boxes(90), tied_scores(90)), ("NMS", 2, [7])),
        proposing(some_boxes(9), np.full(9, -1, np.float32)),
        proposing(some_boxes(0), tied_scores(0)),
    ]
    counts = [len(boxes) for boxes in check(each_device, cases, SUPPRESSION)]
    assert (counts[0], counts[1] > 500, counts[-3:]) == (50, True, [7, 0, 0])


def test_suppression_of_detections(each_device):
    cases = [
        detecting(some_boxes(200, 11), tied_scores(200, 11)),
        detecting(some_boxes(20, 3, grid=4), tied_scores(20, 3)),
        detecting(with_odd_boxes(40).reshape(20, 2, 4), np.ones((20, 2), np.float32)),
        detecting(some_boxes(20, 3), np.full((20, 3), 0.5, np.float32)),
        unfiltered(some_boxes(300), tied_scores(300)),
    ]
    counts = [len(boxes) for boxes in check(each_device, cases, SUPPRESSION)[::3]]
    assert (counts[0], counts[3]) == (100, 0)


def test_suppression_treats_nan_as_the_nodes_do(each_device):
    scores = tied_scores(80)
    scores[10::9] = np.nan
    endless = some_boxes(80)
    endless[30, 2] = np.inf
    cases = [
        form(boxes, scores)
        for form in (proposing, unfiltered, lambda *arrays: at_opset_11(proposing(*arrays)))
        for boxes in (some_boxes(80), with_odd_boxes(80), endless)
    ]
    check(each_device, cases, SUPPRESSION, peer=False)


def test_a_filter_of_another_kind_stays_in_front(tare):
    uneven = ("/rpn/GreaterOrEqual_1", 1, 9)
    case = changed(proposing(some_boxes(200), tied_scores(200)), uneven)
    operators = operators_run(tare, *tare.save(*case))
    assert (operators.count("NonZero"), operators[-2:]) == (1, SUPPRESSION)
    assert_same(tare.compute(*case), peer_outputs(*case))


def giving_too(case, name):
    case[0].graph.output.append(helper.make_empty_tensor_value_info(name))
    return case


def in_the_branch(case, op, position, value):
    """For the first node of that kind in the If's second branch that has a constant there."""
    branch = next(a.g for a in find(case[0], "If").attribute if a.name == "else_branch")
    node = next(node for node in branch.node if node.op_type == op)
    return changed(case, (node.name, position, value))


def near_misses():
    def decoded():
        return decoding(some_boxes(9), floats(9, 8) * 9)

    def top():
        return top_of_each_level(floats(1, 410), [200, 100, 50, 40, 20])

    def proposed():
        return proposing(some_boxes(200), tied_scores(200))

    third = helper.make_tensor("value", 7, [1], [3])
    return [
        changed(anchors(40, 50), ("/rpn/anchor_generator/Range", 0, 1)),
        changed(
            anchors(40, 50),
            ("/rpn/anchor_generator/Concat_3", 2, of("/rpn/anchor_generator/Unsqueeze_1")),
        ),
        changed(decoded(), ("/roi_heads/Mul", 1, 0.4)),
        changed(decoded(), ("/roi_heads/Clip_1", 2, 0.5)),
        changed(decoded(), ("/roi_heads/Slice_2", 1, [3])),
        changed(
            decoded(), ("/roi_heads/Mul_3", 1, upstream(decoded()[0], of("/roi_heads/Mul_2"), 1))
        ),
        changed(clipping(some_boxes(9, 3) - 20), ("/roi_heads/Max", 1, 1)),
        changed(clipping(some_boxes(9, 3) - 20), ("/roi_heads/Min", 1, of("/roi_heads/Slice_7"))),
        changed(top(), ("/rpn/TopK_1", "largest", 0)),
        changed(top(), ("/rpn/Concat_34", 0, [60])),
        changed(top(), ("/rpn/Add_11", 1, -1)),
        changed(top(), ("/rpn/ConstantOfShape_1", "value", third)),
        changed(proposed(), ("NMS", "center_point_box", 1)),
        changed(proposed(), ("/rpn/Slice_11", 1, [1])),
        changed(proposed(), ("/rpn/Slice_11", 2, [-1])),
        changed(proposed(), ("/rpn/Gather_79", 0, of("/rpn/Reshape_37"))),
        in_the_branch(proposed(), "Add", 1, -30),
        giving_too(proposed(), of("/rpn/Slice_11")),
    ]


def test_near_misses_stay_as_they_are(tare):
    model, inputs = side_by_side(near_misses())
    files = tare.save(model, inputs)
    assert [name for name in operators_run(tare, *files) if name.startswith("tare.")] == []
    assert_same(tare.outputs(*files), peer_outputs(model, inputs), atol=1e-4)


@pytest.mark.parametrize(
    ("case", "node", "message"),
    [
        (lambda: decoding(some_boxes(3), floats(2, 8)), "/roi_heads/Concat_1", "[3, 4] and [2, 8]"),
        (lambda: clipping(floats(2, 3, 5)), "/roi_heads/Concat_3", "pairs of coordinates"),
        (lambda: top_of_each_level(floats(1, 9), [2] * 5), "/rpn/Concat_38", "shape [N, 10]"),
        (lambda: proposing(some_boxes(3), floats(2)), "/rpn/Slice_11", "do not go with scores"),
    ],
)
def test_shapes_that_do_not_fit_are_an_error_that_names_the_node(tare, case, node, message):
    said = tare.fails("run", *tare.save(*case()))
    assert f"'{node}'" in said
    assert message in said
