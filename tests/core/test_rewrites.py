"""Graphs at the edge of what a rewrite assumes give the answers of ONNX Runtime with none."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import f32, floats, i64, model_of, parse, peer_outputs, single_node

INF, NAN = np.inf, np.nan
IMAGE = floats(1, 2, 3, 4)
FILTERS = floats(2, 2, 1, 1)
# Too large to be examined or folded at once.
WIDE_IMAGE = floats(1, 200, 1, 2)
WIDE_FILTERS = floats(100, 200, 1, 1)


def graph(nodes, inputs, outputs="y", opset=21, **constants):
    """A model whose inputs have free sizes, and those inputs."""
    body = parse(f"g () => () {{ {nodes} }}").graph.node
    constants = {name: np.asarray(array) for name, array in constants.items()}
    return model_of(body, inputs, outputs.split(), constants, opset), inputs


def hold(tare, model, inputs, *flags):
    expected = peer_outputs(model, inputs)
    # Without it, an answer of 1e-10 could turn into 0 unseen.
    sizes = np.abs(expected[0][np.isfinite(expected[0])])
    atol = 1e-5 * (np.median(sizes) if sizes.size else 0)
    assert_same(tare.compute(model, inputs, *flags), expected, rtol=1e-4, atol=atol)


def by_channel(*values):
    return f32(*values).reshape(-1, 1, 1)


def layer_norm(x, scale, bias, axes=(-1,), keepdims=1, epsilon=0.01, outputs="y"):
    nodes = f"""
        mean = ReduceMean <keepdims = {keepdims}> (x, axes)  centred = Sub(x, mean)
        square = Mul(centred, centred)  variance = ReduceMean <keepdims = {keepdims}> (square, axes)
        padded = Add(variance, epsilon)  deviation = Sqrt(padded)  normal = Div(centred, deviation)
        scaled = Mul(normal, scale)  y = Add(scaled, bias)"""
    constants = {"scale": scale, "bias": bias, "epsilon": np.asarray(epsilon, x.dtype)}
    return graph(nodes, {"x": x}, outputs, axes=i64(*axes), **constants)


@pytest.mark.parametrize(
    ("x", "scale", "bias"),
    [
        ((4, 1), (3,), (3,)),
        ((4, 1), (1,), (700,)),
        ((2, 3, 1), (5,), (1,)),
        ((4, 1), (0,), (1,)),
        ((4, 3), (1,), (1,)),
        ((4, 3), (4, 1), (3,)),
        ((3,), (3,), (2, 1, 3)),
    ],
    ids=str,
)
def test_a_spelled_out_layer_norm_broadcasts_both_ways(each_device, x, scale, bias):
    hold(each_device, *layer_norm(floats(*x), floats(*scale), floats(*bias, seed=1)))


def test_a_widened_layer_norm_keeps_each_row_to_itself(each_device):
    hold(each_device, *layer_norm(f32([1], [INF], [2]), floats(3), floats(3, seed=1)))


@pytest.mark.parametrize(
    "change",
    [
        {"keepdims": 0},
        {"axes": (-2,)},
        {"axes": (-1, 0)},
        {"axes": ()},
        {"epsilon": [[[0.1]]]},
        {"epsilon": [0.1, 0.2, 0.3]},
        {"outputs": "y centred"},
    ],
    ids=str,
)
def test_near_misses_of_a_layer_norm(tare, change):
    hold(tare, *layer_norm(floats(3, 3), floats(3), floats(3, seed=1), **change))


def test_a_layer_norm_that_the_file_names_may_not_widen(tare):
    model = single_node("LayerNormalization", floats(4, 1), floats(3))
    assert "does not fit the input [4, 1]" in tare.fails("run", *tare.save(*model))


@pytest.mark.parametrize("half", [np.float32(0.5), f32([[0.5]])], ids=["scalar", "with axes"])
def test_gelu_keeps_the_axes_of_its_constants_and_what_is_not_finite(each_device, half):
    nodes = "a = Div(x, root)  b = Erf(a)  c = Add(b, one)  d = Mul(x, c)  y = Mul(d, half)"
    constants = {"root": np.sqrt(np.float32(2)), "one": np.float32(1), "half": half}
    hold(each_device, *graph(nodes, {"x": f32(-1, 2, -1e30, 1e30, INF, -INF, NAN)}, **constants))


@pytest.mark.parametrize(
    ("image", "filters", "factor"),
    [
        pytest.param(IMAGE, FILTERS, f32(INF), id="infinite"),
        pytest.param(IMAGE, FILTERS, by_channel(2, -INF), id="infinite in one channel"),
        pytest.param(IMAGE * 1e-30, FILTERS * 1e20, f32(1e20), id="overflows"),
        pytest.param(IMAGE * 1e-30, FILTERS * 1e37, f32(1000), id="ordinary, and overflows"),
        pytest.param(IMAGE * 1e30, FILTERS * 1e-25, f32(1e-25), id="underflows"),
        pytest.param(WIDE_IMAGE, WIDE_FILTERS, f32(INF), id="large, infinite"),
        pytest.param(WIDE_IMAGE * 1e-30, WIDE_FILTERS * 1e20, f32(1e20), id="large, overflows"),
        pytest.param(WIDE_IMAGE * 1e30, WIDE_FILTERS * 1e-25, f32(1e-25), id="large, underflows"),
        pytest.param(IMAGE, FILTERS, floats(1, 1, 2, 1, 1), id="adds an axis"),
        pytest.param(IMAGE, FILTERS, floats(2, 1, 1, 1), id="widens the batch"),
        pytest.param(IMAGE, FILTERS[:1], by_channel(1, 2, 3), id="widens the channels"),
    ],
)
def test_a_factor_after_a_convolution(each_device, image, filters, factor):
    nodes = "c = Conv(x, w)  y = Mul(c, factor)"
    hold(each_device, *graph(nodes, {"x": image}, w=filters, factor=factor))


def test_a_factor_does_not_take_the_bias_out_of_range(each_device):
    constants = {"w": f32([[[1]]]), "b": f32(2.0**100), "factor": f32(2.0**40)}
    inputs = {"x": f32([[[-(2.0**100), 1]]])}
    hold(each_device, *graph("c = Conv(x, w, b)  y = Mul(c, factor)", inputs, **constants))


def test_large_weights_that_an_ordinary_factor_overflows_are_refused_with_the_mend(tare):
    constants = {"w": WIDE_FILTERS * 1e37, "factor": f32(1000)}
    model = graph("c = Conv(x, w)  y = Mul(c, factor)", {"x": WIDE_IMAGE * 1e-30}, **constants)
    assert "--no-optimize" in tare.fails("run", *tare.save(*model))
    hold(tare, *model, "--no-optimize")


def test_a_batch_norm_that_divides_by_zero(each_device):
    nodes = "c = Conv(x, w)  y = BatchNormalization <epsilon = 0.0> (c, one, zero, zero, variance)"
    constants = {"w": FILTERS, "one": f32(1, 1), "zero": f32(0, 0), "variance": f32(0, 4)}
    model, inputs = graph(nodes, {"x": IMAGE}, **constants)
    convolved = np.einsum("oi,nihw->nohw", FILTERS[..., 0, 0], IMAGE)
    assert_same(each_device.compute(model, inputs), [convolved * by_channel(INF, 0.5)])


@pytest.mark.parametrize(
    ("alpha", "a", "b"), [(INF, 1, 1), (1e20, 1e-30, 1e20), (1e-25, 1e30, 1e-25)]
)
def test_gemm_applies_an_extreme_alpha_to_the_product(each_device, alpha, a, b):
    a, b = floats(3, 4) * a, floats(4, 5) * b
    outputs = each_device.compute(*single_node("Gemm", a, b, alpha=alpha))
    assert_same(outputs, [a @ b * np.float32(alpha)], rtol=1e-4, atol=0)


@pytest.mark.parametrize("name", ["w", "factor", "high"])
def test_a_default_that_the_caller_overrides_is_not_merged(each_device, name):
    constants = {"w": FILTERS, "factor": by_channel(2, 3), "high": np.asarray(np.float32(0.5))}
    nodes = 'c = Conv(x, w)  m = Mul(c, factor)  y = Clip(m, "", high)'
    inputs = {"x": IMAGE, name: np.asarray(-constants[name])}
    hold(each_device, *graph(nodes, inputs, **constants))


@pytest.mark.parametrize("last", ["Mul(c, factor)", "Add(c, x)", "Relu(c)"])
def test_a_result_that_is_an_output_or_that_a_branch_reads_is_kept(each_device, last):
    constants = {"w": FILTERS, "factor": f32(3)}
    hold(each_device, *graph(f"c = Conv(x, w)  y = {last}", {"x": IMAGE}, "y c", **constants))
    nodes = f"""c = Conv(x, w)  y = {last}
        z = If (on) <then_branch = a () => (float[?,?,?,?] r) {{ r = Neg(c) }},
                     else_branch = b () => (float[?,?,?,?] r) {{ r = Neg(x) }}>"""
    hold(each_device, *graph(nodes, {"x": IMAGE, "on": np.array(True)}, "y z", **constants))


@pytest.mark.parametrize("host", ["Conv", "MatMul"])
@pytest.mark.parametrize(
    ("last", "opset"),
    [
        ("Relu(s)", 21),
        ("Gelu(s)", 21),
        ("Clip(s, low)", 21),
        ("Clip(s, high, low)", 21),
        ("Clip <max = 0.5> (s)", 10),
    ],
)
def test_a_residual_that_widens_the_result_before_an_activation(each_device, host, last, opset):
    """The sizes come from data, so the residual is fused and then turns out not to fit."""
    nodes = f"c = {host}(x, w)  r = Reshape(flat, sizes)  s = Add(c, r)  y = {last}"
    constants = {"low": np.float32(-0.5), "high": np.float32(0.5), "opset": opset}
    weights = FILTERS if host == "Conv" else floats(1, 1)
    inputs = {"x": floats(1, 2, 3, 1), "flat": floats(10), "sizes": i64(2, 1, 1, 1, 5)}
    hold(each_device, *graph(nodes, inputs, w=weights, **constants))


@pytest.mark.parametrize(
    ("x", "w", "bias"),
    [
        ((3, 4), (4, 1), (5,)),
        ((4,), (4, 5), (1, 5)),
        ((3, 4), (4,), (3,)),
        ((3, 0), (0, 5), (5,)),
        ((3, 4), (2, 4, 5), (5,)),
    ],
    ids=str,
)
def test_near_misses_of_a_bias(each_device, x, w, bias):
    x, w, bias = floats(*x), floats(*w), floats(*bias)
    model = graph("p = MatMul(x, w)  s = Add(p, b)  y = Relu(s)", {"x": x}, w=w, b=bias)
    assert_same(each_device.compute(*model), [np.maximum(x @ w + bias, 0)])


@pytest.mark.parametrize("size", [10, 20_000], ids=["small", "large"])
@pytest.mark.parametrize("failing", ["Gather(table, outside)", "Div(table, zero)"])
def test_constants_that_would_fail_may_lie_in_a_branch_that_is_not_taken(
    each_device, failing, size
):
    nodes = f"""y = If (on) <then_branch = a () => (int64[?] r) {{ r = {failing} }},
                             else_branch = b () => (int64[?] r) {{ r = Neg(outside) }}>"""
    constants = {"table": np.arange(size), "outside": i64(size), "zero": i64(0)}
    model, _ = graph(nodes, {"on": np.array(False)}, **constants)
    assert_same(each_device.compute(model, {"on": np.array(False)}), [i64(-size)])
    assert "node 'r'" in each_device.fails("run", *each_device.save(model, {"on": np.array(True)}))


def test_a_cast_there_and_back_is_no_identity(each_device):
    nodes = "h = Cast <to = 10> (x)  y = Cast <to = 1> (h)"
    x = f32(1.0001, 1e5)
    assert_same(each_device.compute(*graph(nodes, {"x": x})), [f32(1, INF)], rtol=0, atol=0)


@pytest.mark.parametrize(
    ("indices", "sizes", "updates"),
    [(i64(1, 0), (2, 1), (2, 2)), (i64([1], [-3]), (2,), (2, 2)), (i64([9]), (0, 2), (0, 2))],
    ids=["of a lower rank", "wider than the shape", "expanded to nothing"],
)
def test_scatter_indices_are_expanded_both_ways(each_device, indices, sizes, updates):
    nodes = 'e = Expand(i, sizes)  y = ScatterElements <axis = -2, reduction = "add"> (x, e, u)'
    inputs = {"x": floats(3, 2), "i": indices, "u": floats(*updates)}
    hold(each_device, *graph(nodes, inputs, sizes=i64(*sizes)))


@pytest.mark.parametrize(
    "body",
    [
        "next = Concat <axis = -1> (all, x)",
        "next = Concat <axis = 0> (all, all)",
        "sum = ReduceSum(all)  part = Add(x, sum)  next = Concat <axis = 0> (all, part)",
    ],
    ids=["another axis", "itself", "read again"],
)
def test_near_misses_of_a_loop_that_appends(each_device, body):
    nodes = f"""y = Loop(trips, "", x) <body = b (int64 i, bool go, float[?,?] all)
        => (bool more, float[?,?] next) {{ more = Identity(go)  {body} }}>"""
    hold(each_device, *graph(nodes, {"x": floats(2, 2)}, trips=np.int64(3)))
