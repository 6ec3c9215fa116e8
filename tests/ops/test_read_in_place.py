"""On the CPU, a product reads through the Transpose or the Concat before it."""

import numpy as np
import pytest

from support.budgets import filters, run_in_the_least, with_weights
from support.command import assert_same
from support.graphs import floats, i64, peer_outputs, port
from support.idioms import operators_run, side_by_side

WEIGHTS = {
    "w": filters(70, 9, 1, 1),
    "wide": filters(4, 9, 3, 3),
    "bias": floats(70),
    "one": np.int64(1),
    "list": i64(1),
}


def case(body, outputs="y", **shapes):
    weights = {name: array for name, array in WEIGHTS.items() if f" {name}" in body}
    model = with_weights(f"g () => () {{ {body} }}", **weights)
    inputs = {name: floats(*shape, seed=ord(name)) for name, shape in shapes.items()}
    model.graph.input.extend(port(name, array) for name, array in inputs.items())
    for name in outputs.split():
        model.graph.output.add(name=name)
    return model, inputs


def product(a_perm, b_perm, **shapes):
    first = f"p = Transpose<perm={a_perm}>(a)" if a_perm else "p = Identity(a)"
    second = f"q = Transpose<perm={b_perm}>(b)" if b_perm else "q = Identity(b)"
    return case(f"{first} {second} y = MatMul(p, q)", **shapes)


def products():
    return [
        product([0, 2, 1, 3], [0, 2, 3, 1], a=(2, 7, 3, 5), b=(2, 70, 3, 5)),
        product([0, 2, 1], None, a=(1, 30, 200), b=(30, 33)),
        product([2, 0, 1], [2, 1, 0], a=(4, 5, 3), b=(6, 5, 1)),
        product([1, 0, 2], None, a=(4, 3, 5), b=(5,)),
        product(None, [0, 2, 1], a=(5,), b=(3, 4, 5)),
        product(None, [0, 2, 1], a=(2, 3, 0), b=(2, 4, 0)),
    ]


def check(tare, cases, launched):
    model, inputs = side_by_side(cases)
    files = tare.save(model, inputs)
    assert [op for op in operators_run(tare, *files) if op != "tare.Reorder"] == launched
    assert_same(tare.outputs(*files), peer_outputs(model, inputs), atol=2e-5)


def test_a_product_takes_in_its_transposes(tare):
    check(tare, products(), ["tare.StridedMatMul"] * len(products()))


def test_a_pick_goes_before_its_transpose_and_so_lets_that_go(tare):
    body = "t = Transpose<perm=[2,0,3,1]>(a) p = Gather<axis=0>(t, one) y = MatMul(p, b)"
    check(tare, [case(body, a=(2, 5, 3, 4), b=(5, 6))], ["Gather", "tare.StridedMatMul"])


PARTS = {"a": (2, 4, 13, 11), "b": (2, 0, 13, 11), "c": (2, 5, 13, 11)}


def test_a_pointwise_convolution_takes_in_its_concat(tare):
    body = "j = Concat<axis=1>(a, b, c, b) p = Conv(j, w, bias) g = Gelu(p) y = Tanh(g)"
    check(tare, [case(body, **PARTS)], ["tare.ConvOfParts"])


def test_parts_that_do_not_fit_are_an_error(tare):
    model, inputs = case("j = Concat<axis=1>(a, c) y = Conv(j, w)", a=(1, 4, 2, 3), c=(1, 5, 3, 2))
    assert "[1, 5, 3, 2]" in tare.fails("run", *tare.save(model, inputs))


@pytest.mark.parametrize(
    ("near_miss", "launched"),
    [
        (case("j = Concat<axis=1>(a, b, c) y = Conv(j, wide)", **PARTS), ["Concat", "Conv"]),
        (case("j = Concat<axis=1>(a, b, c) y = Conv(j, w)", "y j", **PARTS), ["Concat", "Conv"]),
        (case("j = Concat<axis=2>(a, a) y = Conv(j, w)", a=(1, 9, 3, 3)), ["Concat", "Conv"]),
        (
            case("j = Concat<axis=1>(a, b, c) y = Conv<strides=[2,1]>(j, w)", **PARTS),
            ["Concat", "Conv"],
        ),
        (
            case("t = Transpose<perm=[0,2,1]>(a) y = MatMul(a, t)", "y t", a=(2, 3, 4)),
            ["Transpose", "MatMul"],
        ),
        (
            case("t = Transpose<perm=[2,0,1]>(a) y = Gather(t, list)", a=(2, 3, 4)),
            ["Transpose", "Gather"],
        ),
    ],
)
def test_near_misses_stay_as_they_are(tare, near_miss, launched):
    check(tare, [near_miss], launched)


@pytest.mark.usefixtures("arenas")
def test_both_run_in_bands(tare):
    body = """j = Concat<axis=1>(a, c) p = Conv(j, w) t = Transpose<perm=[0,2,3,1]>(p)
        m = MatMul(t, b) y = ReduceMax(m, list)"""
    model, inputs = case(body, a=(1, 4, 90, 80), c=(1, 5, 90, 80), b=(70, 2))
    plan, outputs = run_in_the_least(tare, tare.save(model, inputs))
    assert {"p", "m"} <= set(plan["banded_nodes"])
    assert_same(outputs, peer_outputs(model, inputs), atol=2e-5)
