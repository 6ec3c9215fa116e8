"""Cases that other runtimes have got wrong, and values at the ends of each type's range."""

import math

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import f32, floats, i64, iota, parse, single_node

MOST, LEAST = np.iinfo(np.int64).max, np.iinfo(np.int64).min


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.fixture
def expect(each_device):
    def check(expected, op, *arrays, **options):
        expected = expected if isinstance(expected, list) else [expected]
        model, inputs = single_node(op, *arrays, outputs=len(expected), **options)
        for flags in ((), ("--engine", "plain")):
            assert_same(each_device.compute(model, inputs, *flags), expected)

    return check


@pytest.mark.parametrize("opset", [11, 18])
def test_reducing_nothing_gives_the_neutral_element(expect, opset):
    for op, value in (("Max", -np.inf), ("Min", np.inf), ("Prod", 1), ("Sum", 0)):
        expect(np.float32(value), f"Reduce{op}", zeros(0, 4), keepdims=0, opset=opset)


@pytest.mark.parametrize("computed", [1, 2])
def test_products_take_empty_operands(expect, computed):
    bias = f32(1, 2, 3)
    expect(zeros(0, 3), "Gemm", zeros(0, 4), floats(4, 3), bias, computed=computed)
    expect(np.stack([bias, bias]), "Gemm", zeros(2, 0), zeros(0, 3), bias, computed=computed)
    expect(zeros(16, 16), "MatMul", zeros(16, 0), zeros(0, 16), computed=computed)
    expect(zeros(2, 3, 4), "MatMul", zeros(2, 3, 0), zeros(2, 0, 4), computed=computed)
    expect(zeros(0), "MatMul", zeros(0, 2), floats(2), computed=computed)


def test_empty_tensors_pass_through(expect):
    expect(zeros(0, 4, 3, 3), "Conv", zeros(0, 2, 5, 5), floats(4, 2, 3, 3))
    expect(zeros(0, 3, 2, 2), "Resize", zeros(0, 3, 1, 1), None, f32(1, 1, 2, 2))
    expect(zeros(0, 12), "Reshape", zeros(0, 3, 4), i64(0, -1))
    expect(iota(2, 3), "Concat", zeros(0, 3), iota(2, 3), axis=0)
    expect(zeros(2, 0, dtype=np.int64), "NonZero", zeros(3, 2))
    expect(iota(3), "ScatterElements", iota(3), i64(), f32())


def test_roi_align_default_changes_at_opset_16(expect):
    image = (10 * np.arange(6)[:, None] + np.arange(6)).astype(np.float32)[None, None]
    ramp = (5 * np.arange(4)[:, None] + 0.5 * np.arange(4)).astype(np.float32)[None, None]
    arguments = "RoiAlign", image, f32([1, 1, 3, 3]), i64(0)
    options = {"output_height": 4, "output_width": 4, "sampling_ratio": 1}
    expect(ramp + 8.25, *arguments, opset=16, **options)
    expect(ramp + 13.75, *arguments, opset=10, **options)


def test_roi_align_takes_the_maximum_of_weighted_corners(expect):
    arguments = "RoiAlign", zeros(1, 1, 2, 2) + 1, f32([0, 0, 2, 2]), i64(0)
    expect(zeros(1, 1, 1, 1) + 0.25, *arguments, mode="max", sampling_ratio=1)


def test_nearest_resize_is_exact_on_boundaries(expect):
    expect(
        f32(1, 5, 8, 11, 15, 18),
        "Resize",
        iota(20),
        None,
        None,
        i64(6),
        nearest_mode="round_prefer_ceil",
    )
    floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    expect((26 * iota(64)) // 64, "Resize", iota(26), None, None, i64(64), **floor)
    expect((10 * iota(6)) // 6, "Resize", iota(10), None, f32(0.6), **floor)


def test_suppression_keeps_an_overlap_equal_to_the_threshold(expect):
    arguments = "NonMaxSuppression", f32([[0, 0, 1, 2], [0, 0, 1, 1]]), f32([[0.9, 0.8]])
    expect(i64([0, 0, 0], [0, 0, 1]), *arguments, i64(10), f32(0.5))
    expect(i64([0, 0, 0]), *arguments, i64(10), f32(0.49))
    expect(zeros(0, 3, dtype=np.int64), *arguments, i64(0), f32(0.5))
    expect(zeros(0, 3, dtype=np.int64), *arguments)


def test_top_k_prefers_the_lower_index_and_ranks_nan_highest(expect):
    expect([f32(2), i64(2)], "TopK", f32(0, 1, 2, 2), i64(1))
    expect([f32(np.nan, 3), i64(1, 2)], "TopK", f32(1, np.nan, 3), i64(2))
    expect([f32(1, 1), i64(0, 3)], "TopK", f32(1, np.nan, 3, 1), i64(2), largest=0)


def test_slice_clamps_extreme_bounds(expect):
    expect(f32(3, 2, 1, 0), "Slice", iota(4), i64(-1), i64(LEAST), i64(0), i64(-1))
    expect(f32(), "Slice", iota(4), i64(-1), i64(MOST), i64(0), i64(-1))
    expect(f32(3), "Slice", iota(4), i64(MOST), i64(LEAST), i64(0), i64(LEAST))
    expect(f32(0), "Slice", iota(4), i64(LEAST), i64(MOST), i64(0), i64(MOST))


@pytest.mark.parametrize("count_include_pad", [0, 1])
def test_average_pool_leaves_out_what_overhangs(expect, count_include_pad):
    options = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "opset": 11}
    expected = f32([[[6, 7.5], [12, 13.5]]])
    expect(
        expected,
        "AveragePool",
        iota(1, 1, 4, 4) + 1,
        count_include_pad=count_include_pad,
        **options,
    )


def test_zero_padding_counts_in_a_max_pool_after_it(tare):
    model = parse("""g (float[1,1,2,2] x) => (float[1,1,2,2] y)
        <int64[8] pads = {0,0,1,1,0,0,1,1}> {
        padded = Pad(x, pads)
        y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(padded) }""")
    assert_same(tare.compute(model, {"x": zeros(1, 1, 2, 2) - 1}), [zeros(1, 1, 2, 2)])


def test_integers_keep_all_their_bits(expect):
    expect(i64(MOST - 1, LEAST), "Add", i64(MOST - 2, MOST), i64(1))
    expect(i64(LEAST, -3), "Div", i64(LEAST, -7), i64(-1, 2))
    expect(i64(3**39), "Pow", i64(3), i64(39))
    expect(i64(MOST - 1), "ReduceMax", i64(MOST - 2, MOST - 1))
    expect(i64(LEAST, -1, MOST - 1), "Range", np.int64(LEAST), np.int64(MOST), np.int64(MOST))
    expect(i64(MOST, LEAST, 0, -1), "Cast", f32(1e30, -1e30, np.nan, -1.9), to=7)


def test_nan_passes_through_comparing_operators(expect):
    values = f32(np.nan, 1, -1, 2)
    expect(f32(np.nan, 1, 0, 2), "Relu", values)
    expect(f32(np.nan, 1, np.nan, 2), "Max", values, f32(0, 0, np.nan, 0))
    expect(f32(np.nan), "ReduceMin", values)
    expect(f32([[np.nan, 2]]), "MaxPool", values[None, None], kernel_shape=[2], strides=[2])


@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("Exp", np.exp),
        ("Erf", np.vectorize(math.erf)),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("Tanh", np.tanh),
    ],
)
def test_vector_functions_hold_over_the_whole_range(tare, op, function):
    special = f32(0, -0.0, 1e-20, 88.7, 89, 1e30, -1e30, np.inf, -np.inf, np.nan)
    values = np.concatenate([np.linspace(-87, 87, 99_999, dtype=np.float32), special])
    with np.errstate(all="ignore"):
        expected = function(values.astype(np.float64)).astype(np.float32)
    assert_same(tare.compute(*single_node(op, values)), [expected], rtol=6e-7, atol=0)


@pytest.mark.parametrize(
    ("message", "op", "arrays", "attributes"),
    [
        ("index 3 is out of range", "Gather", (iota(3), i64(3)), {}),
        ("index -4 is out of range", "GatherElements", (iota(3), i64(-4)), {}),
        ("index 2 is out of range", "GatherND", (iota(3, 2), i64([0, 2])), {}),
        ("index 9 is out of range", "ScatterElements", (iota(3), i64(9), f32(1)), {}),
        ("batch index 1", "RoiAlign", (iota(1, 1, 2, 2), f32([0, 0, 1, 1]), i64(1)), {}),
        ("samples", "RoiAlign", (iota(1, 1, 2, 2), f32([0, 0, 1e30, 1]), i64(0)), {}),
        ("divided by zero", "Div", (i64(1), i64(0)), {}),
        ("[2] and [3] do not broadcast", "Add", (iota(2), iota(3)), {}),
        ("cannot reshape [6] to [4, -1]", "Reshape", (iota(6), i64(4, -1)), {}),
        ("too many elements", "ConstantOfShape", (i64(2**40, 2**40),), {}),
        ("negative size", "Expand", (iota(1), i64(-2)), {}),
        ("cannot multiply", "MatMul", (iota(2, 3), iota(2, 3)), {}),
        ("with 2 channels", "Conv", (iota(1, 3, 4, 4), iota(1, 2, 1, 1)), {}),
        ("smaller than the window", "Conv", (iota(1, 1, 2, 2), iota(1, 1, 3, 3)), {}),
        ("strides is [0, 1]", "Conv", (iota(1, 1, 2, 2), iota(1, 1, 1, 1)), {"strides": [0, 1]}),
        ("mode is 'area'", "Resize", (iota(2), None, f32(2)), {"mode": "area"}),
        ("'colour' is not supported", "Relu", (iota(2),), {"colour": 1}),
        ("'axis' to be an integer", "Softmax", (iota(2),), {"axis": 1.0}),
        ("to be float32, but it is int64", "Add", (iota(2), i64(1)), {}),
        ("not int8", "Sqrt", (np.int8([1]),), {}),
        ("'B' is missing", "Mul", (iota(2),), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_node_and_the_cause(tare, message, op, arrays, attributes):
    error = tare.fails("run", *tare.save(*single_node(op, *arrays, **attributes)))
    assert f"node 'under_test' ({op})" in error
    assert message in error


def test_gelu_does_not_cancel_in_its_negative_tail(tare):
    x = np.linspace(-6, -2, 4001, dtype=np.float32)
    exact = [value * math.erfc(-value / math.sqrt(2)) / 2 for value in x.tolist()]
    (ours,) = tare.compute(*single_node("Gelu", x))
    np.testing.assert_allclose(ours, exact, rtol=0, atol=6e-8)
