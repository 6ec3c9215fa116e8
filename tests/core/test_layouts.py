"""On the CPU, a Transpose or a view that only undoes channels-last copies nothing."""

import numpy as np
import pytest

from support.budgets import filters, run_in_the_least, with_weights
from support.command import assert_same
from support.graphs import floats, i64, peer_outputs, port
from support.idioms import operators_run

WEIGHTS = {
    "w": filters(8, 8, 1, 1),
    "line": filters(8, 8, 3),
    "m": filters(8, 8),
    "ones": np.ones(4, np.float32),
    "zeros": np.zeros(4, np.float32),
    "each": floats(8, 1, 1),
    "flat": i64(0, 0, -1),
    "image": i64(0, 8, 30, -1),
    "halved": i64(0, 4, -1),
    "thirds": i64(0, 3, -1),
    "one": floats(3),
}


def case(body, *shape):
    read = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    model = with_weights(f"g () => () {{ {body} }}", **{k: WEIGHTS[k] for k in read & {*WEIGHTS}})
    inputs = {"x": floats(*shape)}
    model.graph.input.append(port("x", inputs["x"]))
    model.graph.output.add(name="y")
    return model, inputs


def around_convolutions(body, height=30, width=20):
    """`body` makes `b` from `a`. The ends are channels-last, so they need no copy."""
    first = "t = Transpose<perm=[0,3,1,2]>(x) a = Conv(t, w)"
    return case(
        f"{first} {body} c = Conv(b, w) y = Transpose<perm=[0,2,3,1]>(c)", 2, height, width, 8
    )


TOKENS = "f = Reshape(a, flat) k = Transpose<perm=[0,2,1]>(f) p = MatMul(k, m)"
BACK = "r = Transpose<perm=[0,2,1]>(p) b = Reshape(r, image)"
GROUPS = "g = Reshape(a, halved) n = InstanceNormalization(g, ones, zeros) s = Shape(a)"
FREE = {
    "tokens and back": (around_convolutions(f"{TOKENS} {BACK}"), ["Conv", "MatMul", "Conv"]),
    "a norm of groups": (
        around_convolutions(f"{GROUPS} r = Reshape(n, s) b = Mul(r, each)"),
        ["Conv", "tare.NormalizeGroups", "Conv"],
    ),
    "groups that cut a channel": (
        around_convolutions(
            "g = Reshape(a, thirds) n = InstanceNormalization(g, one, one) s = Shape(a) "
            "b = Reshape(n, s)"
        ),
        ["Conv", "tare.NormalizeGroups", "Conv"],
    ),
    "lines": (
        case(
            "t = Transpose<perm=[0,2,1]>(x) a = Conv(t, line) b = Tanh(a) c = Conv(b, line) "
            "p = MaxPool<kernel_shape=[2]>(c) y = Transpose<perm=[0,2,1]>(p)",
            *(2, 600, 8),
        ),
        ["Conv", "Conv", "MaxPool"],
    ),
}
NEAR_MISSES = {
    "a view that changes the channels": around_convolutions(
        "f = Reshape(a, halved) h = Tanh(f) b = Reshape(h, image)"
    ),
    "another order of axes": around_convolutions("b = Transpose<perm=[0,1,3,2]>(a)"),
    "rows as channels": around_convolutions("b = Transpose<perm=[0,3,1,2]>(a)", 8, 8),
    "a norm whose groups are read too": around_convolutions(
        f"{GROUPS} d = Add(n, n) b = Reshape(d, s)"
    ),
    "a norm that is reshaped by a 0": around_convolutions(
        f"{GROUPS} r = Reshape(n, flat) b = Reshape(r, s)"
    ),
}


@pytest.mark.parametrize("name", FREE)
def test_only_the_nodes_that_compute_are_launched(tare, name):
    (model, inputs), launched = FREE[name]
    files = tare.save(model, inputs)
    assert operators_run(tare, *files) == launched
    assert_same(tare.outputs(*files), peer_outputs(model, inputs), atol=1e-5)


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_is_copied(tare, name):
    model, inputs = NEAR_MISSES[name]
    files = tare.save(model, inputs)
    launched = set(operators_run(tare, *files))
    assert launched & {"Transpose", "Reshape", "tare.Reorder"}
    assert "tare.NormalizeGroups" not in launched
    assert_same(tare.outputs(*files), peer_outputs(model, inputs), atol=1e-5)


@pytest.mark.usefixtures("arenas")
def test_bands_go_through_transposes_that_copy_nothing(tare):
    model, inputs = around_convolutions(f"{TOKENS} {BACK}", 30, 900)
    plan, outputs = run_in_the_least(tare, tare.save(model, inputs))
    assert "p" in plan["banded_nodes"]
    assert_same(outputs, peer_outputs(model, inputs), atol=1e-5)
