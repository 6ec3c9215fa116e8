"""Sequences and optionals, against ONNX Runtime, with and without the pass that resolves them."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from support.command import assert_same
from support.graphs import f32, floats, i64, iota, parse, peer_outputs
from support.sequences import as_arrays, as_inputs

MODES = [(), ("--no-optimize",)]


def check(tare, text, modes=MODES, **inputs):
    model = parse(text)
    expected = as_arrays(peer_outputs(model, inputs))
    for flags in modes:
        report = tare.json("run", *tare.save(model, as_inputs(inputs)), "-o", "out", *flags)
        assert report["cpu_fallbacks"] == []
        assert_same(tare.written(report), expected)


def plan_of(tare, text, *flags, **inputs):
    arguments = tare.save(parse(text), inputs)
    return tare.json("plan", *arguments, *flags), tare.succeeds(
        "plan", *arguments, "--steps", *flags
    )


EDITS = """
g (float[?, ?] a, float[?] b, float c, int64 at, int32 gone) => (seq(float) s, float[] y, int64 n) {
  two = SequenceConstruct(a, b)
  three = SequenceInsert(two, c, at)
  other = SequenceInsert(two, a)
  four = SequenceInsert(three, b)
  s = SequenceErase(four, gone)
  same = Identity(other)
  shorter = SequenceErase(same)
  y = SequenceAt(other, at)
  n = SequenceLength(shorter)
}"""


@pytest.mark.parametrize(("at", "gone"), [(0, 0), (1, -1), (2, 2), (-2, -4)])
def test_edits_leave_the_older_sequences_as_they_were(each_device, at, gone):
    arrays = {"a": floats(40, 50), "b": floats(0), "c": np.array(7, np.float32)}
    check(each_device, EDITS, **arrays, at=np.array(at), gone=np.array(gone, np.int32))


STATIC = """
g (float[2, 3] a, float[2, 3] b) => (float[] y, float[] z, float[] w, int64 n)
<int64 zero = {0}, int64 last = {-1}, int64[2] sizes = {1, 2}> {
  none = SequenceEmpty()
  one = SequenceInsert(none, a)
  two = SequenceInsert(one, b, zero)
  same = Identity(two)
  three = SequenceInsert(same, a, last)
  less = SequenceErase(three, last)
  y = ConcatFromSequence <axis = -1, new_axis = 1> (less)
  z = ConcatFromSequence <axis = 1> (three)
  parts = SplitToSequence <axis = 1> (b, sizes)
  w = SequenceAt(parts, last)
  n = SequenceLength(three)
}"""

UNBIND = """
g (float[N, 3, 4] x) => (float[] y, float[] z, float[] w, int64 n)
<int64 one = {1}, int64 two = {2}, int64 last = {-1}> {
  columns = SplitToSequence <axis = 2, keepdims = 0> (x, one)
  w = SequenceAt(columns, two)
  rows = SplitToSequence <keepdims = 0> (x)
  y = SequenceAt(rows, last)
  n = SequenceLength(rows)
  pairs = SplitToSequence <axis = -2> (x, two)
  z = SequenceAt(pairs, last)
}"""


@pytest.mark.parametrize(
    ("text", "inputs"),
    [(STATIC, {"a": floats(2, 3), "b": iota(2, 3)}), (UNBIND, {"x": iota(5, 3, 4)})],
    ids=["lists", "splits"],
)
def test_a_sequence_that_the_graph_spells_out_is_never_made(each_device, text, inputs):
    check(each_device, text, **inputs)
    plan, steps = plan_of(each_device, text, **inputs)
    assert plan["exact"]
    assert "call " not in steps
    plan, steps = plan_of(each_device, text, "--no-optimize", **inputs)
    assert not plan["exact"]
    assert "call " in steps


@pytest.mark.parametrize("kind", ["float", "int64", "bool", "float16"])
def test_splits_and_joins_on_each_axis(each_device, kind):
    nodes, outputs = [], []
    for axis in (0, 1, -1):
        for split, keep, stack in [("", 0, 1), ("", 1, 0), ("step", 0, 0), ("sizes", 1, 0)]:
            name = f"y{len(outputs)}"
            given = f"x, {split}" if split else "x"
            nodes.append(f"""
              {name}s = SplitToSequence <axis = {axis}, keepdims = {keep}> ({given})
              {name}t = SequenceErase({name}s, at)
              {name} = ConcatFromSequence <axis = {axis}, new_axis = {stack}> ({name}t)""")
            outputs.append(f"{kind}[] {name}")
    ports = f"{kind}[?, ?, ?] x, int64 step, int64[?] sizes, int64 at"
    text = f"g ({ports}) => ({', '.join(outputs)}) {{ {''.join(nodes)} }}"
    x = (floats(11, 11, 11) * 2).astype("float32" if kind == "float" else kind)
    inputs = {"x": x, "step": np.array(4), "sizes": i64(2, 5, 0, 4), "at": np.array(1)}
    expected = []
    for axis in (0, 1, -1):
        for gone in ([1], [1], range(4, 8), range(2, 7)):
            expected.append(np.delete(x, gone, axis))
    assert_same(each_device.compute(parse(text), inputs), expected)


# Each trip reads the sequence that it may append to, as a scripted Python loop does.
GATHERING = """
g (float[?] x, int64 trips) => (float[] y, int64 n) <int64 last = {-1}, int64 three = {3}> {
  first = SequenceConstruct(x)
  all = Loop(trips, "", first) <body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t) {
    d = Identity(c)
    rest = Mod(i, three)
    keeps = Cast <to = 9> (rest)
    t = If(keeps) <
      then_branch = yes () => (seq(float) longer) {
        latest = SequenceAt(s, last)
        next = Add(latest, x)
        longer = SequenceInsert(s, next)
      },
      else_branch = no () => (seq(float) same) { same = Identity(s) }>
  }>
  y = ConcatFromSequence <axis = 0, new_axis = 1> (all)
  n = SequenceLength(all)
}"""


@pytest.mark.parametrize("trips", [0, 8])
def test_a_loop_carries_a_sequence_through_a_branch(each_device, trips):
    check(each_device, GATHERING, x=floats(2000), trips=np.array(trips))


def test_sequences_keep_float32_under_a_lower_precision(each_device):
    check(each_device, GATHERING, [("--precision", "float16")], x=iota(9), trips=np.array(5))


def test_appending_takes_constant_time(tare):
    """Were the list copied on each trip, this would move 20 billion tensors."""
    inputs = {"x": f32(1), "trips": np.array(300_000)}
    y, n = tare.compute(parse(GATHERING), inputs, "--timeout", "300")
    assert_same([y, n], [iota(200_001, 1) + 1, np.array(200_001)])


def test_the_tensors_of_a_sequence_count_against_the_budget(each_device):
    arguments = each_device.save(parse(GATHERING), {"x": floats(1 << 16), "trips": np.array(60)})
    # The sequence and what is joined from it, of 41 tensors each.
    peak = each_device.json("run", *arguments)["memory"]["peak_bytes"]
    assert 82 << 18 <= peak <= 86 << 18
    assert "do not fit" in each_device.fails("run", *arguments, "--memory-limit", "8MiB", status=3)


MAPPING = """
g (seq(float) a, seq(float) b, float[?] c) => (seq(float) y, seq(int64) z) {
  y, z = SequenceMap(a, c, b) <
  body = f (float[] p, float[] q, float[] r) => (float[] u, int64[] v) {
    product = Mul(p, q)
    u = Add(product, r)
    v = Shape(u)
  }>
}"""


def test_a_map_takes_sequences_and_tensors_of_any_shapes(each_device):
    a = [floats(3), floats(700, 3), floats(0, 3), floats(2, 1, 1)]
    check(each_device, MAPPING, a=a, b=[x + 1 for x in a], c=floats(3))


FALLBACK = """
g (float[2] x, optional(float[2]) bias) => (float[2] y, optional(float[2]) echo) {
  given = OptionalHasElement(bias)
  echo = Identity(bias)
  y = If(given) <
    then_branch = yes () => (float[2] sum) { b = OptionalGetElement(bias)  sum = Add(x, b) },
    else_branch = no () => (float[2] minus) { minus = Neg(x) }>
}"""


@pytest.mark.parametrize("bias", [None, f32(10, 20)], ids=["absent", "given"])
def test_an_optional_input_may_be_left_out_and_the_plan_stays_exact(each_device, bias):
    inputs = {"x": f32(1, 2), "bias": bias}
    check(each_device, FALLBACK, **inputs)
    assert plan_of(each_device, FALLBACK, **as_inputs(inputs))[0]["exact"]


def test_an_optional_that_is_empty_is_not_one_that_holds_an_empty_thing(each_device):
    model = parse("""g (float[?] x) => (bool a, bool b, bool c, bool d) {
      empty = SequenceEmpty()
      p = Optional(x)  q = Optional(empty)  r = Optional()  s = Optional()
      a = OptionalHasElement(p)  b = OptionalHasElement(q)
      c = OptionalHasElement(r)  d = OptionalHasElement(s)
    }""")
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    model.graph.node[3].attribute.append(helper.make_attribute("type", tensor))
    sequence = helper.make_sequence_type_proto(tensor)
    model.graph.node[4].attribute.append(helper.make_attribute("type", sequence))
    for flags in MODES:
        assert each_device.compute(model, {"x": f32()}, *flags) == [True, True, False, False]


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = SequenceAt(s, two)", "position 2 is out of range for a sequence of length 2"),
        ("y = SequenceAt(s, far)", "position -9 is out of range"),
        ("t = SequenceInsert(s, x, far)  y = SequenceAt(t, two)", "position -9 is out of range"),
        ("t = SequenceErase(s, two)  y = SequenceAt(t, two)", "position 2 is out of range"),
        ("t = SequenceErase(none)  y = SequenceAt(t, two)", "for a sequence of length 0"),
        ("t = SplitToSequence(x)  y = SequenceAt(t, far)", "for a sequence of length 3"),
        ("t = SplitToSequence(x, far)  y = SequenceAt(t, two)", "parts of size 1 or more"),
        ("t = SplitToSequence(x, ones)  y = SequenceAt(t, two)", "do not add up"),
        ("y = ConcatFromSequence <axis = 0> (none)", "nothing to join"),
        ("y = ConcatFromSequence <axis = 0> (s)", "cannot join [3] and [3, 1]"),
        ("t = SequenceInsert(s, two)  y = SequenceAt(t, two)", "'two' to be float32"),
        ("y = Relu(s)", "'s' to be a tensor, but it is a sequence"),
        ("y = SequenceAt(x, two)", "'x' to be a sequence, but it is a tensor"),
        ("o = Optional(x)  y = Relu(o)", "but it is an optional tensor"),
        ("y = Identity(s)", "declared as a tensor, but computed as a sequence"),
        ("y = OptionalGetElement(maybe)", "the optional holds nothing"),
    ],
)
def test_misuse_is_a_clear_error(tare, nodes, message):
    model = parse(f"""g (float[3] x, optional(float[3]) maybe) => (float[] y)
    <int64 two = {{2}}, int64 far = {{-9}}, int64[2] ones = {{1, 1}}, int64[1] axes = {{1}}> {{
      column = Unsqueeze(x, axes)
      s = SequenceConstruct(x, column)
      none = SequenceEmpty()
      {nodes}
    }}""")
    for flags in MODES:
        assert message in tare.fails("run", *tare.save(model, {"x": floats(3)}), *flags)


def test_a_map_refuses_sequences_of_two_lengths_and_optionals(tare):
    inputs = as_inputs({"a": [floats(3)], "b": [floats(3)] * 2, "c": floats(3)})
    assert "differ in length" in tare.fails("run", *tare.save(parse(MAPPING), inputs))
    model = parse(MAPPING.replace("float[?] c", "optional(float[?]) c"))
    assert "but it is optional" in tare.fails("run", *tare.save(model, inputs))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([[2, 2]], "shapes need more"),
        ([[2, -1]], "has 3 elements, but its shapes need 2"),
        ([[-1, 3]], "negative"),
        (np.zeros((1 << 40, 0)), "at most 4194304 tensors"),
    ],
    ids=["more", "fewer", "negative", "endless"],
)
def test_the_shapes_of_an_input_must_account_for_its_elements(tare, shapes, message):
    model = parse("g (seq(float) s) => (int64 n) { n = SequenceLength(s) }")
    inputs = {"s": floats(3), "s:shapes": np.asarray(shapes, np.int64)}
    assert message in tare.fails("run", *tare.save(model, inputs))
