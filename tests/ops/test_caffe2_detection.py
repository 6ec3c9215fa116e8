"""Caffe2's detection operators against plain NumPy, with arguments that detectron2 never uses."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import f32, floats, peer_outputs, single_node
from support.idioms import operators_run
from support.netdef import op, write_pair

INFO = f32([90, 120, 1.5], [70, 100, 0.5])


def run(tare, kind, inputs, outputs, **arguments):
    operator = op(kind, " ".join(inputs), outputs, **arguments)
    files = write_pair(tare.folder, [operator], inputs, outputs)
    assert not tare.json("run", *files)["cpu_fallbacks"]
    return tare.outputs(*files)


def some_boxes(*shape, largest=60):
    random = np.random.default_rng([largest, *shape])
    corners = random.uniform(0, 60, (*shape, 2))
    return np.float32(
        np.concatenate([corners, corners + random.uniform(1, largest, (*shape, 2))], -1)
    )


def with_images(images, boxes):
    return np.float32(np.column_stack([images, boxes]))


def decode(boxes, deltas, extra, height, width):
    sizes = boxes[..., 2:] - boxes[..., :2] + extra
    centres = boxes[..., :2] + sizes / 2 + deltas[..., :2] * sizes
    halves = sizes * np.exp(np.minimum(deltas[..., 2:], np.log(1000 / 16))) / 2
    moved = np.concatenate([centres - halves, centres + halves - extra], -1)
    return moved.clip(0, np.array([width, height] * 2) - extra)


def suppress(boxes, scores, threshold, extra):
    areas = (boxes[:, 2:] - boxes[:, :2] + extra).prod(1)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        low, high = np.maximum(boxes[index], boxes[kept]), np.minimum(boxes[index], boxes[kept])
        common = (high[:, 2:] - low[:, :2] + extra).clip(0).prod(1)
        with np.errstate(invalid="ignore"):
            if (common / (areas[index] + areas[kept] - common) <= threshold).all():
                kept.append(index)
    return kept


@pytest.mark.parametrize(("kind", "extra"), [("GenerateProposals", 0), ("GenerateProposalsCPP", 1)])
@pytest.mark.parametrize(("before", "after", "least"), [(80, 25, 8), (0, 0, 0)])
def test_generate_proposals(each_device, kind, extra, before, after, least):
    scores, deltas, anchors = floats(2, 3, 6, 8), floats(2, 12, 6, 8) / 2, some_boxes(3) - 40
    deltas[0, 2, 0, 0] = 50
    y, x = np.mgrid[:6, :8] * 16
    shifted = (anchors[:, None, None] + np.stack([x, y, x, y], -1)).reshape(-1, 4)
    rois, best = [], []
    for image, (height, width, scale) in enumerate(INFO):
        order = np.argsort(-scores[image].ravel())[: before or None]
        moves = np.moveaxis(deltas[image].reshape(3, 4, 6, 8), 1, -1).reshape(-1, 4)
        boxes = decode(shifted[order], moves[order], extra, height, width)
        sizes = boxes[:, 2:] - boxes[:, :2] + extra
        fits = ((sizes >= least * scale) & (boxes[:, :2] + sizes / 2 < [width, height])).all(1)
        boxes, ranked = boxes[fits], scores[image].ravel()[order][fits]
        kept = suppress(boxes, ranked, 0.4, extra)[: after or None]
        rois.append(with_images([image] * len(kept), boxes[kept]))
        best.append(ranked[kept])
    inputs = {"scores": scores, "deltas": deltas, "info": INFO, "anchors": anchors}
    arguments = {"pre_nms_topN": before, "post_nms_topN": after, "min_size": float(least)}
    outputs = run(
        each_device,
        kind,
        inputs,
        "rois best",
        nms_thresh=0.4,
        legacy_plus_one=extra,
        **arguments,
    )
    assert_same(outputs, [np.concatenate(rois), np.concatenate(best)], atol=1e-4)


def test_collecting_and_distributing_in_one(each_device):
    rois = with_images(np.arange(60) % 2, some_boxes(60, largest=500))
    scores = floats(60).round(1)
    inputs = {
        "r2": rois[:25],
        "r3": rois[:0],
        "r4": rois[25:],
        "s2": scores[:25],
        "s3": scores[:0],
        "s4": scores[25:, None],
    }
    best = rois[np.argsort(-scores, kind="stable")[:40]]
    sizes = np.sqrt((best[:, 3:] - best[:, 1:3] + 1).prod(1))
    levels = np.floor(4 + np.log2(sizes / 224 + 1e-6)).clip(3, 6)
    restore = np.int32(np.argsort(np.argsort(levels, kind="stable")))
    arguments = {
        "rpn_max_level": 4,
        "rpn_post_nms_topN": 40,
        "roi_min_level": 3,
        "roi_max_level": 6,
    }
    outputs = run(
        each_device, "CollectAndDistributeFpnRpnProposals", inputs, "all a b c d back", **arguments
    )
    assert_same(outputs, [best, *(best[levels == level] for level in range(3, 7)), restore])


@pytest.mark.parametrize(("applies", "named"), [(0, [0, 0, 0, 1, 1]), (1, [1, 0, 1, 0, 0])])
def test_transforming_boxes(each_device, applies, named):
    """The rows count as coming image by image, in whatever order they name them."""
    images, boxes, deltas = [0, 0, 0, 1, 1], some_boxes(5), floats(5, 3, 4) * 4
    expected = []
    for (height, width, scale), box, moves in zip(INFO[images], boxes, deltas, strict=True):
        size = np.floor(np.array([height, width]) / scale + 0.5)
        expected.append(decode(box / scale, moves / [10, 10, 5, 5], 1, *size) * scale**applies)
    inputs = {"rois": with_images(named, boxes), "deltas": deltas.reshape(5, 12), "info": INFO}
    outputs = run(
        each_device,
        "BBoxTransform",
        inputs,
        "boxes rows",
        weights=[10.0, 10.0, 5.0, 5.0],
        apply_scale=applies,
    )
    assert_same(outputs, [np.float32(expected).reshape(5, 12), f32(3, 2)], atol=1e-4)

    inputs["rois"][4, 0] = 2
    files = write_pair(
        each_device.folder, [op("BBoxTransform", "rois deltas info", "y")], inputs, "y"
    )
    assert "names an image that im_info does not have" in each_device.fails("run", *files)


@pytest.mark.parametrize(("background", "shares", "limit"), [(1, 0, 9), (0, 0, 0), (0, 1, 9)])
def test_limiting_detections(each_device, background, shares, limit):
    splits, scores = [30, 0, 45], floats(75, 4)
    boxes = some_boxes(75, 1 if shares else 3 + background)
    found, counts = [], np.zeros((3, 4), np.int32)
    for image, rows in enumerate(np.split(np.arange(75), np.cumsum(splits)[:-1])):
        own = []
        for kind in range(3):
            column = kind + background
            passing = rows[scores[rows, column] > 0.05]
            candidates = boxes[passing, 0 if shares else column]
            for index in suppress(candidates, scores[passing, column], 0.3, 1):
                own.append(
                    (
                        scores[passing[index], column],
                        candidates[index],
                        column,
                        passing[index] - rows[0],
                    )
                )
        least = sorted(row[0] for row in own)[-limit] if limit and own else 0
        for row in own:
            found += [row] * int(row[0] >= least)
            counts[image, row[2] - background + 1] += row[0] >= least
    best, corners, labels, sources = zip(*found, strict=True)
    expected = [*map(np.float32, (best, corners, labels, counts.sum(1))), np.int32(sources), counts]

    inputs = {"scores": scores, "boxes": boxes.reshape(75, -1), "splits": np.float32(splits)}
    arguments = {
        "input_boxes_include_bg_cls": background,
        "output_classes_include_bg_cls": background,
    }
    arguments |= {"cls_agnostic_bbox_reg": shares, "detections_per_im": limit}
    assert_same(run(each_device, "BoxWithNMSLimit", inputs, "s b c n k m", **arguments), expected)

    whole = op("GivenTensorIntFill", "", "whole", shape=[3], values=splits)
    operator = op("BoxWithNMSLimit", "scores boxes whole", "s b c n k m", **arguments)
    given = {name: inputs[name] for name in ("scores", "boxes")}
    files = write_pair(each_device.folder, [operator], given, "s b c n k m", fills=[whole])
    assert_same(each_device.outputs(*files), expected)

    operator = op("BoxWithNMSLimit", "scores boxes splits", "s b c n", **arguments)
    files = write_pair(each_device.folder, [operator], inputs, "s b c")
    assert operators_run(each_device, *files) == ["tare.LimitDetections", "tare.TakeRows"]
    assert_same(each_device.outputs(*files), expected[:3])

    inputs["splits"][0] = 31
    assert "do not add up" in each_device.fails(
        "run", *write_pair(each_device.folder, [operator], inputs, "s")
    )


@pytest.mark.parametrize(("aligned", "columns"), [(0, 5), (1, 4)])
def test_roi_align(each_device, aligned, columns):
    images, boxes = np.arange(6) % 2 * (columns - 4), some_boxes(6)
    mode = "half_pixel" if aligned else "output_half_pixel"
    node = single_node(
        "RoiAlign",
        floats(2, 3, 30, 30),
        boxes,
        images,
        output_height=2,
        output_width=3,
        spatial_scale=0.25,
        coordinate_transformation_mode=mode,
    )
    inputs = {"x": floats(2, 3, 30, 30), "rois": with_images(images, boxes)[:, -columns:]}
    outputs = run(
        each_device,
        "RoIAlign",
        inputs,
        "y",
        pooled_h=2,
        pooled_w=3,
        spatial_scale=0.25,
        aligned=aligned,
    )
    assert_same(outputs, peer_outputs(*node), atol=1e-5)


def pyramid(tare, settings, outputs="rois", images=2):
    """Proposals from three levels, of which the last has fewer anchors than are ranked."""
    inputs, operators = {"info": INFO[:images]}, []
    for level, (height, width) in enumerate([(12, 15), (6, 8), (2, 3)]):
        inputs[f"s{level}"] = floats(images, 3, height, width).round(1)
        inputs[f"d{level}"] = floats(images, 12, height, width) / 2
        inputs[f"a{level}"] = some_boxes(3, largest=30 << level) - 40
        arguments = {"spatial_scale": 0.125 / 2**level, "nms_thresh": 0.4} | settings(level)
        names = f"s{level} d{level} info a{level}"
        operators.append(op("GenerateProposals", names, f"r{level} b{level}", **arguments))
    inputs["s0"][:, 0, 0, :3] = np.nan
    inputs["d1"][:, :, 0, :3] = np.nan
    collect = op(
        "CollectRpnProposals", "r0 r1 r2 b0 b1 b2", "rois", rpn_max_level=4, rpn_post_nms_topN=70
    )
    return write_pair(tare.folder, [*operators, collect], inputs, outputs)


@pytest.mark.parametrize(
    ("settings", "images", "counts"),
    [
        ({"pre_nms_topN": 60, "post_nms_topN": 25, "min_size": 4.0}, 2, [70]),
        ({"pre_nms_topN": 0, "post_nms_topN": 9, "legacy_plus_one": 0}, 1, range(1, 28)),
        ({"min_size": 999.0}, 2, [0]),
    ],
)
def test_proposals_of_all_levels_are_one_launch(each_device, settings, images, counts):
    files = pyramid(each_device, lambda _: settings, images=images)
    assert operators_run(each_device, *files) == ["tare.ProposeOverLevels", "tare.TakeRows"]
    ours = each_device.outputs(*files)
    assert len(ours[0]) in counts
    assert_same(ours, each_device.outputs(*files, "--no-optimize"), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "outputs"),
    [(lambda level: {"post_nms_topN": 9 + level}, "rois"), (lambda _: {}, "rois b1")],
)
def test_levels_that_differ_or_are_read_elsewhere_stay_apart(tare, settings, outputs):
    assert "tare.ProposeOverLevels" not in operators_run(tare, *pyramid(tare, settings, outputs))
