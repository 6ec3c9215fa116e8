"""Attention is one kernel that stores no scores, however the file spells it."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from support.command import assert_same
from support.graphs import floats, i64, parse, peer_outputs, port, single_node
from support.halves import halved
from support.idioms import operators_run, side_by_side

CONSTANTS = {"zero": 0, "scale": 0.3, "lowest": -1e4, "tiny": 1e-9}
PLAIN = "s = MatMul(q, k) w = Softmax(s) y = MatMul(w, v)"
PYTORCH = """
    qt = Transpose<perm=[0,2,1,3]>(q) kt = Transpose<perm=[0,2,3,1]>(k)
    vt = Transpose<perm=[0,2,1,3]>(v) sizes = Shape(vt)
    qs = Mul(qt, scale) ks = Mul(kt, scale) s = MatMul(qs, ks) m = Add(s, mask)
    p = Softmax<axis=3>(m) lost = IsNaN(p) w = Where(lost, zero, p)
    o = MatMul(w, vt) y = Transpose<perm=[0,2,1,3]>(o)"""


def spelled(body, outputs="y", **inputs):
    model = parse(f"g () => () {{ {body} }}")
    model.graph.input.extend(port(name, array) for name, array in inputs.items())
    for name in outputs.split():
        model.graph.output.add(name=name)
    read = {name for node in model.graph.node for name in node.input}
    for name in read.intersection(CONSTANTS):
        model.graph.initializer.append(numpy_helper.from_array(np.float32(CONSTANTS[name]), name))
    return model, inputs


def matrices(batch=(2,), queries=5, keys=7, depth=4, values=3):
    q, k = floats(*batch, queries, depth), floats(*batch, depth, keys, seed=1)
    return {"q": q / np.float32(depth**0.5 or 1), "k": k, "v": floats(*batch, keys, values, seed=2)}


def as_pytorch_exports_it(tokens=70):
    mask = np.where(floats(2, 1, tokens, tokens) > -1, np.float32(0), -np.inf)
    mask[1, 0, 3] = -np.inf
    q, k, v = (floats(2, tokens, 3, 16, seed=seed) for seed in range(3))
    return spelled(PYTORCH, "y sizes", q=q, k=k, v=v, mask=mask)


def spellings():
    keep, terms = floats(5, 7) > -0.5, floats(2, 1, 7)
    mixing = "w = Softmax(m) y = MatMul(w, v)"
    return [
        as_pytorch_exports_it(),
        spelled(PLAIN, **matrices((), 130, 200, 70, 65)),
        spelled(PLAIN, **matrices((2, 3), 1, 64, 64, 64)),
        spelled(PLAIN, **matrices((2, 3)) | {"k": floats(4, 7), "v": floats(4, 1, 1, 7, 3)}),
        spelled(
            f"s = MatMul(q, k) d = Div(s, scale) m = Add(t, d) {mixing}", **matrices(), t=terms
        ),
        spelled(
            f"s = MatMul(q, k) d = Div(s, f) c = Where(keep, d, lowest) m = Add(c, t) {mixing}",
            **matrices(),
            f=np.float32([2]),
            keep=keep,
            t=terms,
        ),
        spelled(f"s = MatMul(q, k) m = Where(hide, lowest, s) {mixing}", **matrices(), hide=~keep),
        spelled(f"s = MatMul(q, k) m = Add(s, t) {mixing}", **matrices((), 1), t=floats(4, 6, 7)),
    ]


def test_each_spelling_is_one_launch_with_the_answers_of_its_nodes(each_device):
    model, inputs = side_by_side(spellings())
    files = each_device.save(model, inputs)
    assert operators_run(each_device, *files) == ["tare.Attend"] * len(spellings())
    assert_same(each_device.outputs(*files), peer_outputs(model, inputs), atol=5e-6)


@pytest.mark.parametrize(("precision", "atol"), [("float16", 4e-3), ("bfloat16", 4e-2)])
def test_it_runs_in_16_bits(each_device, precision, atol):
    model, inputs = side_by_side(spellings())
    outputs = each_device.compute(model, inputs, "--precision", precision)
    assert_same(outputs, peer_outputs(model, inputs), rtol=0, atol=atol * 3)


@pytest.mark.parametrize("parting", ["Gather", "Split"])
def test_it_is_found_where_one_tensor_holds_all_three_operands(each_device, parting):
    picks = [f"i{n} = Constant<value_int={i}>() {n} = Gather(t, i{n})" for i, n in enumerate("qkv")]
    parts = ["a = Constant<value_ints=[0]>() sq, sk, sv = Split<num_outputs=3>(t)"]
    parts += [f"{name} = Squeeze(s{name}, a)" for name in "qkv"]
    apart = " ".join(picks if parting == "Gather" else parts)
    body = f"""t = Transpose<perm=[2,0,3,1,4]>(x) {apart}
        kt = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, kt) w = Softmax(s) y = MatMul(w, v)"""
    model, inputs = spelled(body, x=floats(2, 9, 3, 2, 4))
    files = each_device.save(model, inputs)
    assert operators_run(each_device, *files)[-1] == "tare.Attend"
    assert_same(each_device.outputs(*files), peer_outputs(model, inputs), atol=5e-6)


def test_it_is_found_in_a_file_of_16_bits(each_device):
    model, inputs = as_pytorch_exports_it()
    del model.graph.output[1]
    files = each_device.save(halved(model), inputs)
    operators = operators_run(each_device, *files)
    assert (operators.count("tare.Attend"), operators.count("Softmax")) == (1, 0)
    assert_same(each_device.outputs(*files), peer_outputs(model, inputs), rtol=0, atol=6e-3)


def test_nan_and_empty_axes_give_what_the_nodes_give(each_device):
    poisoned = matrices()
    poisoned["q"][0, 1, 2], poisoned["k"][1, 0, 3] = np.nan, np.inf
    masked = "s = MatMul(q, k) m = Add(s, t) w = Softmax(m) y = MatMul(w, v)"
    cases = [
        spelled(PLAIN, **poisoned),
        spelled(masked, **matrices(), t=np.float32([[0], [-np.inf], [0], [np.inf], [0]])),
        spelled(PLAIN, **matrices(keys=0)),
        spelled(PLAIN, **matrices(depth=0)),
        spelled(PLAIN, **matrices(queries=0)),
    ]
    files = each_device.save(*side_by_side(cases))
    assert set(operators_run(each_device, *files)) == {"tare.Attend"}
    assert_same(each_device.outputs(*files), each_device.outputs(*files, "--no-optimize"))


def test_near_misses_stay_as_they_are(each_device):
    square = matrices(queries=7)
    cases = [
        spelled("s = MatMul(q, k) w = Softmax<axis=1>(s) y = MatMul(w, v)", **square),
        spelled("s = MatMul(q, k) w = LogSoftmax(s) y = MatMul(w, v)", **square),
        spelled("s = MatMul(q, k) t = Tanh(s) w = Softmax(t) y = MatMul(w, v)", **square),
        spelled("s = MatMul(q, k) d = Div(scale, s) w = Softmax(d) y = MatMul(w, v)", **square),
        spelled(PLAIN, "y w", **square),
        spelled(PLAIN, q=floats(7, 4), k=floats(4), v=floats(7, 3)),
        spelled(
            "s = MatMul(q, k) p = Softmax(s) n = IsNaN(p) w = Where(n, scale, p) y = MatMul(w, v)",
            **square,
        ),
    ]
    model, inputs = side_by_side(cases)
    files = each_device.save(model, inputs)
    assert "tare.Attend" not in operators_run(each_device, *files)
    assert_same(each_device.outputs(*files), peer_outputs(model, inputs), rtol=1e-4, atol=1e-5)


def test_the_plan_grows_with_the_tokens_and_not_with_their_square(each_device):
    x = floats(1, 2, 4096, 8)
    for model, inputs in [
        single_node("Attention", x, x, x, opset=23, computed=3, is_causal=1),
        spelled(PLAIN, **matrices((2,), 4096, 4096, 8, 8)),
    ]:
        plan = each_device.json("plan", *each_device.save(model, inputs), "--threads=1")
        assert plan["total_bytes"] <= 2 << 20


def operator_cases():
    def case(*arrays, outputs=1, **attributes):
        return single_node(
            "Attention", *arrays, opset=24, computed=7, outputs=outputs, **attributes
        )

    q, k, v = floats(2, 4, 70, 24), floats(2, 2, 90, 24), floats(2, 2, 90, 80)
    flat = floats(2, 70, 4 * 24), floats(2, 90, 2 * 24), floats(2, 90, 2 * 80)
    past = floats(2, 2, 50, 24), floats(2, 2, 50, 80)
    return [
        case(q, k, v, is_causal=1),
        case(q, k, v, floats(2, 4, 70, 90), softcap=2.0, scale=0.5),
        case(q, k, v, floats(70, 80) > -1),
        case(q, k, v, floats(2, 1, 70, 90), None, None, i64(90, 33)),
        case(*flat, floats(70, 140), *past, outputs=3, q_num_heads=4, kv_num_heads=2, is_causal=1),
    ]


@pytest.mark.parametrize(("precision", "atol"), [("float32", 5e-6), ("float16", 6e-3)])
def test_the_operator_is_fused_past_one_tile_of_every_axis(each_device, precision, atol):
    cases = operator_cases()
    files = each_device.save(*side_by_side(cases))
    assert operators_run(each_device, *files) == ["Attention"] * len(cases)
    expected = [out for model, given in cases for out in ReferenceEvaluator(model).run(None, given)]
    assert_same(each_device.outputs(*files, "--precision", precision), expected, atol=atol)
