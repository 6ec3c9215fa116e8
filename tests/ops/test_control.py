"""If and Loop, and the values that cross into and out of their bodies."""

import numpy as np
import pytest

from support.command import assert_same
from support.graphs import f32, floats, parse, peer_outputs

DOUBLING = parse("""g (int64 trips, bool go, float[2] x) => (float[2] y, float[?,2] all) {
    y, all = Loop(trips, go, x) <body = b (int64 i, bool c, float[2] v)
                                    => (bool k, float[2] w, float[2] s) {
        w = Add(v, v)
        s = Identity(w)
        total = ReduceSum<keepdims=0>(w)
        bound = Constant<value = float {20}>()
        k = Less(total, bound) }> }""")


@pytest.mark.parametrize(
    ("trips", "go", "made"), [(0, True, 0), (5, False, 0), (2, True, 2), (2**62, True, 3)]
)
def test_a_loop_stops_at_its_count_or_its_condition(each_device, trips, go, made):
    inputs = {"trips": np.int64(trips), "go": np.bool_(go), "x": f32(1, 2)}
    scanned = f32(1, 2) * f32(2, 4, 8)[:made, None]
    assert_same(each_device.compute(DOUBLING, inputs), [f32(1, 2) * 2**made, scanned])


def test_a_loop_without_a_condition_ignores_its_bodys(each_device):
    model = parse("""g (int64 trips, float x) => (float y) {
        y = Loop(trips, "", x) <body = b (int64 i, bool c, float v) => (bool k, float w) {
            w = Add(v, x)
            k = Constant<value = bool {0}>() }> }""")
    assert_same(
        each_device.compute(model, {"trips": np.int64(3), "x": np.float32(2)}), [np.float32(8)]
    )


@pytest.mark.parametrize("flags", [(), ("--no-optimize",)])
@pytest.mark.parametrize("trips", [0, 1, 5])
def test_nested_bodies_read_outer_values_and_leave_them_intact(each_device, trips, flags):
    model = parse("""g (int64 trips, float[?,3] x)
        => (float[?,3] rows, float[?,3] last, float[?,3] after)
        <bool yes = {1}, int64 two = {2}, int64 zero = {0}> {
        outer = Relu(x)
        rows, last = Loop(trips, yes, x, outer)
            <body = b (int64 i, bool c, float[?,3] r, float[?,3] l)
                   => (bool k, float[?,3] r2, float[?,3] l2) {
            k = Identity(c)
            rest = Mod(i, two)
            even = Equal(rest, zero)
            part = If(even) <then_branch = t () => (float[?,3] p) { p = Neg(outer) },
                             else_branch = e () => (float[?,3] q) { q = Concat<axis=0>(l, outer) }>
            r2 = Concat<axis=0>(r, part)
            l2 = Sigmoid(l) }>
        after = Abs(outer) }""")
    inputs = {"trips": np.array(trips), "x": floats(2, 3)}
    assert_same(each_device.compute(model, inputs, *flags), peer_outputs(model, inputs))


def test_an_error_matters_only_in_the_branch_that_is_taken(tare):
    model = parse("""g (bool go) => (float y)
        <float[2] table = {1, 2}, int64 good = {1}, int64 bad = {7}> {
        [choice] y = If(go) <then_branch = t () => (float p) { [lookup] p = Gather(table, bad) },
                             else_branch = e () => (float q) { q = Gather(table, good) }> }""")
    assert_same(tare.compute(model, {"go": np.bool_(False)}), [np.float32(2)])
    error = tare.fails("run", *tare.save(model, {"go": np.bool_(True)}))
    assert "node 'choice' (If): node 'lookup' (Gather): index 7" in error


CARRIES_ITS_WEIGHTS = """g (int64 trips, float[1, 3] x, float[3] p, float[3] q)
    => (float[1, 3] y, float[3, 3] same, float[3] p2, float[3] q2, float[?, 1, 3] all)
    <float[3, 3] w = {1, 0, 2, 0, -1, 1, 0.5, 1, 0}, int64 two = {2}> {
    same, y, p2, q2, all = Loop(trips, "", w, x, p, q)
        <body = outer (int64 i, bool c, float[3, 3] w1, float[1, 3] x1, float[3] p1, float[3] q1)
            => (bool k, float[3, 3] w3, float[1, 3] x3, float[3] p3, float[3] q3, float[1, 3] s) {
        k = Identity(c)
        p3 = Identity(q1)
        q3 = Identity(p1)
        x2, w3 = Loop(two, "", x1, w1)
            <body = inner (int64 j, bool d, float[1, 3] a, float[3, 3] b)
                => (bool l, float[1, 3] a2, float[3, 3] b2) {
            l = Identity(d)
            a2 = MatMul(a, b)
            b2 = Identity(b) }>
        x3 = Add(x2, p1)
        s = Identity(x3) }> }"""


@pytest.mark.parametrize("trips", [0, 3])
def test_values_that_a_loop_hands_on_unchanged_or_swaps_keep_their_meaning(each_device, trips):
    model = parse(CARRIES_ITS_WEIGHTS)
    inputs = {"trips": np.array(trips), "x": floats(1, 3), "p": f32(1, 2, 3), "q": f32(4, 5, 6)}
    assert_same(each_device.compute(model, inputs), peer_outputs(model, inputs))


def test_a_weight_that_loops_carry_is_packed_once(tare):
    inputs = {"trips": np.array(3), "x": floats(1, 3), "p": floats(3), "q": floats(3)}
    steps = tare.succeeds("plan", *tare.save(parse(CARRIES_ITS_WEIGHTS), inputs), "--steps")
    products = [line for line in steps.splitlines() if "(MatMul, packed)" in line]
    assert products
    assert all("weight:w " in line and "scratch" not in line for line in products)
