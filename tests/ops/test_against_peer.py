"""Sweeps over attributes, with ONNX Runtime's answers."""

import itertools

import numpy as np

from support.command import assert_same
from support.graphs import f32, floats, i64, single_node
from support.sweeps import check, grid, sweep

PADDINGS = [
    {},
    {"pads": [2, 0, 1, 1]},
    {"auto_pad": "VALID"},
    {"auto_pad": "SAME_UPPER"},
    {"auto_pad": "SAME_LOWER"},
]


def window(case):
    """ONNX Runtime has no SAME padding with dilations."""
    dilations = [1, 1] if "SAME" in case["padding"].get("auto_pad", "") else [2, 1]
    return {"strides": case["strides"], "dilations": dilations, **case["padding"]}


@sweep(padding=PADDINGS, strides=[[1, 1], [2, 3]], group=[1, 2, 6], computed=[1, 3])
def test_conv(hold, case):
    arrays = floats(2, 6, 11, 9), floats(6, 6 // case["group"], 3, 4), floats(6)
    hold("Conv", *arrays, group=case["group"], computed=case["computed"], **window(case))


@sweep(kernel=[[3], [2, 3, 2]], op=["Conv", "ConvTranspose"], computed=[1, 3], same=[False, True])
def test_convolutions_in_one_and_three_dimensions(hold, case):
    kernel, rank = case["kernel"], len(case["kernel"])
    arrays = floats(2, 4, *[7, 6, 5][:rank]), floats(4, 2, *kernel), floats(4)
    options = {"pads": [1, 0, 2, 1, 0, 1][: 2 * rank], "dilations": [2, 1, 2][:rank]}
    options = {"auto_pad": "SAME_LOWER"} if case["same"] else options
    options |= {"group": 2, "strides": [2, 1, 2][:rank], "kernel_shape": kernel}
    hold(case["op"], *arrays, computed=case["computed"], **options)


@grid(kernel=[[3], [3, 3, 3]])
def test_convolutions_in_one_and_three_dimensions_stay_on_the_gpu(on_cuda, case):
    arrays = floats(1, 2, *[5] * len(case["kernel"])), floats(4, 2, *case["kernel"])
    assert on_cuda.json("run", *on_cuda.save(*single_node("Conv", *arrays)))["cpu_fallbacks"] == []


@sweep(kernel=[[3], [2, 3, 2]], op=["MaxPool", "AveragePool", "LpPool"])
def test_pools_in_one_and_three_dimensions(hold, case):
    rank = len(case["kernel"])
    options = {"kernel_shape": case["kernel"], "strides": [2] * rank, "pads": [1] * 2 * rank}
    hold(case["op"], floats(2, 3, *[6] * rank), **options)


@sweep(padding=PADDINGS, strides=[[1, 1], [2, 3]], group=[1, 2], computed=[1, 3])
def test_conv_transpose(hold, case):
    arrays = floats(2, 4, 5, 6), floats(4, 3, 3, 4), floats(3 * case["group"])
    options = {"group": case["group"], "computed": case["computed"], "kernel_shape": [3, 4]}
    hold("ConvTranspose", *arrays, **options, **window(case))


@sweep(size=[{"output_padding": [1, 2]}, {"output_shape": [8, 13]}, {"output_shape": [12, 18]}])
def test_conv_transpose_with_a_chosen_size(hold, case):
    arrays = floats(1, 2, 5, 6), floats(2, 3, 3, 2), floats(3)
    hold("ConvTranspose", *arrays, strides=[2, 3], **case["size"])


@sweep(padding=PADDINGS, strides=[[1, 1], [2, 3]], ceil_mode=[0, 1], flag=[0, 1])
def test_pools(hold, case):
    options = {"kernel_shape": [3, 4], **window(case)}
    options["ceil_mode"] = case["ceil_mode"] if "auto_pad" not in options else 0
    image = floats(2, 3, 10, 9)
    hold("MaxPool", image, outputs=2, storage_order=case["flag"], **options)
    hold("AveragePool", image, count_include_pad=case["flag"], **options)


COORDINATES = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
TARGETS = [(f32(1, 1, 1.7, 0.6),), (None, i64(2, 3, 4, 16)), (None, i64(2, 3, 1, 16))]


@sweep(
    coordinate_transformation_mode=COORDINATES,
    nearest_mode=["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"],
)
def test_resize_nearest(hold, case):
    for target in ((f32(1, 1, 2, 0.5),), (None, i64(2, 3, 4, 16))):
        hold("Resize", floats(2, 3, 8, 10), None, *target, **case)


@sweep(coordinate_transformation_mode=COORDINATES, mode=["linear", "cubic"], exclude_outside=[0, 1])
def test_resize_filtered(hold, case):
    # ONNX Runtime takes exclude_outside only for a filter that can reach outside.
    antialias = int(case["mode"] == "linear" and case["exclude_outside"])
    # It keeps to opset 18's way of aligning corners.
    opset = 18 if case["coordinate_transformation_mode"] == "align_corners" else 21
    options = {"antialias": antialias, "opset": opset, **case}
    for target in TARGETS:
        hold("Resize", floats(2, 3, 7, 11), None, *target, **options)


def test_pytorchs_exports_align_corners_by_the_whole_length_at_any_opset(each_device):
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    model, inputs = single_node("Resize", f32(1, 2, 3, 4), None, f32(0.6), **options)
    assert_same(each_device.compute(model, inputs), [f32(1, 1 + 3 / 1.4)])
    model.producer_name = "pytorch"
    assert_same(each_device.compute(model, inputs), [f32(1, 4)])


@sweep(mode=["nearest", "linear"])
def test_resize_crops_and_extrapolates(hold, case):
    roi = f32(0, 0, 0.1, -0.3, 1, 1, 1.2, 0.8)
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    hold("Resize", floats(1, 2, 7, 9), roi, None, i64(1, 2, 5, 6), **options, **case)


@sweep(
    mode=["avg", "max"],
    sampling_ratio=[0, 2],
    coordinate_transformation_mode=["half_pixel", "output_half_pixel"],
)
def test_roi_align(hold, case):
    rois = f32([1, 2, 17, 9], [-9, -7, 6, 5], [20, 15, 60, 40], [4, 4, 4.5, 4.5], [0, 0, 26, 20])
    arrays = floats(2, 19, 10, 13), rois, i64(0, 1, 1, 0, 1)
    hold("RoiAlign", *arrays, output_height=3, output_width=4, spatial_scale=0.5, **case)


@sweep(center_point_box=[0, 1], limit=[3, 1000], score=[None, f32(0.2)])
def test_non_max_suppression(hold, case):
    boxes, scores = np.abs(floats(2, 300, 4)), floats(2, 3, 300)
    arrays = boxes, scores, i64(case["limit"]), f32(0.4), case["score"]
    hold("NonMaxSuppression", *arrays, center_point_box=case["center_point_box"])


@sweep(
    mode=["constant", "edge", "reflect", "wrap"],
    pads=[(0, 1, 2, 0, 0, 0, 1, 3), (0, 0, -1, 2, 0, 0, 2, -1)],
)
def test_pad(hold, case):
    hold("Pad", floats(2, 3, 5, 6), i64(*case["pads"]), np.float32(7), mode=case["mode"])


@sweep(transA=[0, 1], transB=[0, 1], addend=[None, (), (5,), (7, 1), (7, 5)], computed=[1, 3])
def test_gemm(hold, case):
    a, b = floats(7, 9), floats(9, 5)
    a, b = (a.T.copy() if case["transA"] else a), (b.T.copy() if case["transB"] else b)
    c = None if case["addend"] is None else floats(*case["addend"])
    options = {key: case[key] for key in ("transA", "transB", "computed")}
    hold("Gemm", a, b, c, **options)
    hold("Gemm", a, b, c, alpha=0.5, beta=-2.0, **options)


@sweep(
    a=[(6,), (4, 6), (2, 1, 4, 6)], b=[(6,), (6, 5), (3, 6, 5), (1, 1, 1, 6, 5)], computed=[1, 2]
)
def test_matmul(hold, case):
    hold("MatMul", floats(*case["a"]), floats(*case["b"]), computed=case["computed"])


@sweep(
    op=["ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceSum"],
    axes=[(1,), (-1, 0), (2, 3)],
    keepdims=[0, 1],
)
def test_reductions(hold, case):
    image, op, keepdims = floats(2, 5, 3, 4), case["op"], case["keepdims"]
    hold(op, image, i64(*case["axes"]), keepdims=keepdims)
    hold(op, image, opset=11, axes=case["axes"], keepdims=keepdims)


@sweep(op=["Softmax", "LogSoftmax"], opset=[11, 13], axis=[None, 0, 2])
def test_softmax_has_each_opsets_meaning(hold, case):
    hold(case["op"], floats(2, 3, 4, 19), opset=case["opset"], axis=case["axis"])


@sweep(perm=list(itertools.permutations(range(4))))
def test_transpose(hold, case):
    hold("Transpose", floats(2, 7, 67, 9), **case)


@sweep(axis=[0, 1, -1])
def test_operators_along_an_axis(hold, case):
    image = floats(4, 6, 3, 8)
    hold("Concat", image, image + 1, image + 2, computed=2, **case)
    hold("Split", image, outputs=2, opset=11, **case)
    hold("Gather", image, i64([0, -1], [2, 2]), **case)
    hold("TopK", image.round(), i64(3), outputs=2, **case)
    hold("Slice", image, i64(-2), i64(0), i64(case["axis"]), i64(-2))
    indices = np.arange(2 * 3 * 2 * 3).reshape(2, 3, 2, 3) % 4 - 1
    hold("GatherElements", image, indices, **case)
    hold("ScatterElements", image, indices, floats(2, 3, 2, 3), reduction="add", **case)


def test_older_forms_take_attributes(each_device):
    check(each_device, "Squeeze", floats(1, 3, 1), opset=11, axes=[-1])
    check(each_device, "Unsqueeze", floats(2, 3), opset=11, axes=[3, 0])
    check(each_device, "Split", floats(5, 2), outputs=2, opset=11, split=[1, 4])
    check(each_device, "Clip", floats(9), opset=10, min=-0.5, max=0.25)
    check(
        each_device,
        "Resize",
        floats(1, 2, 3, 4),
        f32(),
        f32(),
        i64(1, 2, 7, 5),
        opset=11,
        mode="linear",
    )


@sweep(other=[(), (5,), (3, 1, 1), (2, 3, 4, 5), (6, 1, 3, 1, 5)])
def test_broadcasting(hold, case):
    image, other = floats(2, 3, 4, 5), floats(*case["other"], seed=1)
    for op in ("Sub", "Greater", "Max"):
        hold(op, image, other, computed=2)
    hold("Where", other > 0, image, other, computed=3)
    hold("Where", image > 0, other, image, computed=3)
    hold("Where", image > 0, image, other, computed=3)
    hold("Expand", image, i64(*case["other"]))
