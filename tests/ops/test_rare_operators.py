"""Det, Unique, patches, n-grams and a batch norm in training, against ONNX Runtime."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from support.command import assert_same
from support.graphs import f32, floats, i64, iota, peer_outputs, single_node
from support.sweeps import sweep


@sweep(batch=[(), (3, 40)], side=[1, 2, 7])
def test_det(check, case):
    check("Det", floats(*case["batch"], case["side"], case["side"]), atol=1e-4)


def test_det_exchanges_rows_and_finds_a_singular_matrix(each_device):
    x = np.float64(
        [[[0, 2], [3, 0]], [[0, 1], [0, 5]], [[1e-20, 1], [1, 1]], [[1, np.nan], [1, 1]]]
    )
    outputs = each_device.compute(*single_node("Det", np.tile(x, (100, 1, 1))))
    assert_same(outputs, [np.tile([-6, 0, -1, np.nan], 100)])


def few_values(shape, kind, count):
    return (np.random.default_rng(0).integers(count, size=shape) - count // 2).astype(kind)


@sweep(kind=[np.float32, np.float64, np.int64, np.int8], axis=[None, 0, -2, 2], ordered=[0, 1])
def test_unique(check, case):
    if case["axis"] is None:
        check("Unique", few_values((37, 61), case["kind"], 200), outputs=4, sorted=case["ordered"])
    else:
        x = np.moveaxis(few_values((301, 2, 2), case["kind"], 3), 0, case["axis"])
        check("Unique", x.copy(), outputs=4, axis=case["axis"], sorted=case["ordered"])


@pytest.mark.parametrize(
    "x",
    [
        f32(),
        np.tile(f32(np.nan, 0, -np.inf, -0.0, -np.nan, 1), 200),
        np.tile(np.float64([np.nan, 0, -np.inf, -0.0, -np.nan, 1e-300]), 200),
        np.tile(np.uint64([2**64 - 1, 0, 2**63, 2**64 - 1]), 300),
        np.array([True, False, True]),
    ],
    ids=lambda x: f"{x.dtype} {x.size}",
)
def test_unique_takes_extremes_as_numpy_does(each_device, x):
    expected = np.unique(x, return_index=True, return_inverse=True, return_counts=True)
    assert_same(each_device.compute(*single_node("Unique", x, outputs=4)), expected)


@sweep(stride=[1, 2], dilation=[1, 2], pad=[0, 2])
def test_col2im(check, case):
    stride, dilation, pad = case.values()
    image, block = i64(9, 6), i64(3, 2)
    count = np.prod((image + pad - dilation * (block - 1)) // stride + 1)
    window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [pad, pad, 1, 1]}
    check("Col2Im", floats(2, 3 * block.prod(), count), image, block, **window)


@pytest.mark.parametrize("rank", [1, 3])
def test_col2im_of_other_ranks_follows_the_reference(each_device, rank):
    """ONNX Runtime 1.26 is wrong at these, with several channels."""
    image, block = i64(9, 6, 5)[:rank], i64(3, 2, 2)[:rank]
    window = {"strides": [2] * rank, "dilations": [2] * rank, "pads": [2] * rank + [0] * rank}
    count = np.prod((image + 1 - 2 * (block - 1)) // 2 + 1)
    model, inputs = single_node(
        "Col2Im", floats(2, 3 * block.prod(), count), image, block, **window
    )
    assert_same(each_device.compute(model, inputs), ReferenceEvaluator(model).run(None, inputs))


@sweep(groups=[(1, 1), (2, 1), (2, 4)], stride=[1, 2], dilation=[1, 2], extras=[False, True])
def test_deform_conv(check, case):
    (group, offset_group), stride, dilation, extras = case.values()
    places = (8 + 1 - 2 * dilation - 1) // stride + 1, (7 + 2 - dilation - 1) // stride + 1
    arrays = [floats(2, 20, 8, 7), floats(6, 20 // group, 3, 2)]
    arrays += [3 * floats(2, offset_group * 12, *places)]
    arrays += [floats(6), floats(2, offset_group * 6, *places)] if extras else []
    window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pads": [1, 0, 0, 2]}
    check("DeformConv", *arrays, group=group, offset_group=offset_group, atol=1e-4, **window)


@sweep(bins=[(1, 1), (3, 7)], scale=[1.0, 0.3])
def test_max_roi_pool(check, case):
    corners = np.random.default_rng(0).integers(-8, 50, (40, 4)) / 2
    regions = np.float32(np.hstack([np.arange(40)[:, None] % 2, corners]))
    options = {"pooled_shape": case["bins"], "spatial_scale": case["scale"]}
    check("MaxRoiPool", floats(2, 3, 17, 14), regions, **options)


@sweep(rank=[1, 2, 3], window=[(2, 2, 0), (3, 2, 1)], has_shape=[False, True])
def test_max_unpool(check, case):
    rank, (kernel, stride, pad), has_shape = case.values()
    x = floats(2, 3, *[8 + pad] * rank)
    window = {"kernel_shape": [kernel] * rank, "strides": [stride] * rank, "pads": [pad] * 2 * rank}
    pooled = peer_outputs(*single_node("MaxPool", x, outputs=2, **window))
    check("MaxUnpool", *pooled, *[i64(*x.shape)] * has_shape, computed=2, **window)


@sweep(shape=[(5, 3), (2, 3, 20, 11), (2, 3, 2, 2, 2)], momentum=[0.9, 0.25])
def test_batch_normalization_in_training(check, case):
    parameters = [np.abs(floats(3, seed=seed)) for seed in range(4)]
    options = {"outputs": 3, "training_mode": 1, "momentum": case["momentum"], "epsilon": 0.01}
    check("BatchNormalization", floats(*case["shape"]) + 2, *parameters, **options)


POOL = {
    "pool_int64s": [1, -1, 0, 1, -1, 1, 1, -1, -1, 0, 1, 1, 1, 1, -1, 0, 0],
    "ngram_counts": [0, 2, 8],
    "ngram_indexes": [3, 0, 7, 1, 2, 6, 5, 4],
    "weights": np.arange(8) / 4,
}
PAIRS = POOL | {"mode": "TF", "min_gram_length": 2, "max_gram_length": 2, "max_skip_count": 0}


@sweep(mode=["TF", "IDF", "TFIDF"], lengths=[(1, 3), (2, 2)], skip=[0, 2, 99], shape=[2, (3, 400)])
def test_tf_idf_vectorizer(check, case):
    shortest, longest = case["lengths"]
    search = {
        "min_gram_length": shortest,
        "max_gram_length": longest,
        "max_skip_count": case["skip"],
    }
    tokens = few_values(case["shape"], np.int32, 4)
    check("TfIdfVectorizer", tokens, mode=case["mode"], **POOL, **search)


IMAGE = iota(1, 2, 2, 2)
INDICES = np.zeros(IMAGE.shape, np.int64)
HALVES = {"kernel_shape": [2, 2], "strides": [2, 2]}


@pytest.mark.parametrize(
    ("message", "op", "arrays", "attributes"),
    [
        ("square matrices", "Det", (iota(2, 3),), {}),
        ("axis 2", "Unique", (iota(2, 3),), {"axis": 2}),
        ("[N, C x 4, 9]", "Col2Im", (iota(1, 4, 8), i64(4, 4), i64(2, 2)), {}),
        ("positive sizes", "Col2Im", (iota(1, 4, 8), i64(4, 4), i64(-2, -2)), {}),
        ("offsets of shape [1, 8, 1, 1]", "DeformConv", (IMAGE, IMAGE, iota(1, 4, 1, 1)), {}),
        ("2 spatial axes", "DeformConv", (iota(1, 1, 2), iota(1, 1, 1), iota(1, 1, 2)), {}),
        ("batch lacks", "MaxRoiPool", (IMAGE, np.ones((300, 5), "f")), {"pooled_shape": [1, 1]}),
        ("out of range", "MaxUnpool", (IMAGE, INDICES - 1), HALVES),
        ("out of range", "MaxUnpool", (IMAGE, INDICES + 32), HALVES),
        ("runtimes differ", "MaxUnpool", (IMAGE, INDICES, i64(1, 2, 5, 5)), HALVES),
        ("into parts", "TfIdfVectorizer", (i64(1),), PAIRS | {"ngram_counts": [0, 20]}),
        ("lack ngram_indexes", "TfIdfVectorizer", (i64(1),), PAIRS | {"ngram_indexes": [0]}),
        ("1-gram twice", "TfIdfVectorizer", (i64(1),), PAIRS | {"pool_int64s": [0] * 17}),
        ("only in training", "BatchNormalization", (IMAGE, *[iota(2)] * 4), {"outputs": 3}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_refused(each_device, message, op, arrays, attributes):
    error = each_device.fails("run", *each_device.save(*single_node(op, *arrays, **attributes)))
    assert "node 'under_test'" in error
    assert message in error
