"""Caffe2's plain operators against NumPy and ONNX Runtime."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import f32, floats, i64, peer_outputs, single_node
from support.netdef import op, write_pair

X = floats(2, 4, 7, 8)
W = floats(6, 4, 3, 2)


def peer(name, *arrays, **attributes):
    return peer_outputs(*single_node(name, *arrays, **attributes))[0]


def last(array):
    return np.moveaxis(array, 1, -1).copy()


def softmax(rows):
    return np.exp(rows) / np.exp(rows).sum(-1, keepdims=True)


C = floats(4)
K = {"kernel_h": 3, "kernel_w": 2}
PLAIN = [
    (
        "Conv",
        [X, W, floats(6)],
        K | {"stride": 2, "pad": 1, "use_cudnn": 1},
        peer("Conv", X, W, floats(6), strides=[2, 2], pads=[1] * 4),
    ),
    (
        "Conv",
        [X, W],
        K | {"pad_t": 0, "pad_l": 1, "pad_b": 2, "pad_r": 3},
        peer("Conv", X, W, pads=[0, 1, 2, 3]),
    ),
    ("Conv", [X, W], K | {"pad_t": 2, "dilation": 2}, peer("Conv", X, W, dilations=[2, 2])),
    ("Conv", [X, W], {"kernels": [3, 2], "legacy_pad": 2}, peer("Conv", X, W, pads=[1, 0, 1, 1])),
    ("Conv", [last(X), last(W)], K | {"order": "NHWC"}, last(peer("Conv", X, W))),
    (
        "ConvTranspose",
        [X, floats(4, 3, 2, 2)],
        {"kernel": 2, "stride": 2, "adj": 1},
        peer("ConvTranspose", X, floats(4, 3, 2, 2), strides=[2, 2], output_padding=[1, 1]),
    ),
    (
        "MaxPool",
        [X],
        {"kernel": 3, "stride": 2, "legacy_pad": 3},
        peer("MaxPool", X, kernel_shape=[3, 3], strides=[2, 2], pads=[0, 0, 0, 1]),
    ),
    (
        "AveragePool",
        [X],
        {"kernel": 3, "pad": 1},
        peer("AveragePool", X, kernel_shape=[3, 3], pads=[1] * 4),
    ),
    ("AveragePool", [X], {"kernel": 0, "global_pooling": 1}, X.mean((2, 3), keepdims=True)),
    (
        "FC",
        [X, floats(5, 4, 56), floats(5)],
        {},
        X.reshape(2, -1) @ floats(5, 4, 56).reshape(5, -1).T + floats(5),
    ),
    (
        "FC",
        [X, floats(5, 56), floats(5)],
        {"axis": 2},
        X.reshape(2, 4, 56) @ floats(5, 56).T + floats(5),
    ),
    (
        "SpatialBN",
        [X, C, -C, C / 2, C * C],
        {"is_test": 1, "epsilon": 0.5},
        peer("BatchNormalization", X, C, -C, C / 2, C * C, epsilon=0.5),
    ),
    ("AffineChannel", [X, C, -C], {}, (X - 1) * C[:, None, None]),
    ("Sub", [X, floats(4, 7)], {"broadcast": 1, "axis": 1}, X - floats(4, 7)[..., None]),
    ("Div", [X, floats(8)], {"broadcast": 1}, X / floats(8)),
    ("Softmax", [X], {"axis": 2}, softmax(X.reshape(2, 4, -1)).reshape(X.shape)),
    ("Concat", [X, -X], {"add_axis": 1, "axis": 2}, np.stack([X, -X], 2)),
    ("Concat", [X, -X], {"order": "NHWC"}, np.concatenate([X, -X], 3)),
    ("Reshape", [X], {"shape": [0, -1, 2]}, X.reshape(2, -1, 2)),
    (
        "ResizeNearest",
        [X],
        {"height_scale": 2.0, "width_scale": 1.5},
        X.repeat(2, 2)[..., (np.arange(12) / 1.5).astype(int)],
    ),
    ("BatchPermutation", [X, i64(1, 0, 1)], {}, X[[1, 0, 1]]),
    ("CopyCPUToGPU", [X], {}, X),
    ("MaxPool", [X], {"kernels": [3, 3], "kernel": 2}, peer("MaxPool", X, kernel_shape=[3, 3])),
    ("MaxPool", [X], {"kernels": [3], "kernel": 2}, peer("MaxPool", X, kernel_shape=[3, 2])),
    ("Conv", [X, W], K | {"strides": [2, 3], "stride": 1}, peer("Conv", X, W, strides=[2, 3])),
    ("Conv", [X, W], K | {"pads": [0, 0, 2, 2], "pad": 1}, peer("Conv", X, W, pads=[0, 0, 2, 2])),
    (
        "Conv",
        [X, W],
        K | {"dilations": [1, 2], "dilation": 3},
        peer("Conv", X, W, dilations=[1, 2]),
    ),
    (
        "ConvTranspose",
        [X, W[:4]],
        K | {"stride": 2, "adjs": [0, 1], "adj": 1},
        peer("ConvTranspose", X, W[:4], strides=[2, 2], output_padding=[0, 1]),
    ),
    # SAME needs a padding of -2 down and of -3 across, so the windows start one pixel in.
    ("MaxPool", [X], {"kernel": 1, "stride": 4, "legacy_pad": 2}, X[..., 1::4, 1::4]),
    (
        "AveragePool",
        [last(X)],
        {"kernel": 2, "strides": [5, 8], "legacy_pad": 2, "order": "NHWC"},
        last(peer("AveragePool", X[..., 3:], kernel_shape=[2, 2], strides=[5, 8])),
    ),
    (
        "Conv",
        [X, W],
        K | {"stride": 4, "legacy_pad": 2},
        peer("Conv", X[..., 1:], W, strides=[4, 4]),
    ),
    (
        "ConvTranspose",
        [X, W[:4]],
        K | {"stride": 2, "legacy_pad": 2, "dilation": 2},
        peer("ConvTranspose", X, W[:4], strides=[2, 2]),
    ),
    ("MaxPool1D", [X[0]], {"kernel": 2, "stride": 2}, X[0].reshape(4, 7, 4, 2).max(-1)),
    ("DepthConcat", [X, -X], {}, np.concatenate([X, -X], 1)),
    ("CopyFromCPUInput", [X], {}, X),
    ("EnsureCPUOutput", [X], {}, X),
    ("Concat", [X, -X], {"add_axis": 1}, np.concatenate([X, -X], 1)),
    ("Concat", [X[None], -X[None]], {"order": "NHWC"}, np.concatenate([X, -X], 2)[None]),
    ("ResizeNearest", [X, f32(2, 3)], {"height_scale": 4.0}, X.repeat(2, 2).repeat(3, 3)),
    ("Add", [X, C], {"broadcast": 1, "axis_str": "C"}, X + C[:, None, None]),
    ("Add", [X, floats(8)], {"axis": 1, "axis_str": "C"}, X + floats(8)),
    ("Mul", [C, f32([3])], {"broadcast": 1}, C * 3),
    ("AffineChannel", [X, C[None], -C[:, None, None]], {}, (X - 1) * C[:, None, None]),
    (
        "SpatialBN",
        [X, *(values.reshape(1, 4, 1, 1) for values in (C, -C, C / 2, C * C))],
        {"is_test": 1},
        peer("BatchNormalization", X, C, -C, C / 2, C * C),
    ),
]


@pytest.mark.parametrize(("kind", "arrays", "arguments", "expected"), PLAIN)
def test_plain_operators(each_device, kind, arrays, arguments, expected):
    weights = {f"w{index}": array for index, array in enumerate(arrays[1:])}
    operator = op(kind, " ".join(["x", *weights]), "y", **arguments)
    files = write_pair(each_device.folder, [operator], {"x": arrays[0]}, "y", weights)
    assert_same(each_device.outputs(*files), [expected], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("sizes", [(5,), (2, 3), (2, 3, 5)])
def test_nhwc_has_the_channels_last_at_any_rank(each_device, sizes):
    x = floats(2, *sizes, 4)
    spatial = tuple(range(1, x.ndim - 1))
    operators = [
        op("NHWC2NCHW", "x", "first"),
        op("NCHW2NHWC", "x", "last"),
        op("SpatialBN", "x c minus half square", "normal", order="NHWC", is_test=1, epsilon=0.5),
        op("AffineChannel", "x c minus", "affine", order="nhwc"),
        op("AveragePool", "x", "mean", order="NHWC", global_pooling=1),
        op("MaxPool", "x", "most", order="NHWC", global_pooling=1),
    ]
    expected = {
        "first": np.moveaxis(x, -1, 1),
        "last": last(x),
        "normal": (x - C / 2) / np.sqrt(C * C + 0.5) * C - C,
        "affine": x * C - C,
        "mean": x.mean(spatial, keepdims=True),
        "most": x.max(spatial, keepdims=True),
    }
    weights = {"c": C, "minus": -C, "half": C / 2, "square": C * C}
    files = write_pair(each_device.folder, operators, {"x": x}, " ".join(expected), weights)
    report = each_device.json("run", *files, "-o", "outputs")
    assert not report["cpu_fallbacks"]
    assert_same(each_device.written(report), list(expected.values()))


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_windows_go_by_the_names_with_a_rank(each_device, axes):
    x, kernel = floats(2, 4, *[5] * axes), [2] * axes
    w = floats(3, 4, *kernel)
    operators = [
        op(f"Conv{axes}D", "x w", "a", kernels=kernel),
        op(f"MaxPool{axes}D", "x", "b", kernels=kernel),
        op(f"AveragePool{axes}D", "x", "c", kernels=kernel),
    ]
    files = write_pair(each_device.folder, operators, {"x": x}, "a b c", {"w": w})
    pools = [peer(kind, x, kernel_shape=kernel) for kind in ("MaxPool", "AveragePool")]
    assert_same(each_device.outputs(*files), [peer("Conv", x, w), *pools], atol=1e-5)


def test_the_old_shape_has_the_type_of_the_new_one(each_device):
    fills = [op("GivenTensorIntFill", "", "new", shape=[2], values=[8, -1])]
    operators = [op("Reshape", "x new", "y old")]
    files = write_pair(each_device.folder, operators, {"x": X}, "y old", fills=fills)
    assert_same(each_device.outputs(*files), [X.reshape(8, -1), np.int32(X.shape)])


@pytest.mark.parametrize("axis", [-1, 3])
def test_a_single_value_broadcasts_whatever_its_rank_and_the_axis(each_device, axis):
    operators = [op("Sub", "a b", "y", broadcast=1, axis=axis)]
    files = write_pair(each_device.folder, operators, {"a": C, "b": f32([3])}, "y")
    assert_same(each_device.outputs(*files), [C - 3])


def test_sum_takes_integers(each_device):
    weights = {"a": i64(2**40, -3), "b": i64(1, 5)}
    operators = [op("Sum", "a", "one"), op("Sum", "a b", "two"), op("Sum", "a b b a", "four")]
    files = write_pair(
        each_device.folder, [op("Relu", "x", "y"), *operators], {"x": C}, "one two four", weights
    )
    expected = [i64(2**40, -3), i64(2**40 + 1, 2), i64(2**41 + 2, 4)]
    assert_same(each_device.outputs(*files), expected)
