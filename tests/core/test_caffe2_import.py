"""NetDef pairs: blobs, weights, plain operators against NumPy and ONNX Runtime, refusals."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import floats, i64, peer_outputs, single_node
from support.netdef import fill, net, op, write_pair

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
]


@pytest.mark.parametrize(("kind", "arrays", "arguments", "expected"), PLAIN)
def test_plain_operators(each_device, kind, arrays, arguments, expected):
    weights = {f"w{index}": array for index, array in enumerate(arrays[1:])}
    operator = op(kind, " ".join(["x", *weights]), "y", **arguments)
    files = write_pair(each_device.folder, [operator], {"x": arrays[0]}, "y", weights)
    assert_same(each_device.outputs(*files), [expected], rtol=1e-4, atol=1e-4)


def test_a_read_sees_the_latest_write_and_a_dummy_gives_way_to_the_input(each_device):
    operators = [
        op("Relu", "data", "a"),
        op("Mul", "a k", "b"),
        op("Sum", "a b data", "a"),
        op("Dropout", "a", "a mask", is_test=1),
        op("Concat", "a b", "b sizes", axis=0),
        op("Reshape", "b", "b old", shape=[-1]),
    ]
    fills = [op("ConstantFill", "", "data", shape=[1]), fill("k", np.float32([2, 3]), packed=True)]
    data = floats(3, 2)
    files = write_pair(each_device.folder, operators, {"data": data}, "a b sizes old", fills=fills)
    b = data.clip(0) * np.float32([2, 3])
    a = data.clip(0) + b + data
    assert_same(each_device.outputs(*files), [a, np.append(a, b), np.int32([3, 3]), i64(6, 2)])
    assert "'data' is missing" in each_device.fails("run", "net/predict_net.pb")


@pytest.mark.parametrize(
    ("operator", "complaint"),
    [
        (op("Conv", "x w", "y"), "node 'y' (Conv): it gives no kernel size"),
        (op("Conv", "x w", "y", kernel=3.0), "'kernel' is of the wrong type"),
        (op("Conv", "x v", "y", kernel=3), "neither net makes the blob 'v'"),
        (op("Conv", "x", "y", kernel=3), "too few inputs"),
        (op("MaxPool", "x", "y", kernel=1, stride=2, legacy_pad=3), "miss the image"),
        (op("Dropout", "x", "y"), "training mode"),
        (op("SpatialBN", "x w w w w", "y"), "training mode"),
        (op("BBoxTransform", "x x x", "y", rotated=1), "rotated boxes"),
        (op("GenerateProposals", "x x x anchors", "y"), "rotated boxes"),
        (op("RoIAlignRotated", "x x", "y"), "rotated boxes"),
        (op("BoxWithNMSLimit", "x x", "y b c", soft_nms_enabled=1), "soft suppression"),
        (op("Int8Relu", "x", "y"), "int8 models are not supported"),
        (op("Add", "x short", "y"), "tensor 'short': its shape [8] has 8 elements, but 7 values"),
        (op("Add", "x long", "y"), "tensor 'long': its shape [8] has 8 elements, but 9 values"),
    ],
)
def test_what_cannot_run_is_refused_with_its_cause(tare, operator, complaint):
    fills = [fill("short", floats(7), shape=[8]), fill("long", floats(9), shape=[8])]
    files = write_pair(
        tare.folder, [operator], {"x": X}, "y", {"w": W, "anchors": floats(4, 5)}, fills
    )
    assert complaint in tare.fails("run", *files)


def test_info_lists_every_operator_that_is_lacking(tare):
    operators = [op("Int8Conv", "x w", "a"), op("Relu", "a", "a"), op("LRN", "a", "y scale")]
    write_pair(tare.folder, operators, {"x": X}, "y", fills=[op("Int8GivenTensorFill", "", "w")])
    lacking = [entry["op"].rpartition(".")[2] for entry in tare.json("info", "net")["unsupported"]]
    assert lacking == ["Int8Conv", "Int8GivenTensorFill", "LRN"]


def test_a_missing_swapped_or_damaged_half_is_named(tare):
    files = write_pair(tare.folder, [op("Add", "x w", "y")], {"x": X}, "y", {"w": X})
    init, predict = tare.folder / "net/init_net.pb", tare.folder / "net/predict_net.pb"
    weights, operators = init.read_bytes(), predict.read_bytes()
    for first, second, complaint in [
        (operators, weights, "swapped"),
        (weights, weights, "to be a predict net"),
        (operators, operators, "predict net too"),
        (weights[:-40], operators, "init_net.pb: the file is cut off"),
        (b"", operators, "init_net.pb: the file is empty"),
        (net([fill("w", X, shape=[1 << 40])]), operators, "fewer values are stored"),
    ]:
        init.write_bytes(first)
        predict.write_bytes(second)
        assert complaint in tare.fails("run", *files)
    init.unlink()
    assert "init_net.pb, which holds its weights, is missing" in tare.fails("run", *files)
    predict.rename(init)
    assert "predict_net.pb, which holds its operators, is missing" in tare.fails("run", *files)


def test_a_large_init_net_is_read_one_weight_at_a_time(tare):
    weights = {f"w{layer}": floats(256, 256, seed=layer) for layer in range(8)}
    operators = [op("FC", f"x {name} b", "x") for name in weights]
    files = write_pair(
        tare.folder, operators, {"x": floats(1, 256)}, "x", weights | {"b": floats(256)}
    )
    assert tare.json("run", *files)["memory"]["peak_bytes"] < 9.1 * 256 * 256 * 4
