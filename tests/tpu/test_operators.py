"""Each operator's StableHLO form, against ONNX Runtime and ONNX's node tests."""

import math
import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from ops import test_against_peer
from support.command import ROOT, assert_same
from support.graphs import f32, floats, i64, parse, peer_outputs, single_node
from support.node_tests import CASES, read_list
from support.sweeps import Batch, combinations

SWEEPS = {name: test for name, test in vars(test_against_peer).items() if hasattr(test, "batch")}


def documented_operators():
    page = (ROOT / "docs" / "tpu.md").read_text()
    table = page[page.index("| Types | Operators |") :].split("\n\n")[0]
    return {op for row in table.splitlines()[2:] for op in re.findall(r"\w+", row.split("|")[2])}


def has_a_form(node):
    gives_indices = node.op_type == "MaxPool" and len(node.output) > 1
    return node.op_type in documented_operators() | {"LpPool"} and not gives_indices


def run_batch(on_tpu, batch):
    """All that has a form must run on the plug-in, and nothing else."""
    for (opset, flags), model in batch.models.items():
        nodes = [node for node in model.graph.node if node.op_type not in ("Squeeze", "Unsqueeze")]
        if flags or not any(has_a_form(node) and node.name for node in nodes):
            continue
        outputs, fallbacks = on_tpu.computed(model, batch.inputs[opset, flags])
        expected = {node.name for node in nodes if not has_a_form(node)}
        assert set(fallbacks) == expected
        assert on_tpu.logged("run")
        for ours, (name, theirs, atol) in zip(outputs, batch.answers[opset, flags], strict=True):
            try:
                assert_same([ours], [theirs], atol=atol)
            except AssertionError as error:
                pytest.fail(f"{name}: {error}", pytrace=False)


@pytest.mark.parametrize(
    "name", sorted(SWEEPS.keys() - {"test_roi_align", "test_non_max_suppression"})
)
def test_the_sweeps_of_attributes(on_tpu, name):
    run_batch(on_tpu, SWEEPS[name].batch(in_both_layouts=False))


def test_max_pool_without_indices(on_tpu):
    batch = Batch(in_both_layouts=False)
    choices = {"padding": test_against_peer.PADDINGS, "strides": [[1, 1], [2, 3]], "ceil": [0, 1]}
    for case in combinations(choices):
        options = {"kernel_shape": [3, 4], **test_against_peer.window(case)}
        options["ceil_mode"] = case["ceil"] if "auto_pad" not in options else 0
        batch.label = str(case)
        batch.check("MaxPool", floats(2, 3, 10, 9), **options)
    run_batch(on_tpu, batch)


def verify_node_tests(on_tpu, cases):
    """Gives the names of those that had no node on the CPU."""
    results = on_tpu.json("verify", *cases)["cases"]
    assert len(results) == len(cases)
    return {Path(r["name"]).parent.name for r in results if "ran on the CPU" not in r["message"]}


def passing_cases():
    return [case for case in CASES if case.name not in read_list()]


def test_node_tests_of_each_documented_operator_run_on_the_plugin(on_tpu):
    documented, by_case = documented_operators(), {}
    for case in (case for case in passing_cases() if "expanded" not in case.name):
        graph = onnx.load(case / "model.onnx").graph
        if len(graph.node) == 1 and graph.node[0].op_type in documented:
            by_case[case] = graph
    on_the_plugin = verify_node_tests(on_tpu, list(by_case))
    ran = {graph.node[0].op_type for case, graph in by_case.items() if case.name in on_the_plugin}
    assert ran == documented
    assert len(on_tpu.logged("run")) > 0.95 * len(on_the_plugin)  # Some results are empty.

    def is_plain(graph):
        types = {port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)}
        return types == {onnx.TensorProto.FLOAT} and has_a_form(graph.node[0])

    assert {case.name for case, graph in by_case.items() if is_plain(graph)} <= on_the_plugin


@pytest.mark.slow
def test_every_node_test_that_passes_on_the_cpu_passes(on_tpu):
    assert len(verify_node_tests(on_tpu, passing_cases())) > len(CASES) / 2


def test_nan_is_passed_on(on_tpu):
    x = f32([[[1, np.nan], [-2, 0]], [[3, 4], [-np.inf, 5]]])
    model = parse("""g (float[1, 2, 2, 2] x) => (a, b, c, d, e, f, g, h, i, j)
        <float zero = {0}, float six = {6}, int64[1] last = {3}> {
        a = Relu(x)
        b = Max(zero, x)
        c = Min(x, zero)
        d = Clip(x, zero, six)
        e = ReduceMax <keepdims = 0> (x, last)
        f = ReduceMin <keepdims = 0> (x, last)
        g = MaxPool <kernel_shape = [1, 2]> (x)
        h = GlobalMaxPool(x)
        i = ArgMin <axis = 3, keepdims = 0> (x)
        j = Softmax(x)
    }""")
    powers = np.exp(x - x.max(3, keepdims=True))
    expected = [np.maximum(x, 0), np.maximum(x, 0), np.minimum(x, 0), x.clip(0, 6), x.max(3)]
    expected += [x.min(3), x.max(3, keepdims=True), x.max((2, 3), keepdims=True), x.argmin(3)]
    outputs, fallbacks = on_tpu.computed(model, {"x": x})
    assert_same(outputs, [*expected, powers / powers.sum(3, keepdims=True)])
    assert fallbacks == []


def test_functions_hold_over_their_whole_range(on_tpu):
    sizes = np.geomspace(1e-20, 80, 2000, dtype=np.float32)
    x = np.concatenate([sizes, -sizes, f32(0, np.inf, -np.inf, np.nan)])
    model = parse("g (float[n] x) => (a, b, c) { a = Erf(x) b = Tanh(x) c = Atan(x) }")
    outputs, _ = on_tpu.computed(model, {"x": x})
    wide = x.astype(np.float64)
    expected = [np.vectorize(math.erf)(wide), np.tanh(wide), np.arctan(wide)]
    assert_same(outputs, [array.astype(np.float32) for array in expected], rtol=2e-6, atol=0)


def test_division_by_a_constant_is_exact(on_tpu):
    x = np.arange(1, 200, dtype=np.float32) * 49
    (quotients,), _ = on_tpu.computed(*single_node("Div", x, np.float32(49)))
    np.testing.assert_array_equal(quotients, x / np.float32(49))


def test_a_cast_to_16_bits_and_back_rounds(on_tpu):
    model = parse("""g (float[n] x) => (a, b) {
        half = Cast <to = 10> (x)
        a = Cast <to = 1> (half)
        brain = Cast <to = 16> (x)
        b = Cast <to = 1> (brain)
    }""")
    inputs = {"x": floats(100)}
    assert_same(on_tpu.computed(model, inputs)[0], peer_outputs(model, inputs), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("op", "bad", "message"),
    [
        ("Gather", i64(0, 3), "an index is out of range for an axis of size 3"),
        ("Gather", i64(-4), "an index is out of range"),
        ("Gather", i64(2**32), "an index is out of range"),
        ("GatherElements", i64([0, 3]), "an index is out of range"),
        ("GatherND", i64([0, 2]), "an index is out of range for an axis of size 2"),
        ("Div", i64(1, 0), "an integer is divided by zero"),
        ("Mod", i64(0, 1), "an integer is divided by zero"),
    ],
)
def test_bad_data_is_an_error_at_its_own_node(on_tpu, op, bad, message):
    model, inputs = single_node(op, i64([1, 2], [3, 4], [5, 6]), bad, computed=2)
    model.graph.node[0].output[0] = "middle"
    model.graph.node.append(onnx.helper.make_node("Neg", ["middle"], ["y0"], name="last"))
    error = on_tpu.fails("run", *on_tpu.save(model, inputs))
    assert f"error: node 'under_test' ({op}): {message}" in error
    assert on_tpu.logged("run") == [0]


def test_empty_tensors(on_tpu):
    model = parse("""g (float[0, 3] e, float[2, 3] x) => (a, b, c, d) <int64[1] first = {0}> {
        a = Concat <axis = 0> (e, x)
        b = ReduceSum(e, first)
        c = Gemm <transA = 1> (e, e)
        d = Relu(e)
    }""")
    x, e = floats(2, 3), floats(0, 3)
    expected = [x, np.zeros((1, 3), "f"), np.zeros((3, 3), "f"), e]
    assert_same(on_tpu.computed(model, {"e": e, "x": x})[0], expected)


def test_negative_constants_keep_their_sign_where_the_compiler_folds_them(on_tpu):
    model = parse("""g (float[3] x, int64[3] n) => (a, b, c, d, e)
        <int64 minus = {-2}, int64 plus = {1}, int64[2] ends = {-1, 0}> {
        a = Pow(x, minus)
        b = Max(minus, plus, n)
        c = Min(minus, plus, n)
        d = Mod(n, minus)
        e = Gather(x, ends)
    }""")
    inputs = {"x": f32(1, 2, 4), "n": i64(-5, 0, 3)}
    expected = [f32(1, 1 / 4, 1 / 16), i64(1, 1, 3), i64(-5, -2, -2), i64(-1, 0, -1), f32(4, 1)]
    assert_same(on_tpu.computed(model, inputs)[0], expected)
