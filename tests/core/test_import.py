"""Reading ONNX files, whole and broken."""

import resource

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from support.command import assert_same
from support.graphs import f32, i64, iota, model_of, parse, peer_outputs, single_node

BRANCHES = """<then_branch = t () => (float[1] r) { r = Neg(s)  s = Add(a, a) },
               else_branch = e () => (float[1] a) {}>"""


def test_an_initializer_that_is_an_input_can_be_overridden(tare):
    model = parse(
        "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { n = Neg(w) y = Add(x, n) }"
    )
    assert_same(tare.compute(model, {"x": f32(0, 0)}), [f32(-1, -2)])
    assert_same(tare.compute(model, {"x": f32(0, 0), "w": f32(5, 6)}), [f32(-5, -6)])


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]
)
def test_elements_may_be_stored_in_typed_fields(tare, dtype):
    values = np.array([0, 1, -2]).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(values.dtype)
    model = model_of([helper.make_node("Identity", ["w"], ["y"])], {})
    model.graph.initializer.append(helper.make_tensor("w", kind, [3], values))
    assert_same(tare.compute(model, {}), [values])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("a = Relu(y) y = Relu(a)", "form a cycle: the value 'a'"),
        ("y = Add(x, y)", "form a cycle: the value 'y'"),
        ("y = Neg(a) a = Add(x, b)", "node 'a' (Add): nothing defines the value 'b'"),
        (f"y = If(on) {BRANCHES} a = Neg(y)", "form a cycle"),
        ("y = Relu(x) y = Neg(x)", "'y' is defined twice"),
        ("a = Relu(x)", "an output of the graph"),
        ("y = IsNaN(x)", "declared as float32, but computed as bool"),
    ],
)
def test_an_invalid_graph_is_refused(tare, nodes, message):
    model = parse(f"g (float[1] x) => (float[1] y) {{ {nodes} }}")
    assert message in tare.fails("run", *tare.save(model, {"x": f32(1)}))


@pytest.mark.parametrize("on", [0, 1])
def test_nodes_may_come_in_any_order_and_a_branch_waits_for_what_it_reads(each_device, on):
    model = parse(f"""g (float[1] x) => (float[1] y) {{
        y = Sub(z, b)  z = If(on) {BRANCHES}  on = Constant <value = bool {{{on}}}> ()
        a = Mul(b, b)  b = Neg(x) }}""")
    assert_same(each_device.compute(model, {"x": f32(3)}), [f32(-15 if on else 12)])


def test_a_name_that_a_body_defines_is_not_waited_for(tare):
    model = parse("""g (float[1] x) => (float[1] y) <int64 trips = {2}> {
        z = Loop(trips, "", x) <body = b (int64 i, bool go, float[1] a) => (bool go, float[1] y) {
            x = Add(x, x)  y = Add(a, x) }>
        a = Neg(z)  y = Neg(a) }""")
    assert_same(tare.compute(model, {"x": f32(1)}), [f32(5)])


def test_a_long_chain_in_reverse_needs_no_deep_stack(tare):
    count = 50_000
    nodes = [helper.make_node("Neg", [f"v{n + 1}"], [f"v{n}"]) for n in range(count)]
    arguments = tare.save(model_of(nodes, {f"v{count}": f32(1)}, ["v0"]))
    report = tare.with_limit(resource.RLIMIT_STACK, 1 << 20).json("info", *arguments)
    assert report["operators"] == {"Neg": count}


def with_copies(*copies):
    model = parse("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    model.graph.initializer.extend(numpy_helper.from_array(copy, "w") for copy in copies)
    return model, {"x": f32(10, 20)}


def test_an_initializer_may_be_stored_again_in_any_field(tare):
    assert_same(tare.compute(*with_copies(f32(1, 2), f32(1, 2))), [f32(11, 22)])


def test_an_initializer_that_is_stored_twice_may_be_listed_twice_among_the_inputs(tare):
    model, inputs = with_copies(f32(1, 2))
    model.graph.input.extend([helper.make_tensor_value_info("w", TensorProto.FLOAT, [2])] * 2)
    assert_same(tare.compute(model, inputs), [f32(11, 22)])
    assert_same(tare.compute(model, inputs | {"w": f32(3, 4)}), [f32(13, 24)])
    model.graph.input.append(model.graph.input[0])
    assert "'x' is defined twice" in tare.fails("run", *tare.save(model, inputs))


def test_a_constant_node_may_repeat_an_initializer_or_another(tare):
    model, inputs = with_copies()
    model.graph.node.extend([helper.make_node("Constant", [], ["w"], value_floats=[1.0, 2.0])] * 2)
    assert_same(tare.compute(model, inputs), [f32(11, 22)])
    model.graph.node.append(helper.make_node("Constant", [], ["w"], value_floats=[1.0, 3.0]))
    assert "with different values" in tare.fails("run", *tare.save(model, inputs))


@pytest.mark.parametrize("other", [f32(1, 3), f32([1, 2]), f32(1, 2).view(np.int32)], ids=str)
def test_initializers_of_one_name_must_be_equal(tare, other):
    error = tare.fails("run", *tare.save(*with_copies(f32(1, 2), other)))
    assert "'w' is defined twice, with different values" in error


STRINGS = helper.make_tensor("extra", TensorProto.STRING, [2], [b"cat", b"dog"])
COMPLEX = TensorProto(name="extra", data_type=TensorProto.COMPLEX64, dims=[1], raw_data=bytes(8))
SHORT = TensorProto(name="extra", data_type=TensorProto.FLOAT, dims=[2], raw_data=b"12")
ELSEWHERE = TensorProto(
    name="extra",
    data_type=TensorProto.FLOAT,
    data_location=TensorProto.EXTERNAL,
    external_data=[{"key": "location", "value": "gone.bin"}],
)
SPARSE = helper.make_sparse_tensor(
    numpy_helper.from_array(f32(1), "extra"), numpy_helper.from_array(i64(2)), [4]
)


def constant(**attribute):
    return helper.make_node("Constant", [], ["extra"], **attribute)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"initializer": [STRINGS]}, "tensors of strings"),
        ({"initializer": [COMPLEX]}, "element type 14"),
        (
            {
                "initializer": [STRINGS],
                "input": [helper.make_tensor_value_info("extra", TensorProto.STRING, [2])],
            },
            "tensors of strings",
        ),
        ({"initializer": [STRINGS, STRINGS]}, "tensors of strings"),
        ({"initializer": [SHORT]}, "but 2 are stored"),
        ({"initializer": [ELSEWHERE]}, "gone.bin is missing"),
        ({"sparse_initializer": [SPARSE]}, "sparse initializers"),
        ({"node": [constant(value=STRINGS)]}, "tensors of strings"),
        ({"node": [constant(value_strings=["cat"])]}, "'value_strings'"),
        ({"node": [constant(sparse_value=SPARSE)]}, "'sparse_value'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_constant_that_tare_cannot_read_matters_only_if_a_node_does(tare, fields, message):
    model, inputs = single_node("Neg", f32(1))
    model.graph.MergeFrom(onnx.GraphProto(**fields))
    assert_same(tare.compute(model, inputs), [f32(-1)])
    model.graph.node.append(helper.make_node("Shape", ["extra"], ["sizes"], "reader"))
    error = tare.fails("run", *tare.save(model, inputs))
    assert "node 'reader' (Shape)" in error
    assert "'extra'" in error
    assert message in error


def test_declarations_that_no_node_needs_are_ignored(tare):
    model, inputs = single_node("Neg", f32(1))
    model.graph.value_info.append(helper.make_tensor_value_info("words", TensorProto.STRING, [2]))
    model.opset_import.extend(helper.make_opsetid(domain, 1) for domain in ("ai.onnx.ml", "mine"))
    nodes = [constant(value=STRINGS), helper.make_node("StringConcat", ["extra"] * 2, ["y"])]
    model.functions.append(helper.make_function("mine", "F", [], ["y"], nodes, model.opset_import))
    assert_same(tare.compute(model, inputs), peer_outputs(model, inputs))


def test_an_attribute_is_a_tools_own_note_only_after_two_underscores(tare):
    model, inputs = single_node("Neg", f32(1), __origin="layer 1")
    assert_same(tare.compute(model, inputs), peer_outputs(model, inputs))
    error = tare.fails("run", *tare.save(*single_node("Neg", f32(1), _origin="layer 1")))
    assert "the attribute '_origin' is not supported" in error


def test_an_opset_from_the_future_is_refused(tare):
    assert "opset 99" in tare.fails("run", *tare.save(*single_node("Relu", f32(1), opset=99)))


def test_a_folder_must_hold_one_model_whatever_its_extension(tare, tmp_path):
    (tmp_path / "folder").mkdir()
    assert "holds no ONNX model" in tare.fails("info", "folder")
    content = single_node("Relu", f32(1))[0].SerializeToString()
    (tmp_path / "folder" / "first.bin").write_bytes(content)
    assert tare.json("info", "folder")["operators"] == {"Relu": 1}
    (tmp_path / "folder" / "second").write_bytes(content)
    assert "first.bin, second" in tare.fails("info", "folder")


def test_damage_anywhere_gives_an_answer_or_an_error(tare, tmp_path):
    model, inputs = single_node("Conv", iota(1, 2, 5, 5), iota(2, 1, 3, 3), group=2, pads=[1] * 4)
    arguments = tare.save(model, inputs)
    whole = model.SerializeToString()
    for position in range(len(whole)):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << position % 8
        (tmp_path / "model.onnx").write_bytes(damaged)
        assert tare("run", *arguments).returncode in (0, 2), position
