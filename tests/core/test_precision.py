"""--precision stores in 16 bits what its policy says, and the CPU rounds where the GPU does."""

import re

import numpy as np
import pytest
from onnx import helper

from support.budgets import with_weights
from support.command import assert_same
from support.conv_chain import conv_chain
from support.graphs import f32, floats, i64, model_of, peer_outputs
from support.halves import PRECISIONS, halved, rounded
from support.idioms import operators_run, side_by_side

each_precision = pytest.mark.parametrize("precision", PRECISIONS)


def whole(*shape, most):
    """Sums of such products are exact in float32, in any order."""
    return np.float32(np.random.default_rng(shape).integers(-most, most, shape))


def assert_near(actual, expected, precision, steps=4):
    """Within so many of the type's steps, at the size of each output."""
    step = 2**-10 if precision == "float16" else 2**-7
    for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert np.abs(ours - theirs).max() <= steps * step * np.abs(theirs).max(), index


TWO_LAYERS = """
    g (float[n, 4] x) => (float[n, 3] y) {
        first = MatMul(x, w1)
        biased = Add(first, b1)
        hidden = Relu(biased)
        y = Gemm(hidden, w2, b2)
    }"""
LAYER_WEIGHTS = {
    "w1": whole(4, 8, most=3),
    "b1": whole(8, most=3000),
    "w2": whole(8, 3, most=5),
    "b2": f32(0.125, 4097, -3),
}


@each_precision
def test_factors_and_activations_are_rounded_and_sums_and_outputs_are_not(each_device, precision):
    x = whole(40, 4, most=3000)
    w1, b1, w2, b2 = LAYER_WEIGHTS.values()
    hidden = rounded(np.maximum(rounded(x, precision) @ w1 + rounded(b1, precision), 0), precision)
    model = with_weights(TWO_LAYERS, **LAYER_WEIGHTS)
    outputs = each_device.compute(model, {"x": x}, "--precision", precision)
    assert_same(outputs, [hidden @ w2 + b2], rtol=0, atol=0)
    assert not np.array_equal(outputs[0], np.maximum(x @ w1 + b1, 0) @ w2 + b2)


def test_a_kept_node_neither_rounds_nor_is_given_less_than_was_made(each_device):
    x = whole(40, 4, most=3000)
    w1, b1, w2, b2 = LAYER_WEIGHTS.values()
    files = each_device.save(with_weights(TWO_LAYERS, **LAYER_WEIGHTS), {"x": x})
    flags = "--precision", "float16", "--keep-float32"
    exact = np.maximum(x @ w1 + b1, 0)
    for kept, hidden in [
        ("first", rounded(exact, "float16")),
        ("y", np.maximum(rounded(x, "float16") @ w1 + b1, 0)),
        ("first,y", exact),
    ]:
        assert_same(each_device.outputs(*files, *flags, kept), [hidden @ w2 + b2], rtol=0, atol=0)
    assert "no node 'frist'" in each_device.fails("run", *files, *flags, "frist")
    assert "float8" in each_device.fails("run", *files, "--precision", "float8")


def test_arithmetic_that_leads_to_no_product_stays_exact(each_device):
    text = """
        g (float[n, 4] x, float[n, 4] anchors) => (float[n, 4] boxes) {
            deltas = MatMul(x, w)
            scaled = Mul(deltas, anchors)
            boxes = Add(scaled, anchors)
        }"""
    x, w, anchors = whole(9, 4, most=900), whole(4, 4, most=9), whole(9, 4, most=700) + 0.25
    outputs = each_device.compute(
        with_weights(text, w=w), {"x": x, "anchors": anchors}, "--precision=float16"
    )
    assert_same(outputs, [(x @ w) * anchors + anchors], rtol=2e-7, atol=0)


def test_scores_and_their_masks_may_pass_the_range(each_device):
    text = """
        g (float[5, 8] x, float[5, 5] mask) => (float[5, 8] y) {
            scores = MatMul(x, k)
            masked = Add(scores, mask)
            weights = Softmax(masked)
            y = MatMul(weights, x)
        }"""
    model = with_weights(text, k=whole(8, 5, most=500))
    inputs = {"x": whole(5, 8, most=500), "mask": np.full((5, 5), -3e38, np.float32)}
    inputs["mask"][1:, :3] = 0
    outputs = each_device.compute(model, inputs, "--precision=float16")
    assert_near(outputs, peer_outputs(model, inputs), "float16")


def between_convolutions(body, channels=8, **weights):
    """`body` makes b of a, which both lie between products."""
    text = f"""
        g (float[2, 8, 9, 10] x) => (float[n, c, h, w] y) {{
            a = Conv(x, first)
            {body}
            y = Conv(b, last)
        }}"""
    ends = {"first": floats(8, 8, 1, 1) / 3, "last": floats(4, channels, 1, 1)}
    return with_weights(text, **ends, **weights), {"x": floats(2, 8, 9, 10)}


def every_kind_of_kernel():
    along = floats(8)
    regions = {"rois": f32([1, 1, 7, 6.5], [0, 2, 9, 8]), "images": i64(1, 0)}
    return [
        between_convolutions("b = Conv<pads=[1,1,1,1]>(a, w, c)", w=floats(8, 8, 3, 3), c=along),
        between_convolutions("b = Conv<group=8>(a, w, c)", w=floats(8, 1, 3, 3), c=along),
        between_convolutions("b = Conv<group=2>(a, w)", 6, w=floats(6, 4, 3, 3)),
        between_convolutions(
            "c = Conv(a, v) b = Conv<group=2>(c, w)", v=floats(80, 8, 1, 1), w=floats(8, 40, 2, 2)
        ),
        between_convolutions(
            "b = ConvTranspose<strides=[2,2]>(a, w, c)", w=floats(8, 8, 3, 3), c=along
        ),
        between_convolutions("c = Conv(a, w) d = Add(c, a) b = Relu(d)", w=floats(8, 8, 1, 1)),
        between_convolutions("s = Sigmoid(a) b = Mul(a, s)"),
        between_convolutions("m = GlobalAveragePool(a) s = HardSigmoid(m) b = Mul(a, s)"),
        between_convolutions("b = Clip(a, , top)", top=np.float32(0.7)),
        between_convolutions("b = PRelu(a, slope)", slope=floats(8, 1, 1)),
        between_convolutions("b = MaxPool<kernel_shape=[2,2]>(a)"),
        between_convolutions("b = AveragePool<kernel_shape=[3,3]>(a)"),
        between_convolutions("b = LayerNormalization(a, g, g)", g=floats(10)),
        between_convolutions(
            "r = Relu(a) b = BatchNormalization(r, g, g, g, v)", g=along, v=along**2 + 1
        ),
        between_convolutions("b = Softmax(a)"),
        between_convolutions("b = Resize(a, , s)", s=f32(1, 1, 2, 2)),
        between_convolutions("c, d = Split<axis=1, num_outputs=2>(a) b = Concat<axis=1>(d, c)"),
        between_convolutions("b = Pad(a, p, v)", p=i64(0, 0, 1, 1, 0, 0, 1, 1), v=np.float32(2)),
        between_convolutions(
            "b = RoiAlign<output_height=3, output_width=3>(a, rois, images)", **regions
        ),
    ]


@each_precision
@pytest.mark.parametrize("flags", [(), ("--no-optimize",)], ids=["optimised", "as it is"])
def test_every_kind_of_kernel_is_near_float32(each_device, precision, flags):
    model, inputs = side_by_side(every_kind_of_kernel())
    outputs = each_device.compute(model, inputs, "--precision", precision, *flags)
    assert_near(outputs, peer_outputs(model, inputs), precision)


def test_on_a_gpu_only_the_inputs_take_a_cast(on_cuda):
    model, inputs = side_by_side(every_kind_of_kernel())
    steps = on_cuda.succeeds("plan", *on_cuda.save(model, inputs), "--steps", "--precision=float16")
    assert len(re.findall(r"\bCast\b", steps)) == len(inputs)


@each_precision
def test_the_cpu_is_much_nearer_to_the_gpu_than_float32_is(tare, on_cuda, precision):
    files = tare.save(*conv_chain(3))
    (gpu,) = on_cuda.outputs(*files, "--precision", precision)
    (cpu,) = tare.outputs(*files, "--precision", precision)
    (exact,) = tare.outputs(*files)
    assert np.linalg.norm(cpu - gpu) < np.linalg.norm(exact - gpu) / 4


def test_what_has_no_16_bit_kernel_or_is_shared_with_a_branch_still_runs(each_device):
    cases = [
        between_convolutions('b = Resize<mode="linear">(a, , s)', s=f32(1, 1, 2, 2)),
        between_convolutions("b = InstanceNormalization(a, g, g)", g=floats(8)),
        between_convolutions("c = Pow(a, n) b = Max(c, a, a)", n=np.int64(2)),
        between_convolutions("c = Greater(a, n) b = Where(c, a, n)", n=np.float32(0.25)),
        between_convolutions(
            "m = GlobalMaxPool(a) c = Conv(m, w) d = Add(c, a) b = Relu(d)", w=floats(8, 8, 1, 1)
        ),
        between_convolutions(
            "w = Slice(a, s, e) b = Conv(a, w)", 2, s=i64(0, 0, 0, 0), e=i64(2, 8, 2, 2)
        ),
    ]
    model, inputs = side_by_side(cases)
    assert_near(
        each_device.compute(model, inputs, "--precision=float16"),
        peer_outputs(model, inputs),
        "float16",
    )
    text = """
        g (float[n, 8] x, bool c) => (float[n, 8] y, float[n, 8] hidden) {
            hidden = MatMul(x, w)
            outer = MatMul(hidden, w)
            y = If(c) <
                then_branch = t () => (float[n, 8] p) { q = MatMul(outer, w) p = MatMul(q, w) },
                else_branch = e () => (float[n, 8] r) { r = Neg(outer) }>
        }"""
    model, inputs = with_weights(text, w=floats(8, 8)), {"x": floats(300, 8), "c": np.array(True)}
    outputs = each_device.compute(model, inputs, "--precision=float16")
    assert_near(outputs, peer_outputs(model, inputs), "float16")


def test_a_gpu_plan_is_half_the_size_with_its_tables_too(on_cuda):
    nodes = [
        helper.make_node("Gather", ["table", "ids"], ["rows"]),
        helper.make_node("MatMul", ["rows", "w"], ["y"]),
    ]
    inputs = {"ids": i64(3, 1, 4)}
    weights = {"table": floats(4096, 256), "w": floats(256, 4096)}
    files = on_cuda.save(model_of(nodes, inputs, constants=weights), inputs)
    sizes = [on_cuda.json("plan", *files, "--precision", p) for p in ("float32", "bfloat16")]
    assert [plan["weights_bytes"] for plan in sizes] == [8 << 20, 4 << 20]
    report = on_cuda.json("run", *files, "--precision=bfloat16")
    assert report["memory"]["peak_bytes"] <= sizes[1]["total_bytes"]


@pytest.mark.parametrize("keeps_ports", [True, False], ids=["between Casts", "throughout"])
def test_a_file_in_16_bits_runs_natively_on_a_gpu_and_so_on_the_cpu_if_asked(
    tare, on_cuda, keeps_ports
):
    model, inputs = conv_chain(3)
    (expected,) = on_cuda.compute(model, inputs, "--precision=float16")
    given = inputs if keeps_ports else {"x": inputs["x"].astype(np.float16)}
    files = on_cuda.save(halved(model, keeps_ports), given)
    assert operators_run(on_cuda, *files).count("Cast") <= (2 if keeps_ports else 0)
    assert on_cuda.json("plan", *files)["weights_bytes"] < 3 * 8 * 8 * 9 * 4
    (native,) = on_cuda.outputs(*files)
    assert native.dtype == given["x"].dtype
    np.testing.assert_array_equal(native, rounded(expected, "float16"))
    (asked,), (widened,) = tare.outputs(*files, "--precision=float16"), tare.outputs(*files)
    assert np.count_nonzero(asked != native) < np.count_nonzero(widened != native) / 4
