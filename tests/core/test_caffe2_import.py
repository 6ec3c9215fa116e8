"""NetDef pairs: blobs, weights and refusals."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import floats, i64
from support.netdef import fill, net, op, write_pair

X = floats(2, 4, 7, 8)
W = floats(6, 4, 3, 2)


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
        (op("MaxPool", "x", "y", kernel=2, order="CHWN"), "order is 'CHWN'"),
        (op("MaxPool", "x", "y", kernel=2, pad=2), "no larger than its pad of 2"),
        (op("MaxPool", "x", "y", kernel=2, pad=1, legacy_pad=2), "both pads and legacy_pad 2"),
        (op("MaxPool", "x", "y", kernel=2, strides=[2]), "1 strides and 4 pads for 2 axes"),
        (op("Conv", "x w", "y", kernels=[3, 2], global_pooling=1), "global_pooling"),
        (op("MaxPool", "x", "y", kernel=2, dilation=2), "it cannot have a dilation"),
        (op("Conv", "x w", "y", kernel=3, dilation=2, legacy_pad=2), "legacy_pad 2 it cannot"),
        (op("Add", "x x", "y", broadcast=1, axis=1), "cannot broadcast [2, 4, 7, 8] to"),
        (op("Add", "x anchors", "y", broadcast=1, axis=1), "cannot broadcast [4, 5] to"),
        (op("Add", "x x", "y", broadcast=1, axis_str="D"), "expected a letter of 'NCHW'"),
        (op("ConstantFill", "", "y", shape=3), "its shape to be a list"),
        (op("GivenTensorFill", "", "y", dtype="string"), "the dtype string is not supported"),
        (op("ConvTranspose", "x w", "y", kernels=[3, 2], adj=1), "an adj below the stride"),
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
        tare.folder,
        [op("Copy", "x", "x"), operator],
        {"x": X},
        "y",
        {"w": W, "anchors": floats(4, 5)},
        fills,
    )
    assert complaint in tare.fails("run", *files)


def test_a_blob_is_refused_once_its_alias_is_overwritten(tare):
    operators = [
        op("Tanh", "x", "a"),
        op("AliasWithName", "a", "b", name="b"),
        op("Add", "a b", "c"),
    ]
    operators.append(op("Relu", "b", "b"))
    files = write_pair(tare.folder, operators, {"x": X}, "b c")
    assert_same(tare.outputs(*files), [np.tanh(X).clip(0), 2 * np.tanh(X)])
    files = write_pair(tare.folder, operators, {"x": X}, "a")
    assert "the blob 'a' is read after a write to one that shares" in tare.fails("run", *files)


def test_a_fill_has_the_type_that_caffe2_gives_it(tare):
    large = 2**40 + 1
    fills = [
        op("GivenTensorFill", "", "a", shape=[1], values=[large], dtype="Int64"),
        op("GivenTensorFill", "", "b", shape=[1], values=[7], dtype=2),
        op("GivenTensorFill", "", "c", shape=[1], values=[0.5], value=3),
        op("ConstantFill", "", "d", shape=[2], value=3),
    ]
    files = write_pair(tare.folder, [op("Relu", "x", "y")], {"x": X}, "y a b c d", fills=fills)
    assert_same(tare.outputs(*files)[1:], [i64(large), np.int32([7]), np.float32([0.5]), i64(3, 3)])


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
