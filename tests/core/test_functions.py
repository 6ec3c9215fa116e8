"""The functions that a model defines for itself."""

import numpy as np
import onnx
import pytest

from support.command import assert_same
from support.files import run_within_100_mib
from support.graphs import f32, floats

HEAD = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>'
LOCAL = '<domain: "local", opset_import: ["" : 18, "local" : 1]>'


def parse(body, *functions, outputs="float[N] y"):
    definitions = "".join(f"{LOCAL} {function}\n" for function in functions)
    return onnx.parser.parse_model(
        f"{HEAD} g (float[N] x) => ({outputs}) {{ {body} }} {definitions}"
    )


def test_calls_nest_and_pass_attributes_on(each_device):
    model = parse(
        "t = local.Twice <slope = 0.5> (x)  u = local.Twice (t)  y = local.Leak (u)",
        "Twice <slope: float = 0.25> (x) => (y) {"
        "t = local.Leak <alpha: float = @slope> (x)  y = local.Leak <alpha: float = @slope> (t) }",
        "Leak <alpha> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }",
    )
    expected = f32(-6400 * 0.5**2 * 0.25**2 * 0.01, 3)
    assert_same(each_device.compute(model, {"x": f32(-6400, 3)}), [expected])


def test_a_function_holds_branches_constants_and_optional_values(each_device):
    model = parse(
        "y, z = local.F <shift = float[1] {7}> (x)",
        """F <shift> (x, bound) => (y, z, unused) {
            s = Constant <value: tensor = @shift> ()
            go = Constant <value = bool {1}> ()
            y = If (go) <then_branch = a () => (float[N] r) { r = Add(x, s) },
                         else_branch = b () => (float[N] r) { r = Neg(x) }>
            z = Clip(y, bound)
            unused = Neg(z) }""",
        outputs="float[N] y, float[N] z",
    )
    assert_same(each_device.compute(model, {"x": f32(1, 2)}), [f32(8, 9), f32(8, 9)])


def test_calls_and_the_nodes_of_a_function_may_come_in_any_order(tare):
    model = parse("y = local.F (t)  t = Neg(x)", "F (x) => (y) { y = Add(t, x)  t = Mul(x, x) }")
    assert_same(tare.compute(model, {"x": f32(3)}), [f32(6)])


def test_overloads_are_told_apart(tare):
    model = parse(
        "t = local.F (x)  y = local.F (t)",
        "F (x) => (y) { y = Neg(x) }",
        "F (x) => (y) { y = Exp(x) }",
    )
    model.functions[1].overload = model.graph.node[1].overload = "other"
    inputs = {"x": floats(4)}
    assert_same(tare.compute(model, inputs), [np.exp(-inputs["x"])])


def doubling(levels):
    calls = (
        f"F{n} (x) => (y) {{ t = local.F{n + 1} (x)  y = local.F{n + 1} (t) }}"
        for n in range(levels)
    )
    return [*calls, f"F{levels} (x) => (y) {{ y = Neg(x) }}"]


@pytest.mark.parametrize(
    ("message", "functions"),
    [
        (
            "calls itself",
            ["F0 (x) => (y) { y = local.G (x) }", "G (x) => (y) { y = local.F0 (x) }"],
        ),
        ("at most 1000000 nodes", doubling(80)),
        ("at most 100 deep", doubling(200)),
        ("defined twice", doubling(0) * 2),
        ("the value 'outer'", ["F0 (x) => (y) { y = Add(x, outer) }"]),
        ("the value 'y'", ["F0 (x) => (y) { z = Neg(x) }"]),
        ("has 0 inputs", ["F0 () => (y) { y = Constant <value_int = 1> () }"]),
        ("node 'y/t' (Gather)", ["F0 (x) => (y) { t = Gather(x, x)  y = Neg(t) }"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_function_is_refused(tare, message, functions):
    model = parse("outer = Neg(x)  y = local.F0 (x)", *functions)
    assert message in tare.fails("run", *tare.save(model, {"x": f32(1)}))


LONG_LIST = str([1] * 10_000)


@pytest.mark.parametrize(
    ("call", "leaf"),
    [
        ("y = local.F0 (x)", f"y = Transpose <perm = {LONG_LIST}> (x)"),
        ("y = local.F0 (x)", f"y = Sum({', '.join('x' * 10_000)})"),
        (f"y = local.F0 <p = {LONG_LIST}> (x)", "y = Transpose <perm: ints = @p> (x)"),
        (f"{'n' * 10_000} = local.F0 (x)  y = Neg(x)", "y = Neg(x)"),
    ],
    ids=["attribute", "inputs", "argument", "name"],
)
def test_a_small_file_cannot_be_inlined_into_gigabytes(tare, call, leaf):
    levels = 17
    functions = [
        text.replace(" (x) => ", " <p> (x) => ").replace(f".F{n + 1}", f".F{n + 1} <p: ints = @p>")
        for n, text in enumerate(doubling(levels)[:-1])
    ]
    model = parse(call, *functions, f"F{levels} <p> (x) => (y) {{ {leaf} }}")
    assert "may copy at most 1 GiB" in run_within_100_mib(tare, "run", *tare.save(model))
