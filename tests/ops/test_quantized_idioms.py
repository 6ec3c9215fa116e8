"""QuantizeLinear and DequantizeLinear fold into integer kernels, and near misses do not."""

import itertools
import re

import numpy as np
import pytest
from onnx import helper

from support.budgets import fitting, run_in_the_least
from support.command import assert_same
from support.graphs import f32, floats, i64, model_of, peer_outputs
from support.idioms import operators_run
from support.quantized import ENGINES, TYPES, assert_within_a_step, integers, middle, scales


class Graph:
    """Takes arrays as constants, and gives each node's result a name."""

    def __init__(self, kind=np.uint8):
        self.kind, self.nodes, self.inputs, self.constants = kind, [], {}, {}

    def name_of(self, value):
        if isinstance(value, str):
            return value
        self.constants[name := f"c{len(self.constants)}"] = np.asarray(value)
        return name

    def add(self, op, *inputs, outputs=1, **attributes):
        results = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
        names = [self.name_of(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, results, **attributes))
        return results[0] if outputs == 1 else results

    def given(self, array):
        self.inputs[name := f"x{len(self.inputs)}"] = array
        return name

    def input(self, *shape, scale=0.021):
        values = self.given(integers(self.kind, *shape, seed=len(self.inputs)))
        return self.add("DequantizeLinear", values, np.float32(scale), middle(self.kind))

    def weights(self, *shape, axis=0):
        parameters = (scales(shape[axis]) / 8, integers(np.int8, shape[axis]) // 16)
        return self.add("DequantizeLinear", integers(np.int8, *shape), *parameters, axis=axis)

    def bias(self, size):
        values = integers(np.int16, size).astype(np.int32)
        return self.add("DequantizeLinear", values, np.float32(3e-5))

    def rounded(self, value, scale=0.0373):
        return self.add("QuantizeLinear", value, np.float32(scale), middle(self.kind))

    def check(self, tare, *results, flags=()):
        """Holds it to ONNX Runtime, node by node in floats, and gives the operators that ran."""
        model = model_of(self.nodes, self.inputs, results, self.constants)
        outputs = tare.compute(model, self.inputs, *flags)
        assert_within_a_step(outputs, peer_outputs(model, self.inputs))
        ran = operators_run(tare, *tare.save(model, self.inputs), *flags)
        return [op.removeprefix("tare.") for op in ran if op != "tare.Reorder"]


def clipped_conv(g):
    x = g.input(2, 8, 9, 10)
    conv = g.add("Conv", x, g.weights(8, 8, 3, 3), g.bias(8), pads=[1, 1, 1, 1])
    return g.rounded(g.add("Clip", conv, np.float32(-0.5), np.float32(2)))


@pytest.mark.parametrize("kind", TYPES)
def test_products_take_in_their_pairs_and_activations(tare, kind):
    g = Graph(kind)
    line = g.add("Conv", g.input(1, 4, 30), g.weights(6, 4, 5), kernel_shape=[5], pads=[3, 1])
    gemm = g.add("Gemm", g.input(5, 12), g.weights(9, 12), g.bias(9), transB=1)
    turned = g.add("MatMul", g.input(2, 5, 12), g.add("Transpose", g.weights(9, 12)))
    trained = g.add("QuantizeLinear", floats(12, 9) / 8, np.float32(0.004), np.int8(0))
    trained = g.add("DequantizeLinear", trained, np.float32(0.004), np.int8(0))
    trained = g.add("MatMul", g.input(5, 12), trained)
    results = [g.rounded(y) for y in (line, g.add("Relu", gemm), turned, trained)]
    ran = g.check(tare, *results, clipped_conv(g))
    assert sorted(ran) == 2 * ["IntegerConv"] + 3 * ["IntegerMatMul"]


def test_a_float_result_takes_the_usual_epilogue(tare):
    g = Graph()
    x = g.input(1, 20, 6, 6)
    results = []
    for shape, groups in (((20, 20, 1, 1), 1), ((20, 1, 1, 1), 20)):
        conv = g.add("Conv", x, g.weights(*shape), floats(20), group=groups)
        results.append(g.add("Tanh", g.add("Relu", g.add("Add", conv, x))))
    product = g.add("Add", g.add("MatMul", g.input(40, 12), g.weights(12, 9, axis=1)), floats(9))
    ran = g.check(tare, *results, g.add("Gelu", g.add("Add", product, g.given(floats(40, 9)))))
    assert sorted(ran) == ["DequantizeLinear", "IntegerConv", "IntegerConv", "IntegerMatMul"]


@pytest.mark.parametrize("kind", TYPES)
def test_sums_and_moves_stay_in_integers(tare, kind):
    g = Graph(kind)
    x, other = g.input(2, 70, 5, 6), g.input(2, 70, 5, 6, scale=0.0167)
    results = [
        g.rounded(g.add("Relu", g.add("Add", x, other))),
        g.rounded(g.add("Add", x, g.input(70, 1, 1, scale=0.0113))),
        g.rounded(g.add("Relu", x)),
        g.rounded(g.add("Concat", x, other, axis=1), 0.021),
        g.rounded(g.add("MaxPool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1]), 0.021),
        g.rounded(g.add("Reshape", x, i64(2, -1)), 0.021),
    ]
    assert sorted(g.check(tare, *results)) == ["Concat", *4 * ["IntegerAdd"], "MaxPool"]


def scaled_sums(g, w_scale, op="MatMulInteger", shapes=((3, 12), (12, 9)), bias_sizes=None):
    x, scale, zero = g.add("DynamicQuantizeLinear", g.given(floats(*shapes[0])), outputs=3)
    sums = g.add(op, x, integers(np.int8, *shapes[1]) // 2, zero, np.int8(0))
    if bias_sizes is not None:
        bias = g.given(integers(np.int16, shapes[1][0]).astype(np.int32))
        sums = g.add("Add", sums, g.add("Reshape", bias, bias_sizes))
    return g.add("Mul", g.add("Cast", sums, to=1), g.add("Mul", scale, w_scale))


def test_dynamic_quantization_scales_inside_the_product(tare):
    g = Graph()
    conv = scaled_sums(g, scales(), "ConvInteger", ((1, 3, 6, 6), (4, 3, 3, 3)), i64(1, -1, 1, 1))
    ran = g.check(tare, conv, g.add("Add", floats(9), scaled_sums(g, scales(9))))
    assert sorted(ran) == [*2 * ["DynamicQuantizeLinear"], "IntegerConv", "IntegerMatMul"]


def by_rows(g):
    return g.add("DequantizeLinear", g.given(integers(np.uint8, 5, 12)), scales(5), axis=0)


def in_16_bits(g):
    return g.add("DequantizeLinear", g.given(integers(np.int16, 5, 12)), np.float32(1e-4))


def gemm(g, bias, **attributes):
    return g.add("Gemm", g.input(12, 12), g.weights(12, 9, axis=1), bias, **attributes)


NEAR_MISSES = {
    "scales along the depth": lambda g: g.add("MatMul", g.input(5, 9), g.weights(9, 9, axis=0)),
    "scales by input channel": lambda g: g.add(
        "Conv", g.input(1, 4, 5, 5), g.weights(4, 4, 1, 1, axis=1)
    ),
    "a scale for each row": lambda g: g.add("MatMul", by_rows(g), g.weights(12, 9, axis=1)),
    "sixteen bits": lambda g: g.add("MatMul", in_16_bits(g), g.weights(12, 9, axis=1)),
    "a negative scale": lambda g: g.add("Relu", g.input(5, 9, scale=-0.02)),
    "alpha": lambda g: gemm(g, floats(9), alpha=0.5),
    "beta": lambda g: gemm(g, floats(9), beta=0.5),
    "a transposed input": lambda g: gemm(g, floats(9), transA=1),
    "a bias for each row": lambda g: gemm(g, floats(12, 1)),
    "a float addend": lambda g: g.add("Add", g.input(5, 9), f32(0.1)),
    "a pool to another scale": lambda g: g.add("MaxPool", g.input(1, 2, 5), kernel_shape=[2]),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_near_misses_compute_in_floats(tare, name):
    g = Graph()
    ran = g.check(tare, g.rounded(NEAR_MISSES[name](g)))
    assert "QuantizeLinear" in ran
    assert not [op for op in ran if op.startswith("Integer")]


def test_a_scale_that_widens_the_sums_stays_outside(tare):
    g = Graph()
    assert "Cast" in g.check(tare, scaled_sums(g, scales(2, 1, 9)))


def test_integers_that_are_added_to_rows_are_no_bias(tare):
    g = Graph()
    by_row = scaled_sums(g, scales(), "ConvInteger", ((1, 3, 6, 6), (4, 3, 3, 3)), i64(1, -1, 1))
    assert "Cast" in g.check(tare, by_row)


def test_a_result_that_is_also_wanted_in_floats_is_computed_once(tare):
    g = Graph()
    real = g.add("MatMul", g.input(5, 12), g.weights(12, 9, axis=1))
    assert g.check(tare, real, g.rounded(real)) == ["IntegerMatMul", "QuantizeLinear"]


def test_cuda_folds_when_asked_and_then_has_the_bits_of_the_cpu(tare, on_cuda):
    g = Graph()
    result = clipped_conv(g)
    assert "IntegerConv" not in g.check(on_cuda, result)
    assert g.check(on_cuda, result, flags=("--engine", "integer")) == ["IntegerConv"]
    model = model_of(g.nodes, g.inputs, [result], g.constants)
    ours = on_cuda.compute(model, g.inputs, "--engine", "integer")
    assert_same(ours, tare.compute(model, g.inputs))


def deep_network(side):
    """Wide inside, with weights that are large beside a small picture's activations."""
    g = Graph()
    x = g.input(1, 3, side, side)
    for filters, channels in ((192, 3), (192, 192), (192, 192), (2, 192)):
        weights = g.weights(filters, channels, 3, 3)
        y = g.rounded(g.add("Conv", x, weights, g.bias(filters), pads=[1, 1, 1, 1]), 0.1)
        x = g.add("DequantizeLinear", y, np.float32(0.03), middle(g.kind))
    product = g.add("MatMul", g.input(2, 600), g.weights(600, 500, axis=1))
    return model_of(g.nodes, g.inputs, [y, product], g.constants), g.inputs


def test_weights_take_a_byte_each(each_device):
    model, inputs = deep_network(4)
    files = each_device.save(model, inputs)
    stored = sum(len(weight.raw_data) for weight in model.graph.initializer)
    plan = each_device.json("plan", *files)
    assert stored < plan["weights_bytes"] < 1.2 * stored
    # On CUDA, filters are floats only while their own node runs.
    launches = re.findall(
        r"launch .*?\((\w+), \w+\): \S+ (\[.*?\])", each_device.succeeds("plan", *files, "--steps")
    )
    unpacking = ("DequantizeLinear", "[192, 192, 3, 3]")
    readers = [after[0] for before, after in itertools.pairwise(launches) if before == unpacking]
    assert readers == (["Conv", "Conv"] if each_device.flags else [])


@pytest.mark.parametrize("side", [4, 64])
def test_the_least_budget_gives_the_same_bits(tare, arenas, side):
    model, inputs = deep_network(side)
    files = tare.save(model, inputs)
    plan, outputs = run_in_the_least(tare, files)
    assert plan["streamed_bytes"] > 0
    assert plan["banded_nodes"] or side == 4
    ran = operators_run(tare, *files, *fitting(plan["total_bytes"]))
    assert ran.count("tare.IntegerConv") > 4
    assert ran.count("tare.IntegerMatMul") > 1
    assert len(np.unique(outputs[0])) > 10
    assert_same(outputs, tare.outputs(*files), rtol=0, atol=0)


def test_a_cache_of_weights_tells_the_engines_apart(tare):
    files = tare.save(*deep_network(4))
    expected = tare.outputs(*files, "--engine", "plain")
    for flags in 2 * ENGINES[:2]:
        outputs = tare.outputs(*files, "--weights-cache", "cache", *flags)
        assert_same(outputs, expected, rtol=0, atol=0)
